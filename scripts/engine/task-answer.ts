// What follows from a worker's or verifier's final message.
import type { SetAside } from "../backends/contract.ts";
import type { Event } from "../model/events.ts";
import { handoffFile, noHandoffFile, sidecarName } from "../model/handoff-file.ts";
import { parseHandoff } from "../model/handoff.ts";
import type { Claim, TaskState, Verdict } from "../model/schemas/state.ts";
import { isPassing } from "../model/tree.ts";
import { timestamp } from "../util/clock.ts";
import { must } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import type { RecordContext } from "./context.ts";
import { addNotice, giveUp, raiseAndon, sendBack } from "./outcomes.ts";

const EARLIER = "\n\n---\n\nThe handoff before this task merged the result:\n\n";

/** Saves the masked message as the task's handoff, and returns the events for what it says. */
export function receiveHandoff(
  { workspace, mask, record }: RecordContext,
  row: TaskState,
  message: string,
): { claim: Claim; events: Event[] } {
  const { claim, andon, prNumber } = parseHandoff(message);
  // A name is never masked, though the message around it was.
  for (const one of claim.measurements)
    one.name = row.spec.measurements?.find(({ name }) => mask(name) === one.name)?.name ?? one.name;
  // A repair's message may speak of the merge alone, but dependents and the planner still need to hear of the work.
  const earlier = row.repair ? workspace.readHandoff(row.name)?.split(EARLIER).at(-1) : undefined;
  const text = earlier && earlier !== message.trim() ? message.trim() + EARLIER + earlier : message;
  workspace.fs.write(workspace.handoffFile(row.name), handoffFile(row, text, timestamp(record.clock)), { flush: true });
  if (row.repair && row.claim) {
    claim.measurements = [...row.claim.measurements, ...claim.measurements];
    claim.summary = row.claim.summary || claim.summary;
  }

  const events: Event[] = [
    { type: "handed_off", task: row.name, claim, handoffPath: `handoffs/${row.name}.md`, prNumber },
  ];
  if (andon) events.push(...raiseAndon(`${row.name}#${row.turns}`, row.name, andon));
  return { claim, events };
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
    record.write({ type: "attention", message }, addNotice(tree.parent(row).name, row.name, message));
  }
}

export function taskAnswer(run: RecordContext, row: TaskState, message: string, setAside: SetAside[] = []): Event[] {
  const { claim, events } = receiveHandoff(run, row, message);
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
  return [
    ...events,
    ...giveUp(row, "blocked", oneLine(`handed off ${claim.status}. ${claim.risks || claim.summary}`, 300)),
  ];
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
