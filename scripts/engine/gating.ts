// Holds a task's commit to the gates, and acts on what they find. Also tries `setup` before any task depends on it.
import { describeFaults } from "../briefs/parts.ts";
import { inspect, runSteps } from "../gates/judge.ts";
import { oneSidedFiles } from "../gates/merge.ts";
import type { Event } from "../model/events.ts";
import { isReadonly } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { ruleOn } from "../proof/rulings.ts";
import { errorMessage, isDiskFull, must } from "../util/errors.ts";
import { listSome, oneLine } from "../util/text.ts";
import { checkRun, latestTurnLog, type EngineContext } from "./context.ts";
import { despiteLostCommits } from "./lost-commits.ts";
import { addNotice, faultNote, giveUp, sendBack } from "./outcomes.ts";
import { verdictEvents } from "./task-answer.ts";

export async function runGates(run: EngineContext, row: TaskState, signal: AbortSignal): Promise<void> {
  const gates = row.type === "verifier" ? verifierGates : taskGates;
  const events = await despiteLostCommits(run, signal, () => gates(run, row, signal)).catch((error: unknown) => {
    if (signal.aborted || isDiskFull(error)) throw error;
    run.log.error({ err: error, task: row.name }, "the gates threw");
    return giveUp(row, "error", `its commit could not be checked: ${oneLine(errorMessage(error), 400)}`);
  });
  if (row.phase === "gates" && !signal.aborted) run.record.write(...events);
}

function taskCheckRun(run: EngineContext, row: TaskState, commit: string | null, signal: AbortSignal) {
  return checkRun(run, {
    commit: must(commit, "commit"),
    planner: run.tree.parent(row),
    about: [row],
    timed: row,
    signal,
  });
}

async function taskGates(run: EngineContext, row: TaskState, signal: AbortSignal): Promise<Event[]> {
  const { tree, commits, checker, settings } = run;
  const task = row.name;
  const checks = taskCheckRun(run, row, row.commit, signal);
  const readonly = isReadonly(tree, row, run.roles);
  const input = { tree, row, readonly, settings, commits, commit: checks.commit };
  const { seen, changes, patch } = await inspect(input, checks.acceptedCommit);
  const { evidence, observations } = ruleOn(run, row, seen);
  if (evidence.every(({ passed }) => passed)) evidence.push(...(await runSteps(row, checker, checks)));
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

  const judged: Event = { type: "gates_judged", task, evidence, observations, changes };
  if (evidence.some(({ passed }) => !passed)) {
    return [judged, ...sendBack(row, { reason: "gates", detail: describeFaults(evidence), note: faultNote(evidence) })];
  }
  const oneSided = row.repair && !row.repair.asked ? await oneSidedFiles(commits, row.repair, checks.commit) : [];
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
    addNotice(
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
  const evidence = await runSteps(row, run.checker, taskCheckRun(run, row, commit, signal));
  const judged: Event = { type: "gates_judged", task: row.name, evidence, changes: null };
  if (evidence.some(({ passed }) => !passed)) return [judged, ...giveUp(row, "rejected", faultNote(evidence))];
  return [judged, ...verdictEvents(run, row, must(row.claim?.verification, "verdict"))];
}

/** No worker is started until `setup` is known to work. */
export async function proveSetup(run: EngineContext, setup: string, signal: AbortSignal): Promise<void> {
  const { root } = run.tree;
  const onResult = () => checkRun(run, { commit: must(root.commit, "result"), planner: root, about: [root], signal });
  const [fault] = await despiteLostCommits(run, signal, () => run.checker.inClone({ ...onResult(), setup }, []));
  if (!fault) return run.record.write({ type: "setup_proven", setup });
  const message = `setup \`${setup}\` fails before any task has run on this commit: it ${fault.detail}\nMend it in ${run.settings.setup === undefined ? run.workspace.planFile(root.name) : "the repository"}, or give another with --setup.`;
  run.record.write({ type: "run_stopping", stop: { reason: "setup", message } }, { type: "attention", message });
}
