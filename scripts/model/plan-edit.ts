// An edit is the difference, by task name, between the plan that someone was given and the one that they returned.
import { isDeepStrictEqual as same } from "node:util";
import { keepStart, listSome } from "../util/text.ts";
import type { Event, TaskEdit } from "./events.ts";
import { taskId, taskNamedBy } from "./names.ts";
import type { Plan, Task } from "./schemas/plan.ts";
import type { TaskState } from "./schemas/state.ts";
import { editOf, isSteered, whyUnreachable } from "./steering.ts";
import { isRestartable, type Tree } from "./tree.ts";

const PLANNER_KEYS = ["summary", "notes", "setup", "checks", "acceptanceCriteria"] as const;

const byName = (tasks: Task[]) => new Map(tasks.map((task) => [task.name, task]));

/** Applies a planner's edit to the plan as it stands now. Where a person changed the same thing, the person wins. */
export function mergePlannerEdit(plans: { given: Plan; returned: Omit<Plan, "goal">; current: Plan }) {
  const { given, returned, current } = plans;
  const header: Record<string, unknown> = { ...current };
  for (const key of PLANNER_KEYS) {
    if (same(current[key], given[key])) header[key] = returned[key];
  }
  delete header.tasks;

  const [before, after, now] = [byName(given.tasks), byName(returned.tasks), byName(current.tasks)];
  const overruled: string[] = [];
  const tasks = [...new Set([...after.keys(), ...now.keys()])].flatMap((name) => {
    if (same(now.get(name), before.get(name))) return after.get(name) ?? [];
    if (!same(after.get(name), before.get(name)) && !same(after.get(name), now.get(name))) overruled.push(name);
    return now.get(name) ?? [];
  });
  const kept = Object.entries(header).filter(([, value]) => value !== undefined);
  return { plan: { ...Object.fromEntries(kept), tasks } as Plan, overruled };
}

/** The events that put `plan` in force in a scope, with what that does to each task; none if nothing differs. */
export function planChange(tree: Tree, scope: string, plan: Plan, by: "planner" | "person"): Event[] {
  const current = tree.scope(scope).plan;
  if (same(current, plan)) return [];
  const edits = taskEdits(tree, scope, current.tasks, plan.tasks);
  // Every task gets the user's context, whether or not the notes repeat it.
  const ownNotes = ({ notes = "" }: Plan) => (notes === tree.state.context ? "" : notes.trim());
  const isChangeOfMind = ownNotes(current) !== ownNotes(plan) && (by === "person" || isSteered(tree.row(scope)));
  return [
    { type: "plan_changed", task: scope, by, plan, edits },
    ...(isChangeOfMind ? tellWorkers(tree, scope, edits) : []),
  ];
}

/** Redirects each worker in the scope, at any depth, that has begun, and that `edits` neither stop nor tell. */
function tellWorkers(tree: Tree, scope: string, edits: TaskEdit[]): Event[] {
  const effects = new Map(edits.map(({ name, effect }) => [taskId(scope, name), effect]));
  const isAtWork = (row: TaskState) =>
    row.type === "worker" && !row.merge && row.phase !== "pending" && !whyUnreachable(row);
  const isLeftAlone = (row: TaskState) =>
    effects.get(row.name) !== "redirect" && !tree.lineage(row).some(({ name }) => effects.get(name) === "remove");
  const workers = tree.descendants(scope).filter((row) => isAtWork(row) && isLeftAlone(row));
  return workers.map(({ name }) => ({ type: "task_redirected", task: name, edited: true }));
}

export function taskEdits(tree: Tree, scope: string, oldTasks: Task[], newTasks: Task[]): TaskEdit[] {
  const [before, after] = [byName(oldTasks), byName(newTasks)];
  const edits: TaskEdit[] = [];
  for (const task of newTasks) {
    const row = tree.find(taskId(scope, task.name));
    const late = isLate(task, after, tree.state.rootSlug, scope);
    if (!same(before.get(task.name), task)) edits.push({ name: task.name, effect: effectOn(row, task), late });
    // Another task's change can make a verifier late, and it would then wait for ever.
    else if (row?.phase === "pending" && row.late !== late) edits.push({ name: task.name, effect: "update", late });
  }
  for (const { name } of oldTasks) {
    if (!after.has(name)) edits.push({ name, effect: "remove", late: false });
  }
  return edits;
}

function effectOn(row: TaskState | undefined, task: Task): TaskEdit["effect"] {
  if (!row) return "add";
  if (row.phase === "pending") return "update";
  if (isRestartable(row)) return "restart";
  const edit = editOf(row, task);
  return "effect" in edit ? edit.effect : "ignore";
}

/** The edits of a change, not yet applied, that can have no effect. */
export function refusalsIn(tree: Tree, change: readonly Event[]): { name: string; refusal: string }[] {
  return change.flatMap((event) => {
    if (event.type !== "plan_changed") return [];
    const ignored = new Set(event.edits.flatMap(({ name, effect }) => (effect === "ignore" ? name : [])));
    return event.plan.tasks.flatMap((task) => {
      if (!ignored.has(task.name)) return [];
      const row = tree.row(taskId(event.task, task.name));
      // The plan may hold an earlier edit that was refused, for which this one does not answer.
      const spec = tree.scope(event.task).plan.tasks.find(({ name }) => name === task.name) ?? row.spec;
      const edit = editOf({ ...row, spec }, task);
      return "refusal" in edit ? { name: task.name, ...edit } : [];
    });
  });
}

/** Whether holding the target back for this verifier could deadlock, or it judges something other than its commit. */
function isLate(verifier: Task, tasks: Map<string, Task>, slug: string, scope: string): boolean {
  const target = tasks.get(verifier.verifies ?? "");
  if (!target) return false;
  if (target.type === "verifier") return true;
  const { startingRef, dependsOn = [] } = verifier;
  if (startingRef && taskNamedBy(startingRef, slug, scope, (name) => tasks.has(name)) !== target.name) return true;
  const missing = new Set(dependsOn);
  const upstream = new Set([target.name]);
  for (const name of upstream) {
    missing.delete(name);
    if (missing.size === 0) return false;
    for (const dependency of dependenciesOf(tasks.get(name))) upstream.add(dependency);
  }
  return true;
}

function dependenciesOf(task: Task | undefined): string[] {
  return [...(task?.verifies ? [task.verifies] : []), ...(task?.dependsOn ?? [])];
}

const MAX_WORDS_CHARS = 20_000;

/** These say what is wanted, as an assignment does. The other keys say only how the engine is to go about it. */
const PLAN_WISHES = ["notes", "acceptanceCriteria"] as const;
const TASK_WISHES = ["brief", "acceptance", "verify", "pathsAllowed", "pathsForbidden"] as const;

type Wish = string | readonly string[] | undefined;

/** Only the lines that differ, since the rest are the planner's words. */
function wishEdit(place: string, before: Wish, after: Wish): string[] {
  const linesIn = (wish: Wish) => [wish ?? []].flat().flatMap((text) => text.split("\n").filter((line) => line.trim()));
  const [old, now] = [new Set(linesIn(before)), new Set(linesIn(after))];
  return [
    ...[...old].flatMap((line) => (now.has(line) ? [] : `I took this out of ${place}: ${line}`)),
    ...[...now].flatMap((line) => (old.has(line) ? [] : `I put this in ${place}: ${line}`)),
  ];
}

/** A hand edit as its user might have said it, to join their steers. Null if it changes nothing that is wanted. */
export function editInWords(before: Plan, after: Plan): string | null {
  const byName = ({ tasks }: Plan) => new Map(tasks.map((task) => [task.name, task]));
  const [old, now] = [byName(before), byName(after)];
  const ofTask = (task: Task) => {
    const { name, scopedGoal } = task;
    const was = old.get(name);
    const how = was ? "changed" : "added";
    return [
      ...(was?.scopedGoal === scopedGoal ? [] : [`I ${how} the task ${name}, which is now: ${scopedGoal}`]),
      ...TASK_WISHES.flatMap((key) => wishEdit(`"${key}" of the task ${name}`, was?.[key], task[key])),
    ];
  };
  const lines = [
    ...(before.goal === after.goal ? [] : [`I changed the goal to: ${after.goal}`]),
    ...PLAN_WISHES.flatMap((key) => wishEdit(`the plan's "${key}"`, before[key], after[key])),
    ...before.tasks.flatMap(({ name, scopedGoal }) =>
      now.has(name) ? [] : `I removed the task ${name}, which was: ${scopedGoal}`,
    ),
    ...after.tasks.flatMap(ofTask),
  ];
  return lines.length > 0 ? keepStart(lines.join("\n"), MAX_WORDS_CHARS) : null;
}

/** Ask before the change is applied. */
export function answerToEdit(tree: Tree, change: Extract<Event, { type: "plan_changed" }>): string {
  const stays = ({ name, effect }: TaskEdit) => effect === "remove" && tree.row(taskId(change.task, name)).landed;
  const names = [...refusalsIn(tree, [change]), ...change.edits.filter(stays)].map(({ name }) => name);
  if (names.length === 0) return "The edit is in force.";
  return `The edit has no effect on the work of ${listSome(names, 10)}. Any other part of it is in force.`;
}
