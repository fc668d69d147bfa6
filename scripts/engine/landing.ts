// A scope's landing queue. The result moves only to a commit on which its checks have run.
import { describeFaults } from "../briefs/parts.ts";
import { wasAsRed } from "../checks/checker.ts";
import type { Event } from "../model/events.ts";
import { branchOf } from "../model/names.ts";
import { guardingChecks, setupOf } from "../model/run-rules.ts";
import { canMove } from "../model/schedule.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { must } from "../util/errors.ts";
import { checkRun, notify, type EngineContext } from "./context.ts";
import { holdFor } from "./lost-commits.ts";
import { accept, faultNote, sendBack } from "./outcomes.ts";

/** A task as it was when it was taken from the queue. */
interface QueuedTask {
  row: TaskState;
  commit: string;
}

const isQueued = ({ row, commit }: QueuedTask) => row.phase === "landing" && row.commit === commit;

const checksInForce = ({ tree, settings }: EngineContext, planner: TaskState): string =>
  JSON.stringify([setupOf(tree, settings), guardingChecks(tree, settings, planner)]);

/** Repairs go one at a time, since each one that lands would put the others in conflict again. */
function nextRepair(tree: Tree, planner: TaskState): TaskState | undefined {
  const children = tree.children(planner.name);
  const waiting = children.find(({ phase }) => phase === "conflict");
  return waiting && !children.some((row) => row.repair && canMove(tree, row)) ? waiting : undefined;
}

/** Names the ref that holds a scope's merged commit while its checks run, and until its branch has it. */
export const candidateOf = ({ state }: Tree, planner: TaskState): string =>
  branchOf(state.rootSlug, `_landing/${planner.name}`);

export function hasLandingWork(tree: Tree, planner: TaskState): boolean {
  return tree.children(planner.name).some(({ phase }) => phase === "landing") || !!nextRepair(tree, planner);
}

export async function runLanding(run: EngineContext, planner: TaskState, signal: AbortSignal): Promise<void> {
  const queued = run.tree.children(planner.name).filter(({ phase }) => phase === "landing");
  await land(
    run,
    planner,
    queued.map((row) => ({ row, commit: must(row.commit, "commit") })),
    signal,
  );
  const conflicted = nextRepair(run.tree, planner);
  if (conflicted) await startRepair(run, planner, conflicted);
}

async function land(run: EngineContext, planner: TaskState, entries: QueuedTask[], signal: AbortSignal): Promise<void> {
  const { commits } = run;
  const result = must(planner.commit, "result");
  const batch: QueuedTask[] = [];
  const clashing: QueuedTask[] = [];
  let merged = result;
  for (const entry of entries.filter(isQueued)) {
    signal.throwIfAborted();
    const { tree, conflicts } = await commits.mergeTrees(merged, entry.commit);
    if (conflicts.length === 0) {
      merged = await commits.commitTree(tree, [merged, entry.commit], `Land ${entry.row.name}`);
      batch.push(entry);
    } else if (batch.length > 0) {
      // What it clashes with may yet fail to land.
      clashing.push(entry);
    } else if (isQueued(entry)) {
      run.record.write({ type: "conflict_found", task: entry.row.name, paths: conflicts.slice(0, 50) });
    }
  }
  const [first] = batch;
  if (!first) return;

  await run.branches.hold(candidateOf(run.tree, planner), merged);
  const checks = checksInForce(run, planner);
  const evidence = await gatingChecks(run, planner, merged, batch, signal);
  const judged = batch.flatMap(({ row }): Event[] =>
    evidence.length > 0 ? [{ type: "landing_judged", task: row.name, evidence }] : [],
  );
  if (!batch.every(isQueued) || planner.commit !== result || checksInForce(run, planner) !== checks) {
    // While the checks ran, a task whose work the merged commit holds was cancelled, or a plan changed the checks.
    await land(run, planner, batch, signal);
  } else if (evidence.every(({ passed }) => passed)) {
    const tasks = batch.map(({ row }) => row.name);
    const accepted = batch.flatMap(({ row }) => accept(run.tree, row, true));
    run.record.write(...judged, { type: "result_moved", task: planner.name, commit: merged, tasks }, ...accepted);
  } else if (batch.length > 1) {
    const half = Math.ceil(batch.length / 2);
    await land(run, planner, batch.slice(0, half), signal);
    await land(run, planner, batch.slice(half), signal);
  } else {
    // The agent can only see the failure with the others' work in its clone.
    const commit = (await commits.mergeCleanly(first.commit, result, `Merge ${planner.branch}`)) ?? first.commit;
    if (isQueued(first)) await holdFor(run, first.row, commit);
    const fault = { reason: "landing" as const, detail: describeFaults(evidence), note: faultNote(evidence), commit };
    if (isQueued(first)) run.record.write(...judged, ...sendBack(first.row, fault));
  }
  if (clashing.length > 0) await land(run, planner, clashing, signal);
}

/** The checks on the merged commit, less those that fail on the result too: nobody is blamed for them. */
async function gatingChecks(
  run: EngineContext,
  planner: TaskState,
  merged: string,
  batch: QueuedTask[],
  signal: AbortSignal,
): Promise<Evidence[]> {
  const { checker } = run;
  const lines = guardingChecks(run.tree, run.settings, planner);
  const onMerged = checkRun(run, { commit: merged, planner, about: batch.map(({ row }) => row), signal });
  const onResult = { ...onMerged, commit: onMerged.acceptedCommit };
  if (!onMerged.setup && lines.every((line) => checker.recall(onResult, line)?.passed === false)) return [];

  const after = await checker.measure(onMerged, lines);
  const before = after.every(({ passed }) => passed) ? [] : await checker.measure(onResult, lines);
  for (const { name, flaky } of after)
    if (flaky) notify(run, `flaky: the check \`${name}\` failed once and then passed`);
  return after
    .filter((one, index) => one.passed || !wasAsRed(one, before[index]))
    .map((one) => ({ ...one, gate: "landing" }));
}

async function startRepair(
  { commits, record, tree }: EngineContext,
  planner: TaskState,
  row: TaskState,
): Promise<void> {
  const [commit, before] = [must(planner.commit, "result"), must(row.commit, "commit")];
  const { conflicts: paths } = await commits.mergeTrees(commit, before);
  if (row.phase !== "conflict") return;
  if (paths.length === 0) return record.write({ type: "landing_queued", task: row.name });
  const touches = ({ changes }: TaskState) =>
    changes && (changes.files > changes.paths.length || changes.paths.some((path) => paths.includes(path)));
  const others = tree
    .children(planner.name)
    .filter((other) => other.landed && touches(other))
    .map(({ name }) => name);
  record.write({
    type: "repair_started",
    task: row.name,
    repair: { commit, before, paths, others: others.slice(-20), asked: false },
  });
}
