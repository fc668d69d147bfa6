import { startingTask } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { must } from "../util/errors.ts";
import type { EngineContext } from "./context.ts";
import { holdFor } from "./lost-commits.ts";

interface Start {
  commit: string;
  startingRef: string;
}

/** Where an agent that is new to the task begins; null if its `startingRef` names nothing. */
export async function startingCommit(
  run: EngineContext,
  row: TaskState,
): Promise<(Start & { startingCommit: string }) | null> {
  const source = await sourceOf(run, row);
  if (!source) return null;
  const commit = await joinToBranch(run, row, source);
  await holdFor(run, row, commit);
  return { ...source, startingCommit: source.commit, commit };
}

async function joinToBranch(
  { commits }: EngineContext,
  row: TaskState,
  { commit, startingRef }: Start,
): Promise<string> {
  if (row.commit === null) return commit;
  const isRedirected = row.spec.startingRef !== undefined && startingRef !== row.startingRef;
  if (row.type === "verifier" || isRedirected) return commits.advance(row.commit, commit);
  // The task goes on from its branch, with what has landed since. If that conflicts, landing will see to it.
  return (await commits.mergeCleanly(row.commit, commit, `Merge ${startingRef}`)) ?? row.commit;
}

async function sourceOf({ tree, commits }: EngineContext, row: TaskState): Promise<Start | null> {
  const tipOf = ({ commit, branch }: TaskState) => (commit === null ? null : { commit, startingRef: branch });
  const target = tree.target(row);
  if (target && !row.late) return tipOf(target);

  const { startingRef, openPR } = row.spec;
  const { base } = tree.state;
  if (startingRef) {
    const task = startingTask(tree, row);
    if (task) return tipOf(task);
    if (startingRef === base.ref) return { commit: base.commit, startingRef };
    if (startingRef === row.branch && row.commit) return tipOf(row);
    const commit = await commits.resolve(startingRef);
    return commit === null ? null : { commit, startingRef };
  }
  if (target?.spec.integrate === false && !target.landed) return tipOf(target);
  // Its pull request should show its own work alone.
  if (openPR && row.dependsOn.length === 0) return { commit: base.commit, startingRef: base.ref };
  return must(tipOf(tree.parent(row)), "result");
}
