// A run with no planner, in which the goal is one worker's task. Work that has landed stays as it is, so whatever is
// asked after that is a new task, which is given the handoff of the one before.
import { must } from "../util/errors.ts";
import type { Event } from "./events.ts";
import { ROOT } from "./names.ts";
import { planChange } from "./plan-edit.ts";
import type { Task } from "./schemas/plan.ts";
import type { TaskState } from "./schemas/state.ts";
import { isAccepted, isRestartable, type Tree } from "./tree.ts";

const FIRST = "solo";

/** Oldest first. A person may have added other tasks, and the engine its merges. */
export const soloTasks = (tree: Tree): TaskState[] =>
  tree.children(ROOT).filter(({ name }) => /^solo(-\d+)?$/.test(name));

/** The events that give the solo worker a task: its first, or one more. */
export function moreSoloWork(tree: Tree, scopedGoal: string): Event[] {
  const { plan } = tree.scope(ROOT);
  const { calledRole } = tree.state;
  // One that failed before the run was reopened would fail the run again.
  const failed = soloTasks(tree).filter((row) => row.listed && isRestartable(row));
  const earlier = soloTasks(tree).filter((row) => !failed.includes(row));
  const kept = plan.tasks.filter(({ name }) => !failed.some((row) => row.name === name));
  const dependsOn = earlier.flatMap(({ name, listed }) => (listed ? name : [])).slice(-3);
  const task: Task = {
    name: nextName(tree),
    type: "worker",
    scopedGoal,
    ...(dependsOn.length > 0 && { dependsOn }),
    ...(calledRole && { role: calledRole }),
  };
  return planChange(tree, ROOT, { ...plan, tasks: [...kept, task] }, "planner");
}

/** To follow a `sent_back` of the root. In a solo run no planner would hear of it, so it becomes the worker's task. */
export const passToSoloWorker = (tree: Tree, assignment: string): Event[] =>
  tree.state.solo ? [{ type: "planner_answered", task: ROOT, closing: false }, ...moreSoloWork(tree, assignment)] : [];

function nextName(tree: Tree): string {
  let number = 1;
  const name = () => (number === 1 ? FIRST : `${FIRST}-${number}`);
  while (tree.find(name())) number++;
  return name();
}

/** The worker that hears what a person says to a solo run, and the events that put it to work if it is not. */
export function soloListener(tree: Tree): { task: string; events: Event[] } {
  const last = must(soloTasks(tree).at(-1), "solo task");
  if (isAccepted(last) || !last.listed) {
    const assignment = "The user has said more since the work so far was done. Bring it in line with their words.";
    return { task: nextName(tree), events: moreSoloWork(tree, assignment) };
  }
  return { task: last.name, events: isRestartable(last) ? [{ type: "task_respawned", task: last.name }] : [] };
}
