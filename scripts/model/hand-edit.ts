// A user who edits a planner's plan has changed what they ask for, so the edit joins their steers.
import { keepStart } from "../util/text.ts";
import type { Plan } from "./schemas/plan.ts";

const MAX_CHARS = 20_000;

/** The edit as its user might have said it. Null if it leaves the goal and every assignment as they were. */
export function editInWords(before: Plan, after: Plan): string | null {
  const assignments = ({ tasks }: Plan) => new Map(tasks.map(({ name, scopedGoal }) => [name, scopedGoal]));
  const [old, now] = [assignments(before), assignments(after)];
  const lines = [
    ...(before.goal === after.goal ? [] : [`I changed the goal to: ${after.goal}`]),
    ...[...old].flatMap(([name, text]) => (now.has(name) ? [] : `I removed the task ${name}, which was: ${text}`)),
    ...[...now].flatMap(([name, text]) =>
      old.get(name) === text ? [] : `I ${old.has(name) ? "changed" : "added"} the task ${name}, which is now: ${text}`,
    ),
  ];
  return lines.length > 0 ? keepStart(lines.join("\n"), MAX_CHARS) : null;
}
