// The last run of the checks on the root's result, from scratch, and beside it one run without the change.
import { describeFailure, evidenceOf, isPassed, isWorse, testsOf, type CheckResult } from "../checks/result.ts";
import type { CheckOptions } from "../checks/runner.ts";
import type { Seen } from "../gates/gate.ts";
import { isTestFile, standardChange, withOldCode } from "../gates/standard.ts";
import { changesStandard } from "../gates/tests.ts";
import { distinctChecks, linesOf } from "../model/checks.ts";
import { guardingChecks, isRequired, setupOf, userChecksOf } from "../model/run-rules.ts";
import type { Observation } from "../model/schemas/proof.ts";
import type { Evidence, State, TaskState } from "../model/schemas/state.ts";
import { isInResult, type Tree } from "../model/tree.ts";
import { ABOUT_TESTS } from "../proof/rulings.ts";
import {
  bentInSteps,
  ignoresFailures,
  isClashLikely,
  remarksOn,
  strengthOf,
  type FinalCheck,
  type OldForm,
} from "../proof/strength.ts";
import { must } from "../util/errors.ts";
import { withinScope } from "../util/shared.ts";
import { oneLine } from "../util/text.ts";
import { checkOptions, forAnyone, runAndConfirm, whileHeld } from "./checking.ts";
import type { EngineContext, RecordContext } from "./context.ts";
import { editedBy, failingOldForms, type Known, type Work } from "./old-forms.ts";

export type { Work };

export const ownChecksOf = (row: TaskState) => distinctChecks(row.spec.checks, row.scope?.plan.checks);

export function landedTasks(tree: Tree, without: readonly string[] = []): TaskState[] {
  const isKept = (row: TaskState) => !tree.lineage(row).some(({ name }) => without.includes(name));
  return tree.state.tasks.filter((row) => row.type !== "verifier" && isInResult(tree, row) && isKept(row));
}

const resultOf = (tree: Tree): Work => ({
  commit: must(tree.root.commit, "result"),
  base: tree.state.base.commit,
  landed: landedTasks(tree),
});

/** Changes whenever the final checks must run again. */
export function finalSubject({ tree, settings }: RecordContext): string {
  return JSON.stringify([tree.root.commit, setupOf(tree, settings), guardingChecks(tree, settings, tree.root)]);
}

/** The baseline must be known. Evidence that has failed, and is not red on the base too, fails the result. */
export function finalChecks(
  run: EngineContext,
  given: AbortSignal,
  work: Work = resultOf(run.tree),
): Promise<{ evidence: Evidence[]; tested: NonNullable<State["tested"]> }> {
  const { tree, settings } = run;
  const { commit, base, landed } = work;
  const guards = guardingChecks(tree, settings, tree.root);
  const checks = distinctChecks(guards, ...landed.map(ownChecksOf));
  return withinScope(given, async (signal) => {
    const options = { ...checkOptions(run, tree.root, "final", signal), fresh: commit !== base };
    const asked = checkOptions(run, tree.root, "baseline", signal);
    // What fails on the base excuses the result, or proves it. Its cause may have gone, as when a database was down.
    const onBase = await run.checks.run(base, guards, commit === base ? forAnyone(asked) : { ...asked, asker: commit });
    const isFault = (result: CheckResult, at: number) => {
      const before = onBase[at];
      return !!before && !isPassed(result) && (isRequired(tree, settings, result.run) || isWorse(before, result));
    };
    // Once the run's own checks report tests, the tasks' checks could add nothing to the grade.
    const telling = onBase.some((result) => testsOf(result).length > 0) ? guards : checks;
    const between = { from: base, to: telling.length > 0 ? commit : base };
    const lines = [setupOf(tree, settings) ?? [], linesOf(telling)].flat();
    const change = await standardChange(run.commits, { ...between, lines, standard: settings.standard });
    const [results, without, oldForms, files] = await Promise.all([
      runAndConfirm(run, commit, checks, options, { isDoubted: isFault, stopsAtFirst: true }),
      withoutChange(run, { work, change, checks: telling, onBase, signal }),
      failingOldForms(run, { work, change, checks: guards, onBase, signal }),
      run.commits.changedFiles(between.from, between.to),
    ]);
    const newCode = files.flatMap(({ path, was }) => (was === null && !isTestFile(path) ? path : []));
    const evidence = results.slice(0, guards.length).map((result, at) => ({
      ...evidenceOf("final", result, isRequired(tree, settings, result.run) ? undefined : onBase[at]),
      ...(!isPassed(result) && !isFault(result, at) && { redOnBase: true }),
    }));
    const users = userChecksOf(settings);
    const finals = results.map((result, at): FinalCheck => ({
      result,
      without: without[at],
      newCode,
      isUsers: users.includes(result.run),
      isExcused: !!evidence[at]?.redOnBase,
    }));
    const failed = results.slice(guards.length).flatMap((result) => (isPassed(result) ? [] : result.run));
    const broken = results.some(isFault) ? [] : await brokenChecks(run, work, failed, options);
    const observations = [...broken, ...weakenings(landed, finals, oldForms, change.runs), ...remarksOn(finals)];
    return { evidence, tested: { commit, grade: strengthOf(finals), observations } };
  });
}

/** What the run as a whole did to the standard, beyond what its tasks' own findings say. */
function weakenings(landed: TaskState[], finals: FinalCheck[], oldForms: OldForm[], scripts: string[]): Observation[] {
  const named = landed
    .flatMap((row) => row.observations ?? [])
    .flatMap(({ kind, files }) => (ABOUT_TESTS.has(kind) ? files : []));
  const unnamed = scripts.filter((path) => !named.includes(path));
  const results = finals.map(({ result }) => result);
  const bent: Seen[] = [];
  for (const form of oldForms)
    bent.push(...bentInSteps(results, form, [...named, ...bent.flatMap((one) => one.files)]));
  return [...bent, ...finals.flatMap((one) => ignoresFailures(one, unnamed))].map((one) => {
    const isIn = (paths: string[] = []) => paths.some((path) => one.files.includes(path));
    const row = landed.find((task) => isIn(editedBy(task))) ?? landed.find(({ changes }) => isIn(changes?.paths));
    return { ...one, task: row?.name ?? null };
  });
}

/** The result's standard over the base's code. Where the standard is as it was, that is the baseline. */
async function withoutChange(
  run: EngineContext,
  { work, change, checks, onBase, signal }: Known,
): Promise<CheckResult[]> {
  const { tree, commits } = run;
  const { base: from, commit: to } = work;
  if (from === to || checks.length === 0) return [];
  const options = forAnyone(checkOptions(run, tree.root, "without-change", signal));
  const isDoubted = (result: CheckResult, at: number) => isClashLikely(result, onBase[at], change.tests);
  if (!changesStandard(change)) return runAndConfirm(run, from, checks, options, { isDoubted });
  const commit = await withOldCode(commits, { from, to, change });
  return whileHeld(run, { row: tree.root, name: "without", commit }, () =>
    runAndConfirm(run, commit, checks, { ...options, ignoresPaths: true }, { isDoubted }),
  );
}

/** A task's check that fails after the others may only mind what they left, so it is tried as it first ran. */
async function brokenChecks(
  run: EngineContext,
  { commit, landed }: Work,
  failed: readonly string[],
  options: CheckOptions,
): Promise<Observation[]> {
  const found = new Map<string, Observation | null>();
  for (const row of landed) {
    const own = ownChecksOf(row);
    const isOpen = ({ run: line }: { run: string }) => failed.includes(line) && !found.has(line);
    if (!own.some(isOpen)) continue;
    const results = await runAndConfirm(run, commit, own, options, { isDoubted: isOpen });
    for (const result of results.filter(isOpen)) {
      const detail = `its check \`${oneLine(result.run, 80)}\` passed, and fails on the result\nIt ${describeFailure(result)}`;
      const files = row.changes?.paths ?? [];
      const broken = { kind: "check-broken" as const, task: row.name, files, run: result.run, detail };
      found.set(result.run, isPassed(result) ? null : broken);
    }
  }
  return [...found.values()].filter((one) => one !== null);
}
