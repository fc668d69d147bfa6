// Holds a task's commit to the gates, and acts on what they find.
import { describeFaults } from "../briefs/parts.ts";
import { judge, oneSidedFiles, runChecks } from "../gates/judge.ts";
import type { Event } from "../model/events.ts";
import { isReadonly } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { errorMessage, isDiskFull, must } from "../util/errors.ts";
import { listSome, oneLine } from "../util/text.ts";
import { checkRun, latestTurnLog, type EngineContext } from "./context.ts";
import { faultNote, giveUp, sendBack, tell } from "./outcomes.ts";
import { verdictEvents } from "./task-answer.ts";

export async function runGates(run: EngineContext, row: TaskState, signal: AbortSignal): Promise<void> {
  const events = await (row.type === "verifier" ? verifierGates(run, row, signal) : taskGates(run, row, signal)).catch(
    (error: unknown) => {
      if (signal.aborted || isDiskFull(error)) throw error;
      run.log.error({ err: error, task: row.name }, "the gates threw");
      return giveUp(row, "error", `its commit could not be checked: ${oneLine(errorMessage(error), 400)}`);
    },
  );
  if (row.phase === "gates" && !signal.aborted) run.record.write(...events);
}

function checksOf(run: EngineContext, row: TaskState, commit: string | null, signal: AbortSignal) {
  return checkRun(run, {
    commit: must(commit, "commit"),
    planner: run.tree.parent(row),
    about: [row],
    timed: row,
    signal,
  });
}

async function taskGates(run: EngineContext, row: TaskState, signal: AbortSignal): Promise<Event[]> {
  const { tree, repository, checker } = run;
  const task = row.name;
  const checks = checksOf(run, row, row.commit, signal);
  const readonly = isReadonly(tree, row, run.roles);
  const judgement = await judge({
    tree,
    row,
    readonly,
    copy: run.settings.copy,
    repository,
    checker,
    checkRun: checks,
  });
  const { evidence, changes, patch } = judgement;
  const log = latestTurnLog(run, row);
  log.write("diff.patch", patch);
  log.append(
    "gates.log",
    evidence
      .map(
        ({ gate, name, passed, detail }) => `${passed ? "pass" : "FAIL"} ${gate}: ${name} ${oneLine(detail, 2000)}\n`,
      )
      .join(""),
  );

  const judged: Event = { type: "gates_judged", task, evidence, changes };
  if (evidence.some(({ passed }) => !passed)) {
    return [judged, ...sendBack(row, { reason: "gates", detail: describeFaults(evidence), note: faultNote(evidence) })];
  }
  const oneSided =
    row.repair && !row.repair.asked ? await oneSidedFiles(repository.git, row.repair, checks.commit) : [];
  if (oneSided.length === 0) return [judged, { type: "verifiers_called", task }];
  const note = `its conflict repair kept only one side of ${listSome(oneSided)}`;
  return [
    judged,
    {
      type: "sent_back",
      task,
      next: { reason: "one-sided", detail: listSome(oneSided, 100) },
      note,
      usesAttempt: false,
    },
    tell(
      tree.parent(row).name,
      task,
      `${row.spec.name}: ${note}, and was asked whether it meant to. See that nothing needed was lost.`,
    ),
    { type: "attention", message: `${task}: ${note}` },
  ];
}

/** A verifier's own checks run on the commit that it judged, and its pass counts only if they bear it out. */
async function verifierGates(run: EngineContext, row: TaskState, signal: AbortSignal): Promise<Event[]> {
  const commit = row.late ? row.commit : must(run.tree.target(row), "target").commit;
  const evidence = await runChecks({ row, checker: run.checker, checkRun: checksOf(run, row, commit, signal) });
  const judged: Event = { type: "gates_judged", task: row.name, evidence, changes: null };
  if (evidence.some(({ passed }) => !passed)) return [judged, ...giveUp(row, "rejected", faultNote(evidence))];
  return [judged, ...verdictEvents(run, row, must(row.claim?.verification, "verdict"))];
}
