// What follows from a worker's or verifier's final message.
import type { SetAside } from "../backends/contract.ts";
import type { Event } from "../model/events.ts";
import { parseHandoff, replyIn } from "../model/handoff.ts";
import { AUDIT } from "../model/names.ts";
import type { Claim, TaskState, Verdict } from "../model/schemas/state.ts";
import { steersDue } from "../model/steering.ts";
import { isPassing } from "../model/tree.ts";
import { BOUNDS } from "../util/bounds.ts";
import { timestamp } from "../util/clock.ts";
import { must } from "../util/errors.ts";
import { keepBothEnds, oneLine } from "../util/text.ts";
import type { RecordContext } from "./context.ts";
import { claimWithRepair, handoffFile, noHandoffFile, sidecarName, withRepair } from "./handoff-file.ts";
import { addNotice, giveUp, outputOf, raiseAndon, sendBack } from "./outcomes.ts";

/** Saves the masked message in the task's handoff. Returns what it says, and the events for that. */
export function receiveHandoff(
  { workspace, mask, record }: RecordContext,
  row: TaskState,
  message: string,
  isVoid = false,
): { claim: Claim; events: Event[] } {
  const { claim, andon, prNumber } = parseHandoff(message, { isRoot: row.parent === null });
  // A name is never masked, though the message around it was.
  for (const one of claim.measurements)
    one.name = row.spec.measurements?.find(({ name }) => mask(name) === one.name)?.name ?? one.name;
  // A worker that was sent back may speak of its repair alone, but dependents and the planner need to hear of the work.
  const isRepair = row.agent?.type === "worker" && (row.next?.reason !== "start" || !!row.next.reminder);
  const text = isRepair ? withRepair(workspace.readHandoff(row.name) ?? "", message) : message;
  workspace.fs.write(workspace.handoffFile(row.name), handoffFile(row, text, timestamp(record.clock)), { flush: true });
  const whole = isRepair && row.claim ? claimWithRepair(row.claim, claim) : { ...claim };
  // Whoever judges this work next is shown why it failed, whatever headings that stood under.
  if (row.type === "verifier" && claim.verification === "verifier-failed")
    whole.findings ||= keepBothEnds(message.trim(), BOUNDS.evidenceChars);
  // No view may show a pass that does not count.
  if (isVoid && isPassing(claim.verification)) whole.verification = "not-verified";

  const events: Event[] = [
    { type: "handed_off", task: row.name, claim: whole, handoffPath: `handoffs/${row.name}.md`, prNumber },
  ];
  if (andon) events.push(...raiseAndon(`${row.name}#${row.turns}`, row.name, andon));
  return { claim, events };
}

export function answerToSteers({ tree }: RecordContext, row: TaskState, message: string): Event[] {
  const ids = steersDue(tree, row).map(({ id }) => id);
  return ids.length > 0 ? [{ type: "steers_answered", task: row.name, ids, answer: replyIn(message) }] : [];
}

export function writeNoHandoffFile({ workspace, tree, record }: RecordContext, row: TaskState): void {
  const file = workspace.handoffFile(sidecarName(tree, row, "finished-no-handoff"));
  workspace.fs.write(file, noHandoffFile(row, workspace.readHandoff(row.name) ?? "", timestamp(record.clock)), {
    flush: true,
  });
}

/** Tells the user and the planner, once, however often a turn is taken over. */
export function reportSetAside({ tree, record, mask }: RecordContext, row: TaskState, setAside: SetAside[] = []): void {
  for (const { note } of setAside) {
    const message = `${row.name}: ${mask(note)}`;
    if (tree.state.attention.some((entry) => entry.message === message)) continue;
    const told = row.name === AUDIT ? [] : [addNotice(tree.parent(row).name, row.name, message)];
    record.write({ type: "attention", message }, ...told);
  }
}

/** `whyVoid` says why a verifier's pass would not count. */
export function taskAnswer(
  run: RecordContext,
  row: TaskState,
  { message, setAside = [], whyVoid }: { message: string; setAside?: SetAside[] | undefined; whyVoid: string | null },
): Event[] {
  const { claim, events } = receiveHandoff(run, row, message, whyVoid !== null);
  events.push(...answerToSteers(run, row, message));
  const task = row.name;
  const isVerifier = row.type === "verifier";
  if (isVerifier ? !claim.verification : !claim.status) {
    if (!row.next?.reminder) return [...events, { type: "reminded", task }];
    writeNoHandoffFile(run, row);
    return [
      ...events,
      ...giveUp(row, "blocked", `gave no ${isVerifier ? "verdict" : "status"}, even after a reminder`),
    ];
  }
  if (whyVoid && isPassing(claim.verification)) return [...events, ...voidPass(row, whyVoid)];
  if (task === AUDIT) return [...events, ...auditVerdict(row, claim)];
  if (isVerifier) {
    const hasGates = !!row.spec.checks?.length || !!row.spec.measurements?.length;
    if (hasGates && isPassing(claim.verification)) return [...events, { type: "gates_started", task }];
    return [...events, ...verdictEvents(run, row, must(claim.verification, "verdict"))];
  }
  const faults = setAside.filter(({ cure }) => cure !== null);
  if (claim.status === "success" && faults.length > 0) {
    const detail = run.mask(faults.map(({ note, cure }) => `${row.name}: ${note}\n${cure}`).join("\n\n"));
    const note = oneLine(run.mask(faults.map((fault) => fault.note).join("; ")), 400);
    return [...events, ...sendBack(row, { reason: "gates", detail, note })];
  }
  if (claim.status === "success") return [...events, { type: "gates_started", task }];
  const why = claim.risks || claim.summary;
  // A table makes no sense in one line.
  const prose = why.replaceAll(/^ *\|.*/gm, "").trim() || why;
  return [...events, ...giveUp(row, "blocked", oneLine(`handed off ${claim.status}. ${prose}`, 300), outputOf(why))];
}

/** A new agent tries once more, on the files as they were given. */
function voidPass(row: TaskState, why: string): Event[] {
  const note = oneLine(`its pass is void, since ${why}`, 400);
  if (row.next?.reason === "void") return giveUp(row, "blocked", `gave no verdict in two tries: ${note}`);
  return [{ type: "sent_back", task: row.name, next: { reason: "void", detail: why }, note, usesAttempt: false }];
}

function auditVerdict(row: TaskState, { verification, summary, findings, risks }: Claim): Event[] {
  if (isPassing(verification)) return [{ type: "task_accepted", task: row.name, landed: false }];
  const why = oneLine(summary || findings || risks || "See its handoff.", 600);
  if (verification !== "verifier-failed") return giveUp(row, "blocked", `it said ${verification}. ${why}`.trim());
  return [{ type: "task_ended", task: row.name, ending: "rejected", note: why }];
}

/** A verifier that holds its target back stays `judged`, and shares the target's fate. */
export function verdictEvents({ tree }: RecordContext, row: TaskState, verdict: Verdict): Event[] {
  const given: Event = {
    type: "verdict_given",
    task: row.name,
    verdict,
    target: must(tree.target(row), "target").name,
  };
  if (isPassing(verdict)) return row.late ? [given, { type: "task_accepted", task: row.name, landed: false }] : [given];
  if (verdict === "verifier-failed" && !row.late) return [given];
  return [
    given,
    ...giveUp(
      row,
      verdict === "verifier-failed" ? "rejected" : "blocked",
      `its verdict on ${row.spec.verifies} is ${verdict}`,
    ),
  ];
}
