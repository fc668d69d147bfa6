import { isReadonly, startingTask } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { must } from "../util/errors.ts";
import type { EngineContext } from "./context.ts";
import { holdFor } from "./lost-commits.ts";

interface Start {
  commit: string;
  startingRef: string;
}

interface Refusal {
  refusal: string;
}

/** Where an agent that is new to the task begins, or why it cannot. */
export async function startingCommit(
  run: EngineContext,
  row: TaskState,
): Promise<(Start & { startingCommit: string }) | Refusal> {
  const source = await sourceOf(run, row);
  if (!source) {
    const ref = row.spec.startingRef;
    return { refusal: `its startingRef "${ref}" is neither a task that has a branch nor a ref in this repository` };
  }
  if ("refusal" in source) return source;
  const commit = await joinToBranch(run, row, source);
  if (typeof commit !== "string") return commit;
  await holdFor(run, row, commit);
  return { ...source, startingCommit: source.commit, commit };
}

const onlyReads = ({ tree, roles }: EngineContext, row: TaskState): boolean =>
  row.type === "verifier" || isReadonly(tree, row, roles);

async function joinToBranch(run: EngineContext, row: TaskState, source: Start): Promise<string | Refusal> {
  const { commit, startingRef } = source;
  if (row.commit === null) return commit;
  const isRedirected = row.spec.startingRef !== undefined && startingRef !== row.startingRef;
  if (isRedirected && !onlyReads(run, row)) return redirect(run, row, row.commit, source);
  if (row.type === "verifier" || isRedirected) return run.commits.advance(row.commit, commit);
  // The task goes on from its branch, with what has landed since. If that conflicts, landing will see to it.
  return (await run.commits.mergeCleanly(row.commit, commit, `Merge ${startingRef}`)) ?? row.commit;
}

/**
 * Moves a branch onto another start. To git, whatever that leaves behind is deleted, and landing would delete it from
 * the result too. So the branch keeps the landed work that it holds, and may leave behind only work that is its alone.
 */
async function redirect(run: EngineContext, row: TaskState, tip: string, source: Start): Promise<string | Refusal> {
  const { tree, commits } = run;
  if (await commits.isAncestor(tip, source.commit)) return source.commit;
  const landed = await commits.mergeBase(tip, must(tree.parent(row).commit, "result"));
  const kept = landed ? await commits.mergeCleanly(source.commit, landed, "Keep the landed work") : source.commit;
  const refuse = (why: string) => ({
    refusal: `its branch cannot be moved to "${source.startingRef}", ${why}. Add a new task that starts there`,
  });
  if (kept === null) return refuse("which conflicts with landed work that the branch holds");
  for (const other of tree.rows) {
    if (other === row || other.commit === null || onlyReads(run, other)) continue;
    const shared = await commits.mergeBase(tip, other.commit);
    if (shared && !(await commits.isAncestor(shared, kept))) return refuse(`since it shares work with ${other.name}`);
  }
  return commits.advance(tip, kept);
}

async function sourceOf(run: EngineContext, row: TaskState): Promise<Start | Refusal | null> {
  const { tree, commits } = run;
  const tipOf = ({ commit, branch }: TaskState) => (commit === null ? null : { commit, startingRef: branch });
  const target = tree.target(row);
  if (target && !row.late) return tipOf(target);

  const { startingRef, openPR } = row.spec;
  const { base } = tree.state;
  if (startingRef) {
    const task = startingTask(tree, row);
    // The branch of a task that only reads may have been moved, and then has deletions that nobody made.
    if (task?.commit && task.startingCommit && onlyReads(run, task)) {
      const isUntouched = (await commits.changedFiles(task.startingCommit, task.commit)).length === 0;
      if (isUntouched) return { commit: task.startingCommit, startingRef: task.branch };
    }
    if (task) return tipOf(task);
    if (startingRef === base.ref) return { commit: base.commit, startingRef };
    if (startingRef === row.branch && row.commit) return tipOf(row);
    const commit = await commits.resolve(startingRef);
    if (commit === null) return null;
    const why = await run.whyPrivate?.(commit);
    return why ? { refusal: `its startingRef "${startingRef}" ${why}` } : { commit, startingRef };
  }
  if (target?.spec.integrate === false && !target.landed) return tipOf(target);
  // Its pull request should show its own work alone.
  if (openPR && row.dependsOn.length === 0) return { commit: base.commit, startingRef: base.ref };
  return must(tipOf(tree.parent(row)), "result");
}
