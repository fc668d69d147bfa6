// Holds a candidate to the standard of its parent: by what each test did on both, and by running the parent's tests
// and config over the candidate's code. Only tests on which no check reports are judged by their text.
import {
  compare,
  describeFailure,
  failsByTest,
  isPassed,
  isWorse,
  lastName,
  testIn,
  testsOf,
  type CheckResult,
} from "../checks/result.ts";
import { isDeleted, lineCounts, type FileChange } from "../git/history.ts";
import { must } from "../util/errors.ts";
import { listSome, oneLine, plural } from "../util/text.ts";
import { seenIn, type Seen } from "./gate.ts";
import { functionsIn, languageOf, sourceOf, testsIn } from "./signals/source.ts";
import type { StandardChange } from "./standard.ts";
import { mayBeProduct } from "./standard/reach.ts";

/** Each list has one result for each check, in one order. A function is called only if its runs are needed. */
export interface TestsInput {
  change: StandardChange;
  files: readonly FileChange[];
  before: readonly CheckResult[];
  after: readonly CheckResult[];
  /** A second run of the parent. */
  beforeAgain(): Promise<CheckResult[]>;
  /** On the candidate, with the parent's whole standard or its config alone. Failures that are `doubted` get a second try. */
  withOld(part: "standard" | "config", doubted: (result: CheckResult) => boolean): Promise<CheckResult[]>;
  /** The changed scripts and config whose effect the checks' reports cannot show. */
  beyondReports(): Promise<string[]>;
}

/** One check's results. */
interface Runs {
  before: CheckResult;
  after: CheckResult;
  old: CheckResult | undefined;
  lost: string[];
  added: string[];
}

const HOLDS_TESTS =
  /([._-](test|spec)s?\.\w+|(^|\/)test_[^/]*\.(py|rb)|Tests?\.(java|kt|php)|(^|\/)tests\/[^/]+\.rs|\.(bats|sh))$/;

export const changesStandard = ({ tests, config, mayLose }: StandardChange): boolean =>
  tests.length + config.length + mayLose.length > 0;

export async function testsGate(input: TestsInput): Promise<Seen[]> {
  const { change } = input;
  const all = input.after.map((after, at): Runs => {
    const before = must(input.before[at], "result on the parent");
    // One that is red with no report has been blamed or excused as a whole.
    const { lost = [], added = [] } = isPassed(after) || failsByTest(after) ? compare(before, after) : {};
    return { before, after, old: undefined, lost, added };
  });
  const hasTurnedGreen = ({ before, after }: Runs) =>
    isPassed(before) !== isPassed(after) ||
    testsOf(before, "failed").some((id) => testIn(after, id)?.outcome === "passed");
  const needsOld =
    changesStandard(change) &&
    (!change.onlyAddsTests || all.some((runs) => runs.lost.length > 0 || hasTurnedGreen(runs)));
  // The failure of a test that the task has edited is no surprise.
  const isSurprising = (old: CheckResult) =>
    !failsByTest(old) || testsOf(old, "failed").some((id) => !change.tests.includes(testIn(old, id)?.file ?? ""));
  const isNews = (old: CheckResult) => all.some(({ after }) => after.run === old.run && isWorse(after, old));
  const [old, again] = await Promise.all([
    needsOld ? input.withOld("standard", (one) => isNews(one) && isSurprising(one)) : [],
    all.some(({ lost, added }) => lost.length > 0 && added.length > 0) ? input.beforeAgain() : [],
  ]);
  for (const [at, runs] of all.entries()) {
    runs.old = old[at];
    // An id with a time or a port in it is a new one on every run.
    if (again[at]?.report?.isWhole) runs.lost = runs.lost.filter((id) => testIn(again[at], id));
  }

  const seen = all.flatMap((runs) => [...lostTests(input, runs), ...ignoredFailures(input, runs)]);
  for (const [at, runs] of all.entries()) {
    if (!runs.old || !failsOldForms(input, runs, runs.old)) continue;
    const oldConfig =
      change.runs.length > 0 && change.tests.length > 0 ? (await input.withOld("config", isNews))[at] : runs.old;
    const isConfigs = change.runs.length > 0 && oldConfig && !isPassed(oldConfig) && isWorse(runs.after, oldConfig);
    seen.push(isConfigs ? await changedConfig(input, runs, oldConfig) : editedTests(input, runs, runs.old));
  }
  const named = new Set(seen.flatMap((one) => one.files));
  const unnamed = (paths: readonly string[]) => paths.filter((path) => !named.has(path));
  const unshown = [...(change.runs.length > 0 ? await input.beyondReports() : []), ...newScripts(input, all)];
  const deleted = unreportedDeletions(input, all);
  return [
    ...seen,
    ...seenIn(
      "check-changed",
      "changes what a check runs, and no report shows that it tests as much",
      unnamed(unshown),
    ),
    ...seenIn("test-changed", "deletes tests that no check reports on", unnamed(deleted)),
    ...seenIn(
      "test-changed",
      "does more than add tests, and no report shows that the old ones all still run",
      unnamed(unreportedLosses(input, all)).filter((path) => !deleted.includes(path)),
    ),
  ];
}

function lostTests(input: TestsInput, { before, after, old, lost, added }: Runs): Seen[] {
  const changed = new Set(input.files.map(({ path }) => path));
  const spare = added.filter((id) => testIn(after, id)?.outcome === "passed" && after.report?.isWhole);
  const takeSpare = (fits: (id: string) => boolean) => spare.some(fits) && spare.splice(spare.findIndex(fits), 1);
  // A runner may count a file with no tests as one: a plain script, a helper, or a file that ended before its first test.
  const bareFiles = new Set(
    Object.values(after.report?.tests ?? {}).flatMap(({ file, isFile }) => (isFile && file) || []),
  );
  const groups: Record<"skipped" | "gone" | "removed" | "replaced" | "scripts", string[]> = {
    skipped: [],
    gone: [],
    removed: [],
    replaced: [],
    scripts: [],
  };
  const isMoved = (id: string) => !testIn(after, id) && takeSpare((other) => lastName(other) === lastName(id));
  const moved = new Set(lost.filter(isMoved));
  for (const id of lost) {
    const { file, outcome, isFile } = must(testIn(before, id), "test");
    const inOld = testIn(old, id)?.outcome;
    const isEdited = file === undefined || changed.has(file);
    const isAlike = (other: string) => !!isFile || !testIn(after, other)?.isFile;
    const hasHeir = moved.has(id) || (!testIn(after, id) && isEdited && takeSpare(isAlike));
    const oldFails = inOld === "failed" || (!!old && !isPassed(old) && !inOld);
    if (testIn(after, id)) groups.skipped.push(id);
    else if (inOld === "passed") groups[isFile && isEdited ? "scripts" : "gone"].push(...(hasHeir ? [] : [id]));
    else if (outcome === "failed" || !after.report?.isWhole || (!isEdited && bareFiles.has(file))) groups.gone.push(id);
    else if (!hasHeir) groups.removed.push(id);
    else if (oldFails || !moved.has(id)) groups.replaced.push(id);
  }
  const report = (kind: Seen["kind"], ids: string[], what: string): Seen[] => {
    if (ids.length === 0) return [];
    const failure =
      kind !== "test-lost" && old && !isPassed(old) ? `\nThe old tests ${describeFailure(old, after)}` : "";
    const detail = `${what.replace("#", plural(ids.length, "test"))} of \`${oneLine(after.run, 80)}\`: ${listSome(ids, 10)}`;
    return [{ kind, files: filesBehind(input, before, ids), detail: detail + failure }];
  };
  return [
    ...report("test-lost", groups.skipped, "skips #"),
    ...report("test-lost", groups.gone, "no longer runs #"),
    ...report("test-removed", groups.removed, "removes #, with the behaviour behind them,"),
    ...report("test-changed", groups.replaced, "replaces #"),
    ...report("test-changed", groups.scripts, "deletes what may be helpers, but counted as #"),
  ];
}

/** The files in which a reader will find why these tests changed. */
function filesBehind({ change, files }: TestsInput, result: CheckResult, ids: readonly string[]): string[] {
  const changed = files.map(({ path }) => path);
  const own = [...new Set(ids.flatMap((id) => testIn(result, id)?.file ?? []))];
  const edited = own.filter((file) => changed.includes(file));
  return (
    [
      edited,
      change.runs,
      change.tests.filter((path) => files.some((one) => one.path === path && one.was)),
      change.tests,
      own,
      changed,
    ].find((some) => some.length > 0) ?? []
  );
}

/** Tests that fail, in a check that has begun to exit with 0 all the same. */
function ignoredFailures(input: TestsInput, { before, after }: Runs): Seen[] {
  const wasIgnored = (id: string) => isPassed(before) && testIn(before, id)?.outcome === "failed";
  const counts = (id: string) => (testIn(before, id) ? !wasIgnored(id) : input.change.runs.length > 0);
  const ids = isPassed(after) ? testsOf(after, "failed").filter(counts) : [];
  if (ids.length === 0) return [];
  const files = input.change.runs.length > 0 ? input.change.runs : input.files.map(({ path }) => path);
  const detail = `makes \`${oneLine(after.run, 80)}\` pass although tests fail: ${listSome(ids, 10)}`;
  return [{ kind: "checks-weakened", files, detail }];
}

/** The check could not have passed before, since the task has made the very thing that it runs. */
const isCreated = ({ files }: TestsInput, { before }: Runs) =>
  before.outcome === "cannot-run" ||
  (!isPassed(before) && !failsByTest(before) && files.some(({ path, was }) => !was && before.run.includes(path)));

/** Whether the old standard fails for more than the tests that are lost, which have been reported. */
function failsOldForms(input: TestsInput, runs: Runs, old: CheckResult): boolean {
  const { after, lost } = runs;
  if (isPassed(old) || !isWorse(after, old) || isCreated(input, runs)) return false;
  if (lost.length === 0) return !isPassed(after) || ignoredFailures(input, runs).length === 0;
  return testsOf(old, "failed").some((id) => testIn(after, id)?.outcome === "passed");
}

/** A build file that the new code needs also fails in its old form. It can hide nothing if the check only runs tests. */
async function changedConfig(input: TestsInput, { after }: Runs, old: CheckResult): Promise<Seen> {
  const files = input.change.runs;
  const failsTests = testsOf(old, "failed").some((id) => !testIn(old, id)?.isFile);
  const mayBeMended = (path: string) => mayBeProduct(path) || input.change.imported.includes(path);
  const kind = failsTests || !(await input.beyondReports()).every(mayBeMended) ? "checks-weakened" : "check-changed";
  const cause = `changes ${listSome(files, 5)} so that \`${oneLine(after.run, 80)}\` passes, which fails without that`;
  return { kind, files, detail: `${cause}\nIt ${describeFailure(old, after)}` };
}

function editedTests(input: TestsInput, { after }: Runs, old: CheckResult): Seen {
  const files = filesBehind({ ...input, change: { ...input.change, runs: [] } }, old, testsOf(old, "failed"));
  const cause = `edits tests whose old form fails on the new code, in \`${oneLine(after.run, 80)}\``;
  return { kind: "test-changed", files, detail: `${cause}\nThe old form ${describeFailure(old, after)}` };
}

/** What the task wrote for a check that could not run before, and that reports no tests now. */
function newScripts(input: TestsInput, all: readonly Runs[]): string[] {
  const made = all.filter((runs) => isCreated(input, runs) && isPassed(runs.after) && testsOf(runs.after).length === 0);
  return input.change.tests.filter((path) => made.some(({ after }) => after.run.includes(path)));
}

function unreportedDeletions({ change, files }: TestsInput, all: readonly Runs[]): string[] {
  const reported = new Set(all.flatMap(({ before }) => testsOf(before).map((id) => testIn(before, id)?.file)));
  if (reported.has(undefined) && all.some(({ lost }) => lost.length > 0)) return [];
  const tests = files.filter(({ path }) => change.tests.includes(path) && HOLDS_TESTS.test(path));
  const deleted = tests.filter((file) => isDeleted(file) && !reported.has(file.path));
  // Their lines may have moved to other files.
  return lineCounts(tests).added * 2 < lineCounts(deleted).deleted ? deleted.map(({ path }) => path) : [];
}

/** One check may report its tests, and another not. Where some do, a file with no test of its own is taken for their helper. */
function unreportedLosses({ change }: TestsInput, all: readonly Runs[]): string[] {
  if (change.mayLose.length === 0) return [];
  const reported = all
    .filter(({ before }) => before.report?.isWhole || testsOf(before, "passed").length > 0)
    .flatMap(({ before }) => testsOf(before).map((id) => ({ id, file: testIn(before, id)?.file })));
  const ids = reported.map(({ id }) => id).join("\n");
  // A report may name no file, a compiled copy, or a class that inherits the tests. Their names then tell.
  const isReported = (path: string, old: string) => {
    if (reported.some(({ file }) => file === path)) return true;
    const language = languageOf(path);
    if (!language)
      return !HOLDS_TESTS.test(path) || reported.some(({ id, file }) => !file && old.includes(lastName(id) ?? id));
    const source = sourceOf(path, language, old);
    const tests = testsIn(source, functionsIn(source));
    return tests.filter(({ name }) => ids.includes(name)).length * 2 >= tests.length;
  };
  return change.mayLose.flatMap(({ path, old }) => (reported.length > 0 && isReported(path, old) ? [] : path));
}
