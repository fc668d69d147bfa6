// A finished run that goes on, and the tasks that the engine gives itself. Those are the root's children and stand in no
// plan, so no planner can change or drop them. No name that a plan may hold begins with an underscore.
import type { Event } from "./events.ts";
import { ROOT } from "./names.ts";
import type { Task } from "./schemas/plan.ts";
import type { Merge } from "./schemas/shipping.ts";
import type { TaskState } from "./schemas/state.ts";
import { moreSoloWork } from "./solo.ts";
import { isAccepted, type Tree } from "./tree.ts";

export const isOwnTask = ({ name, parent }: TaskState): boolean => parent === ROOT && /^_(merge|repair)-/.test(name);

/** `ahead` counts those that the same decision adds before this one. */
function ownTask(tree: Tree, kind: "merge" | "repair", scopedGoal: string, ahead = 0): { id: string; spec: Task } {
  const name = `${kind}-${tree.children(ROOT).filter((row) => row.name.startsWith(`_${kind}-`)).length + ahead + 1}`;
  return { id: `_${name}`, spec: { name, type: "worker", scopedGoal } };
}

/** A task that lands `merge.commit` on the result. It has an agent only if that conflicts, or fails the checks. */
export function mergeTask(tree: Tree, merge: Merge, ahead = 0): Event {
  const goal = `Bring ${merge.what} together with this run's work, so that both do what they were meant to. Change nothing else.`;
  return { type: "own_task_added", task: ROOT, ...ownTask(tree, "merge", goal, ahead), merge };
}

/** The merges come first. Then `news` goes to the root planner or, where no agent plans, to a worker. */
export function reopening(tree: Tree, { news, merges = [] }: { news?: string | undefined; merges?: Merge[] }): Event[] {
  const told = (text: string): Event[] => {
    if (tree.state.solo) return moreSoloWork(tree, text);
    if (tree.state.planner === "caller")
      return [{ type: "own_task_added", task: ROOT, ...ownTask(tree, "repair", text) }];
    return [{ type: "news_added", task: ROOT, news: { kind: "reopened", subject: "", text, urgent: true } }];
  };
  return [
    { type: "run_reopened" },
    { type: "run_resumed" },
    ...merges.map((merge, ahead) => mergeTask(tree, merge, ahead)),
    ...(news ? told(news) : []),
  ];
}

/** Work on a result that is about to be merged with something else would only conflict with that too. */
export function waitsForMerge(tree: Tree, row: TaskState): boolean {
  const first = tree.merges.find(({ phase }) => phase !== "ended");
  if (!first || first === row) return false;
  // Nothing lands until a failing `setup` has been mended.
  return !row.scope?.news.some(({ subject }) => subject === "setup");
}

/** The merges without which the run cannot succeed, and that have ended without landing. */
export const failedMerges = ({ merges }: Tree): TaskState[] =>
  merges.filter((row) => row.phase === "ended" && row.listed && !isAccepted(row) && !row.merge?.isOptional);

/** The run was reopened for merges alone, so its planner's last word stands. */
export function hasNothingToHear(tree: Tree): boolean {
  const { state, root } = tree;
  return state.reopenedAt === root.turns && root.claim?.status === "success" && tree.scope(ROOT).news.length === 0;
}
