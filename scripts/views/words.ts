// Plain words for the values that the record stores.
import { capabilitiesOf } from "../backends/registry.ts";
import type { TaskState, Verdict } from "../model/schemas/state.ts";
import { isAndonRaised, isDropped, stateWord, type Tree } from "../model/tree.ts";

const VERDICTS: Record<Verdict, string> = {
  "live-ui-verified": "verified by running it",
  "unit-test-verified": "verified by tests",
  "type-check-only": "only type-checked",
  "verifier-blocked": "could not be verified",
  "verifier-failed": "failed verification",
  "not-verified": "not verified",
};

export const verdictWords = (verdict: Verdict | null | undefined): string => (verdict ? VERDICTS[verdict] : "");

/** `stateWord`, but that a task which left its plan is dropped, and one whose agent has yet to start is preparing. */
export function wordOf(row: TaskState): string {
  if (isDropped(row)) return "dropped";
  return row.phase === "turn" && row.turn?.agentStartedAt === null ? "preparing" : stateWord(row);
}

/** The task was under way when its engine left, and nothing works on it now. */
export function isStopped({ state }: Tree, row: TaskState, isLive: boolean): boolean {
  // A workspace of Cursor's plugin has no journal to tell.
  if (isLive || row.status !== "running" || row.phase === "ended" || state.journal.seq === 0) return false;
  return !(row.turn?.agentStartedAt && state.settings && capabilitiesOf(state.settings).outlivesEngine);
}

/** The word of every view that knows whether the run has an engine. */
export const taskWord = (tree: Tree, row: TaskState, isLive: boolean): string =>
  isStopped(tree, row, isLive) ? "stopped" : wordOf(row);

/** `stopped` is a run whose engine is gone. */
export function runWord({ state }: Tree, { isLive, hasRun }: { isLive: boolean; hasRun: boolean }) {
  if (!hasRun) return "not started";
  if (state.status !== "running") return state.status;
  return !isLive ? "stopped" : isAndonRaised(state) ? "paused" : "running";
}
