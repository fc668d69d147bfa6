// What one check did on one tree, and how two such results compare.
import type { Evidence } from "../model/schemas/state.ts";
import { BOUNDS } from "../util/bounds.ts";
import { keepEnd, oneLine, plural } from "../util/text.ts";
import type { TestCase, TestReport } from "./reports/test-report.ts";

export interface CheckResult {
  /** The check's line, as the record holds it. */
  run: string;
  outcome: "passed" | "failed" | "cannot-run" | "timed-out";
  /** It never began, since `setup` failed. The rest is then about `setup`. */
  inSetup?: true;
  code: number | null;
  /** Such as "exited with 1". */
  ending: string;
  /** The end of it, if the check did not pass. */
  output: string;
  report: TestReport | null;
  /** For a measurement. */
  measured?: { value: string } | { error: string };
  ms: number;
  /** Another check ran during its first try. */
  hadCompany: boolean;
  /** It failed, and has had its second try. */
  isConfirmed?: true;
  /** The second try went better than the first. */
  flaky?: true;
  /** Why it does not count: it tests files outside its clone. */
  leadsOut?: string;
}

const MAX_NAMED_TESTS = 20;

/** A task runner that lacks the target exits as a failing check does. */
const NO_SUCH_TARGET = [
  /^npm (error|ERR!) (Missing script:|enoent Could not read package\.json)|^Error: no test specified$/m,
  /^\s*ERR_PNPM_NO_SCRIPT|^error:? (Command|Script) (".*" )?not found|^Usage Error: Couldn't find a script/m,
  /^make: \*\*\* No (rule to make target [^,\n]*Stop|targets specified)|^error: Justfile does not contain recipe/m,
];

export const isPassed = ({ outcome }: CheckResult): boolean => outcome === "passed";

export function testsOf(result: CheckResult | undefined, outcome?: TestCase["outcome"]): string[] {
  const tests = Object.entries(result?.report?.tests ?? {});
  return tests.flatMap(([id, test]) => (!outcome || test.outcome === outcome ? id : []));
}

export const testIn = (result: CheckResult | undefined, id: string): TestCase | undefined =>
  result?.report && Object.hasOwn(result.report.tests, id) ? result.report.tests[id] : undefined;

/** A test's own name, without its file, module or suites. */
export const lastName = (id: string): string | undefined => id.split(/ > |::/).at(-1);

/** Its report shows which tests fail, so that it can gate by test although it is red. */
export const failsByTest = (result: CheckResult): boolean =>
  result.outcome === "failed" && testsOf(result, "failed").length > 0;

export function outcomeOf(
  step: { code: number | null; ending: string; output: string },
  report: TestReport | null,
): Pick<CheckResult, "outcome" | "ending"> {
  const { code, ending, output } = step;
  const tests = Object.values(report?.tests ?? {});
  if (code === null) return { outcome: "timed-out", ending };
  if (code === 0 && tests.length > 0 && tests.every(({ outcome }) => outcome === "skipped"))
    return { outcome: "failed", ending: `skipped all of its ${plural(tests.length, "test")}` };
  if (code === 0) return { outcome: "passed", ending };
  const isMissing =
    tests.length === 0 && (code === 126 || code === 127 || NO_SUCH_TARGET.some((sign) => sign.test(output)));
  return { outcome: isMissing ? "cannot-run" : "failed", ending };
}

/** One result for two tries. A test that passed in either has passed. */
export function afterSecondTry(first: CheckResult, second: CheckResult): CheckResult {
  const mark = isPassed(second) ? { flaky: true as const } : { isConfirmed: true as const };
  return { ...afterEarlierFailure(first, second), hadCompany: first.hadCompany, ...mark };
}

/** The better of two results on the same files, in which each test that passed in the other has passed too. */
export function afterEarlierFailure(earlier: CheckResult, later: CheckResult): CheckResult {
  if (isPassed(later) || !failsByTest(earlier)) return later;
  const isNoWorse = failsByTest(later) && testsOf(later, "passed").length >= testsOf(earlier, "passed").length;
  const [better, other] = isNoWorse ? [later, earlier] : [earlier, later];
  const tests = { ...better.report?.tests };
  const wavering = testsOf(other, "passed").filter((id) => testIn(better, id)?.outcome === "failed");
  for (const id of wavering) tests[id] = { ...tests[id], outcome: "passed" };
  // A check that fails each time, though never in the same test, is still failing.
  const report = Object.values(tests).some(({ outcome }) => outcome === "failed") && { ...better.report, tests };
  return {
    ...better,
    ...(later.isConfirmed && { isConfirmed: true }),
    ...(report && { report: { isWhole: true, ...report } }),
  };
}

export interface Comparison {
  /** They passed, and now fail. */
  regressed: string[];
  /** They ran, and are now skipped or gone. */
  lost: string[];
  /** They run now, and did not before. */
  added: string[];
}

export function compare(before: CheckResult, after: CheckResult): Comparison {
  const ran = (result: CheckResult, id: string) => (testIn(result, id)?.outcome ?? "skipped") !== "skipped";
  const files = new Set(testsOf(after).flatMap((id) => (ran(after, id) ? [testIn(after, id)?.file] : [])));
  // A file that could not be loaded gives way to its tests.
  const hasLoaded = (test: TestCase | undefined) => test?.isFile && (!test.file || files.has(test.file));
  // A helper that a runner counts as a test has none to skip.
  const isHelper = (id: string) =>
    testIn(before, id)?.isFile && testIn(before, id)?.outcome === "passed" && !!testIn(after, id);
  return {
    regressed: testsOf(before, "passed").filter((id) => testIn(after, id)?.outcome === "failed"),
    lost: testsOf(before).filter(
      (id) => ran(before, id) && !ran(after, id) && !hasLoaded(testIn(before, id)) && !isHelper(id),
    ),
    added: testsOf(after).filter((id) => ran(after, id) && !ran(before, id)),
  };
}

/** Whether `after`, which has not passed, is redder than `before`. */
export function isWorse(before: CheckResult, after: CheckResult): boolean {
  if (isPassed(before)) return true;
  if (after.inSetup) return !before.inSetup;
  if (!failsByTest(before)) return false;
  if (!failsByTest(after)) return true;
  const { regressed, added } = compare(before, after);
  // Tests that come to light as their file begins to load are no worse than that file was.
  const isUncovering = testsOf(before, "failed").some((id) => testIn(before, id)?.isFile && !testIn(after, id));
  return regressed.length > 0 || (!isUncovering && added.some((id) => testIn(after, id)?.outcome === "failed"));
}

/** How it ended, the failing tests by name, and its last output. Tests that failed in `before` too are left out. */
export function describeFailure(result: CheckResult, before?: CheckResult): string {
  const failing = testsOf(result, "failed").filter((id) => testIn(before, id)?.outcome !== "failed");
  const named = failing.slice(0, MAX_NAMED_TESTS).map((id) => {
    const message = testIn(result, id)?.message;
    return `- ${oneLine(id, 300)}${message ? `: ${oneLine(message, 300)}` : ""}\n`;
  });
  const more = failing.length > named.length ? `- and ${failing.length - named.length} more\n` : "";
  const tests = named.length > 0 ? `Failing tests:\n${named.join("")}${more}\n` : "";
  return `${result.ending}\n${tests}${keepEnd(result.output, BOUNDS.evidenceChars)}`.trim();
}

export function evidenceOf(gate: Evidence["gate"], result: CheckResult, before?: CheckResult): Evidence {
  const passed = isPassed(result);
  const detail = passed ? "" : describeFailure(result, before);
  return { gate, name: result.run, passed, detail, ...(result.flaky && { flaky: true }) };
}
