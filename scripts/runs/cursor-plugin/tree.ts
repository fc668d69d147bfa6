// A run of Cursor's plugin as one of ours: to look at, and as the first step of carrying it on.
import type { Event, RunCreated } from "../../model/events.ts";
import { ROOT } from "../../model/names.ts";
import { taskEdits } from "../../model/plan-edit.ts";
import { preview } from "../../model/reduce.ts";
import type { Plan, Task } from "../../model/schemas/plan.ts";
import type { TaskState } from "../../model/schemas/state.ts";
import { runCreated } from "../../model/task-state.ts";
import type { Tree } from "../../model/tree.ts";
import type { PluginRow, PluginState } from "./state.ts";

const LOST_GOAL = "Its assignment was not kept. Its branch and its last handoff show what it set out to do.";

/** The plugin keeps no assignment in its state, so a row that `spawn` added or that left the plan has none. */
function specOfStray({ name, type, dependsOn }: PluginRow, known: ReadonlySet<string>): Task {
  const upstream = dependsOn.filter((other) => other !== name && known.has(other));
  const verifies = type === "verifier" ? upstream[0] : undefined;
  return { name, type, scopedGoal: LOST_GOAL, dependsOn: upstream, ...(verifies && { verifies }) };
}

/** Gives a new run a pending task for each row of the state and each task of the plan, and pulls Andon if it was. */
export function openingEvents(tree: Tree, old: PluginState, plan: Plan): Event[] {
  const planned = new Map(plan.tasks.map((task) => [task.name, task]));
  const recorded = new Set(old.tasks.map(({ name }) => name));
  const tasks = [
    ...old.tasks.map((row) => planned.get(row.name) ?? specOfStray(row, recorded)),
    ...plan.tasks.filter(({ name }) => !recorded.has(name)),
  ];
  const change = { type: "plan_changed", task: ROOT, by: "person" } as const;
  const events: Event[] = [{ ...change, plan: { ...plan, tasks }, edits: taskEdits(tree, ROOT, [], tasks) }];
  // The strays stay in the state, and plan.json stays as its author wrote it.
  if (tasks.length > plan.tasks.length) events.push({ ...change, plan, edits: [] });
  const { raisedAt, cleared, raisedBy = "someone", reason = "(no reason given)" } = old.andon ?? {};
  if (raisedAt && !cleared) events.push({ type: "andon_raised", cord: { id: "imported", by: raisedBy, reason } });
  return events;
}

/** The tasks that `openingEvents` makes, in memory only. */
export function openingTree(created: RunCreated, old: PluginState, at: string): Tree {
  const tree = preview([created], at);
  return preview(openingEvents(tree, old, created.plan), at, tree);
}

const PHASES: Partial<Record<TaskState["status"], TaskState["phase"]>> = { pending: "pending", running: "turn" };

/** Every row as the plugin left it. Nothing has been judged, so none has an outcome. */
export function pluginTree(old: PluginState, plan: Plan | null, facts: { at: string; advice: string }): Tree {
  const ref = plan?.baseBranch ?? "HEAD";
  const base = { ref, commit: ref, head: ref };
  const { rootSlug } = old;
  const created = runCreated({ id: rootSlug, rootSlug, base, plan: plan ?? { goal: "(unknown)", tasks: [] } });
  const tree = openingTree(created, old, facts.at);
  const { state } = tree;
  for (const row of old.tasks) Object.assign(tree.row(row.name), row, { phase: PHASES[row.status] ?? "ended" });
  if (old.andon) {
    const cords = (state.andon?.cords ?? []).map((cord) => ({ ...cord, at: old.andon?.raisedAt ?? cord.at }));
    state.andon = { ...state.andon, ...old.andon, cords };
  }
  state.attention = old.attention ?? [];
  state.status = "paused";
  state.stop = { reason: "checkpoint", message: facts.advice };
  return tree;
}
