// A check is a shell line, or an object with the line as `run`.
import type { CheckSpec } from "./schemas/plan.ts";

export type Check = string | CheckSpec;

export const lineOf = (check: Check): string => (typeof check === "string" ? check : check.run);

export const linesOf = (checks: readonly Check[] = []): string[] => checks.map(lineOf);

/** Each line once, in its first place and form. */
export function distinctChecks(...lists: (readonly Check[] | undefined)[]): CheckSpec[] {
  const byLine = new Map<string, CheckSpec>();
  for (const check of lists.flatMap((list) => list ?? []))
    if (!byLine.has(lineOf(check))) byLine.set(lineOf(check), typeof check === "string" ? { run: check } : check);
  return [...byLine.values()];
}
