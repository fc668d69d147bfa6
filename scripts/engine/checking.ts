// How the engine asks for checks.
import { isPassed, type CheckResult } from "../checks/result.ts";
import { CheckRunner, type CheckOptions, type CheckRunnerParts } from "../checks/runner.ts";
import type { RunnableCheck } from "../checks/try-check.ts";
import { distinctChecks, linesOf } from "../model/checks.ts";
import { branchOf } from "../model/names.ts";
import { isPlannersSetup, setupOf, stepTimeoutSec } from "../model/run-rules.ts";
import type { Step, TaskState } from "../model/schemas/state.ts";
import { must } from "../util/errors.ts";
import { withinScope } from "../util/shared.ts";
import { baseBranch, latestTurnLog, observe, type EngineContext, type RecordContext } from "./context.ts";

/** Nothing lands before the baseline is known, and a landing frees the tasks that wait for it. */
const PRIORITY: Record<Step["purpose"], number> = {
  baseline: 5,
  landing: 4,
  "old-standard": 4,
  final: 3,
  gates: 2,
  "without-change": 1,
};

/** The run's one runner, whose steps are in the record for the views to show. */
export function checkRunnerFor(
  { record, tree, workspace, settings }: RecordContext,
  parts: Pick<CheckRunnerParts, "pool" | "commits" | "collectorFor" | "maskAfter" | "slots">,
): CheckRunner {
  const { copy, passEnv, sandbox, hooks } = settings;
  return new CheckRunner({
    ...parts,
    base: tree.state.base.commit,
    exclusive: linesOf(distinctChecks(settings.checks).filter((check) => check.exclusive)),
    workspace,
    vault: record.vault,
    clock: record.clock,
    conditions: [copy, passEnv, sandbox, hooks],
    onStep(step) {
      const id = tree.state.journal.seq + 1;
      record.write({ type: "step_started", step: { id, ...step } });
      return () => record.write({ type: "step_ended", id });
    },
  });
}

/** For checks on behalf of `row`, whose log gets their output. */
export function checkOptions(
  run: EngineContext,
  row: TaskState,
  purpose: Step["purpose"],
  signal: AbortSignal,
): CheckOptions {
  const { tree, settings } = run;
  const isAboutScope = purpose === "final" || row.parent === null;
  return {
    task: row.name,
    purpose,
    priority: PRIORITY[purpose],
    setup: setupOf(tree, settings),
    restoresTracked: isPlannersSetup(tree, settings),
    acceptedCommit: must((isAboutScope ? row : tree.parent(row)).commit, "result"),
    branches: baseBranch({ state: { base: row.merge?.base ?? tree.state.base } }),
    timeoutSec: stepTimeoutSec(purpose === "gates" ? row : tree.root, settings),
    // After a task's next turn, a failure deserves a new try.
    asker: `${row.name} ${isAboutScope ? 0 : row.turns}`,
    signal,
    log: (text) => latestTurnLog(run, row).append("gates.log", text),
  };
}

/** Any stored failure will do. */
export const forAnyone = ({ asker: _asker, ...options }: CheckOptions): CheckOptions => options;

export interface Doubts {
  /** Whether a failure needs a second try. By default all do. */
  isDoubted?(result: CheckResult, at: number): boolean;
  /** One failure that holds is enough. */
  stopsAtFirst?: boolean;
}

/** The results of `checks`, after their failures have had a second try. */
export function runAndConfirm(
  run: EngineContext,
  commit: string,
  checks: readonly RunnableCheck[],
  given: CheckOptions,
  doubts: Doubts = {},
): Promise<CheckResult[]> {
  const isDoubted = (result: CheckResult, at: number) => !isPassed(result) && (doubts.isDoubted?.(result, at) ?? true);
  return withinScope(given.signal, async (signal) => {
    const options = { ...given, signal };
    const results = await run.checks.run(commit, checks, options);
    for (const [at, check] of checks.entries()) {
      if (!isDoubted(must(results[at], "result"), at)) continue;
      const second = (results[at] = await run.checks.confirm(commit, checks, check, options));
      if (doubts.stopsAtFirst && isDoubted(second, at)) break;
    }
    for (const [at, check] of checks.entries()) if (results[at]?.flaky) noteFlake(run, check);
    return results;
  });
}

function noteFlake(run: EngineContext, check: RunnableCheck): void {
  const clashes = run.checks.clashes(check.run);
  const how = clashes
    ? 'fails beside other checks and passes alone, so it now runs by itself. Mark it "exclusive" to have that from the start'
    : "failed once and then passed";
  observe(run, "flaky", `flaky: the check \`${check.run}\` ${how}`);
}

/** Keeps `git gc` from a commit that no branch has, while `work` checks it. `name` is one of the row's. */
export async function whileHeld<T>(
  run: EngineContext,
  held: { row: TaskState; name: string; commit: string },
  work: () => Promise<T>,
): Promise<T> {
  const ref = branchOf(run.tree.state.rootSlug, `_checks/${held.row.name}/${held.name}`);
  await run.branches.hold(ref, held.commit);
  try {
    return await work();
  } finally {
    await run.branches.hold(ref, null);
  }
}
