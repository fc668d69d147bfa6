// What a check should do on a merge, by what it does on the two sides and where they forked.
import type { TestCase } from "./reports/test-report.ts";
import { failsByTest, isPassed, testIn, testsOf, type CheckResult } from "./result.ts";

interface Sides<T> {
  fork: T;
  ours: T;
  theirs: T;
}

/** As git merges a line: the side that has changed it wins. Where both have, the one that promises less does. */
function choose<T extends { outcome: string } | undefined>({ fork, ours, theirs }: Sides<T>): T {
  if (ours?.outcome === fork?.outcome) return theirs;
  if (theirs?.outcome === fork?.outcome) return ours;
  return ours?.outcome === "passed" ? theirs : ours;
}

/** A test that one side has added must pass, and one that a side has removed or broken is not the merge's doing. */
export function mergedResult(sides: Sides<CheckResult>): CheckResult {
  const { fork, ours, theirs } = sides;
  const showsTests = (result: CheckResult) => !!result.report && (isPassed(result) || failsByTest(result));
  if (!showsTests(ours) || !showsTests(theirs)) return choose(sides);
  const tests = [...new Set([...testsOf(ours), ...testsOf(theirs)])].flatMap((id): [string, TestCase][] => {
    const test = choose({ fork: testIn(fork, id), ours: testIn(ours, id), theirs: testIn(theirs, id) });
    return test ? [[id, test]] : [];
  });
  const red = [ours, theirs].find((side) => !isPassed(side));
  const report = { tests: Object.fromEntries(tests), isWhole: !!ours.report?.isWhole && !!theirs.report?.isWhole };
  return red && tests.some(([, { outcome }]) => outcome === "failed")
    ? { ...red, report }
    : { ...ours, outcome: "passed", report };
}
