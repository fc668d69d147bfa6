// The part of reduce.ts for what own-tasks.ts asks for.
import type { Recorded } from "./events.ts";
import { branchOf, ROOT } from "./names.ts";
import { isOwnTask } from "./own-tasks.ts";
import type { TaskState } from "./schemas/state.ts";
import { newRow } from "./task-state.ts";
import { isAccepted, type Tree } from "./tree.ts";

export function reopenRun(tree: Tree): void {
  const { state, root } = tree;
  state.reopenedAt = root.turns;
  delete state.shipFault;
  // What an earlier round failed at is for this one's asker to bring up again.
  for (const row of tree.children(ROOT)) if (isOwnTask(row) && row.phase === "ended") row.listed = isAccepted(row);
  // They count the failed audits.
  root.attempts = 0;
}

export function addOwnTask(tree: Tree, { id, spec, merge, seq }: Extract<Recorded, { type: "own_task_added" }>): void {
  const { rootSlug, result } = tree.state;
  const row = {
    ...newRow(rootSlug, ROOT, spec, result.branch),
    name: id,
    branch: branchOf(rootSlug, id),
    addedAt: seq,
  };
  tree.add(merge ? { ...row, merge, commit: merge.commit } : row);
}

/** Call before the result moves to `commit`. */
export function landMerge(tree: Tree, { merge, turns }: TaskState, commit: string): void {
  if (!merge) return;
  const { state } = tree;
  if (merge.base) {
    state.base = merge.base;
    delete state.baseline;
  }
  const leftOut = (merge.without ?? []).map((id) => tree.row(id)).filter(({ landed }) => landed);
  for (const row of leftOut) row.landed = false;
  const list = leftOut.map(({ name, spec }) => `- ${name}: ${spec.scopedGoal}`).join("\n");
  const words = `The user has left these tasks out. Whatever the goal says, their work is no longer wanted:\n${list}`;
  if (list) state.context = [state.context, words].filter(Boolean).join("\n\n");
  // No agent has changed anything since the audit's verdict.
  if (turns === 0 && state.audit?.judged?.commit === state.result.commit) state.audit.judged.commit = commit;
}
