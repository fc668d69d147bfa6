import type { TaskView, Tone } from "./run-view.ts";

const ORDER: Record<Tone, number> = { active: 0, bad: 1, good: 3, waiting: 4, off: 5 };

/** At most `room` tasks, in their order: those at work, those in trouble, then the rest. Each keeps its planners. */
export function chooseTasks<T extends TaskView>(tasks: readonly T[], room: number): readonly T[] {
  if (tasks.length <= room) return tasks;
  const lastMs = (task: T) => task.steps.at(-1)?.endMs ?? Number.MAX_SAFE_INTEGER;
  // Planners give the run its shape, and a task between two steps is about to move.
  const isOutline = (task: T) => task.type === "subplanner" || (task.tone === "waiting" && task.steps.length > 0);
  const rank = (task: T) => Math.min(ORDER[task.tone], isOutline(task) ? 2 : Infinity);
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const chosen = new Set<T>();
  for (const task of tasks.toSorted((a, b) => rank(a) - rank(b) || lastMs(b) - lastMs(a))) {
    if (chosen.size >= room) break;
    const missing: T[] = [];
    for (let one: T | undefined = task; one && !chosen.has(one); one = byId.get(one.parent ?? "")) missing.push(one);
    if (chosen.size + missing.length <= room) for (const one of missing) chosen.add(one);
  }
  return tasks.filter((task) => chosen.has(task));
}

/** The lines that lead to each task, such as `│ └ `. */
export function treeGuides(tasks: readonly TaskView[]): string[] {
  const lastChild = new Map(tasks.map((task) => [task.parent, task.id]));
  const indents = new Map<string, string>();
  return tasks.map(({ id, parent }) => {
    if (parent === null) return "";
    const indent = indents.get(parent) ?? "";
    const isLast = lastChild.get(parent) === id;
    indents.set(id, indent + (isLast ? "  " : "│ "));
    return indent + (isLast ? "└ " : "├ ");
  });
}
