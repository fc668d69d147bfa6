// The rules of a change of mind: who may be redirected, what waits meanwhile, and what each turn is told.
import { isDeepStrictEqual as same } from "node:util";
import { AUDIT } from "./names.ts";
import type { Task } from "./schemas/plan.ts";
import type { News, Steer, TaskState } from "./schemas/state.ts";
import { isAccepted, ownScope, type Tree } from "./tree.ts";

export const isChangeOfMind = ({ kind }: News): boolean => kind === "steer" || kind === "edit";

/** A planner that has yet to answer a steer, or a change of its own assignment. */
export function isSteered(row: TaskState): boolean {
  // A root planner that failed answers after `resume`, and its tasks have not ended with it.
  const mayAnswer = row.phase !== "ended" || (row.parent === null && row.status === "error");
  return mayAnswer && !!ownScope(row)?.news.some(isChangeOfMind);
}

/**
 * Until this planner and those above it have answered, none of its tasks starts a turn or lands. Nor does any while the
 * root has a question, which may be about what a steer meant.
 */
export const holdsItsTasks = (tree: Tree, planner: TaskState): boolean =>
  tree.state.stop?.reason === "question" || tree.lineage(planner).some(isSteered);

/** Why a task that has begun cannot be told anything new; null if it can. */
export function whyUnreachable(row: TaskState): string | null {
  if (row.name === AUDIT) return "hears only the user's words to the whole run";
  if (isAccepted(row)) return row.landed ? "has landed" : "is accepted";
  if (row.phase === "ended" || row.phase === "judged") return "has ended";
  const isMerging = ownScope(row) && row.repair && (row.phase === "ready" || row.phase === "turn");
  return isMerging ? "is settling a merge conflict" : null;
}

/** The engine reads these whenever it needs them, so the agent need not hear of a change. */
const ENGINE_KEYS = new Set(["dependsOn", "maxAttempts", "retry", "timeoutSec", "budgetUsd", "openPR", "slackTs"]);
/** These decide which agent starts, and on what. */
const STARTING_KEYS = new Set(["type", "verifies", "startingRef", "role"]);

/** What an edit does to a task that has begun and is not over, or is accepted; or why it can do nothing. */
export function editOf(row: TaskState, edited: Task): { effect: "update" | "redirect" } | { refusal: string } {
  const { spec } = row;
  const keys = Object.keys({ ...spec, ...edited }) as (keyof Task)[];
  // A plan that drops a task must drop each mention of it, also where it has served its purpose.
  const changed = keys.filter((key) => !same(spec[key], edited[key]) && (key !== "startingRef" || edited.startingRef));
  const waitsForMore = edited.dependsOn?.some((name) => !spec.dependsOn?.includes(name));
  const isAskedAgain = isAccepted(row) && changed.includes("retry");
  if (!waitsForMore && !isAskedAgain && changed.every((key) => ENGINE_KEYS.has(key))) return { effect: "update" };
  const why = whyUnreachable(row);
  if (why) return { refusal: `it ${why}. Leave it as it was, and add a new task for more work` };
  const fixed = waitsForMore ? "dependsOn" : changed.find((key) => STARTING_KEYS.has(key));
  if (!fixed) return { effect: "redirect" };
  return {
    refusal: `it has begun, so its "${fixed}" is fixed. Leave that as it was, or replace the task with a new one`,
  };
}

/** Those of `said` that the row's turn is told. An agent that `remembers` has had the earlier ones. */
export function toldTo<T extends { seq: number }>(row: TaskState, said: readonly T[] = [], remembers = false): T[] {
  const after = remembers ? (row.agent?.toldAt ?? -1) : -1;
  const before = row.turn ? (row.toldAt ?? Infinity) : Infinity;
  return said.filter(({ seq }) => seq > after && seq < before);
}

/** The steers to which the row's latest turn owes an answer. */
export const steersDue = ({ state }: Tree, row: TaskState): Steer[] =>
  (state.steers ?? []).filter(
    ({ task, answer, seq }) => task === row.name && answer === null && seq < (row.toldAt ?? 0),
  );
