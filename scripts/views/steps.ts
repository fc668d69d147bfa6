// What is running now, in words: each `setup` and check, and what a task with neither is waiting for.
// `status` imports this, so it stays light.
import { ROOT } from "../model/names.ts";
import type { Baseline, Step, TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { listSome, oneLine, plural } from "../util/text.ts";

export interface Moment {
  now: number;
  /** An engine owns the run. Without one, the state's steps are those that it died in. */
  isLive: boolean;
}

export const PURPOSES: Record<Step["purpose"], string> = {
  baseline: "on the base",
  gates: "on its commit",
  landing: "on the merge",
  "old-standard": "with the old tests",
  final: "on the result",
  "without-change": "without the change",
};

/** `--max-checks` is at least this, unless it is set. */
const FEWEST_SLOTS = 2;

const code = (line: string) => `\`${oneLine(line, 80)}\``;

const msSince = (at: string, now: number) => Math.max(now - Date.parse(at), 0);

function timeText(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

export const runningSteps = ({ state }: Tree, { now, isLive }: Moment) =>
  (isLive ? (state.steps ?? []) : []).map((step) => ({ ...step, elapsedMs: msSince(step.startedAt, now) }));

type RunningStep = ReturnType<typeof runningSteps>[number];

/** The line comes after the time, since a narrow window cuts the end. */
function stepText({ isSetup, purpose, elapsedMs, isRerun, run, failed }: RunningStep): string {
  const what = `${isSetup ? "setup" : "check"} ${PURPOSES[purpose]}, ${timeText(elapsedMs)}`;
  // Without the change, a failure is what is hoped for.
  const failures = purpose === "without-change" ? [] : failed.map((one) => code(one.run));
  const soFar = failures.length > 0 ? `; failed so far: ${listSome(failures, 3)}` : "";
  return `${what}${isRerun ? ", second try" : ""}: ${code(run)}${soFar}`;
}

/** The steps that run for a task. Those of the root planner are about the whole run, such as its baseline. */
export const stepLines = (tree: Tree, task: string, moment: Moment): string[] =>
  runningSteps(tree, moment)
    .filter((step) => step.task === task)
    .map(stepText);

/** What the engine is doing for a task, or why it does nothing yet. Empty if the task is not the engine's to move. */
export function engineWork(tree: Tree, row: TaskState, moment: Moment): string {
  if (!moment.isLive) return "";
  if (row.phase === "turn") {
    const { turn } = row;
    return turn && !turn.agentStartedAt ? `preparing its clone, ${timeText(msSince(turn.startedAt, moment.now))}` : "";
  }
  if (row.phase !== "gates" && row.phase !== "landing" && row.phase !== "closing") return "";
  const steps = runningSteps(tree, moment);
  const own = steps.filter(({ task }) => task === row.name);
  if (own.length > 0) return row.name === ROOT ? "" : own.map(stepText).join(" · ");

  // The state does not hold the queue's order, so this step may be for the task itself, or for those ahead of it.
  const isInQueue = (other: TaskState | undefined) => other?.phase === "landing" && other.parent === row.parent;
  const shared = row.phase === "landing" && steps.find(({ task }) => isInQueue(tree.find(task)));
  if (shared) return `in the queue with ${shared.task}: ${stepText(shared)}`;
  const slots = tree.state.settings?.limits.maxChecks;
  const awaitsBaseline = steps.some(({ purpose }) => purpose === "baseline");
  if (awaitsBaseline && row.phase !== "gates") return "waits for the baseline";
  if (steps.length >= (slots ?? FEWEST_SLOTS))
    return `${slots ? "waits" : "may be waiting"} for a check slot (${steps.length} in use)`;
  if (awaitsBaseline) return "waits for the baseline";
  return { gates: "checking its commit", landing: "merging into the result", closing: "closing its plan" }[row.phase];
}

/** What one check did on the base. */
export function baselineWords({ run, outcome, ms, tests }: Baseline["checks"][number]): string {
  const word = { passed: "passes", failed: "fails", "cannot-run": "cannot run", "timed-out": "runs out of time" };
  const time = ms < 10_000 ? `${(ms / 1000).toFixed(1)}s` : timeText(ms);
  return `${code(run)} ${word[outcome]} (${tests === null ? "no report of tests" : plural(tests, "test")}, ${time})`;
}
