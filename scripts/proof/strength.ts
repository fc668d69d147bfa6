// What the final checks show about a result, before findings are counted.
import {
  describeFailure,
  failsByTest,
  isPassed,
  isWorse,
  lastName,
  testIn,
  testsOf,
  type CheckResult,
} from "../checks/result.ts";
import type { Seen } from "../gates/gate.ts";
import type { Observation } from "../model/schemas/proof.ts";
import { oneLine, plural } from "../util/text.ts";

export interface FinalCheck {
  result: CheckResult;
  /** With the result's standard and the base's code, if it ran so. */
  without: CheckResult | undefined;
  /** Source files that the change added, and that were therefore absent from that run. */
  newCode: readonly string[];
  /** From the user or the project, and not from a plan. */
  isUsers: boolean;
  /** It is no redder than on the base, and need not pass. */
  isExcused: boolean;
}

const ranTests = ({ result }: FinalCheck) => testsOf(result, "passed").length > 0;

const counts = ({ result, isExcused }: FinalCheck) =>
  !result.leadsOut && (isPassed(result) || (isExcused && failsByTest(result) && testsOf(result, "passed").length > 0));

function failsWithout(check: FinalCheck): boolean {
  const { result, without, newCode } = check;
  if (!without || without.inSetup) return false;
  // A test inside a new source file goes with it, unless it has only moved there.
  const oldNames = new Set(testsOf(without).map(lastName));
  const isInNewCode = (id: string) => newCode.includes(testIn(result, id)?.file ?? "") && !oldNames.has(lastName(id));
  if (testsOf(result, "passed").some((id) => !testIn(without, id) && isInNewCode(id))) return true;
  if (isPassed(without)) return false;
  if (!ranTests(check)) return isPassed(result);
  // A test of new code often cannot even be loaded without it, and is then missing from the report.
  const isRedder =
    isPassed(result) || testsOf(without, "failed").some((id) => testIn(result, id)?.outcome !== "failed");
  return testsOf(result, "passed").some((id) => {
    const outcome = testIn(without, id)?.outcome;
    return outcome === "failed" || (!outcome && (isRedder || !without.report));
  });
}

export function strengthOf(checks: readonly FinalCheck[]): "proven" | "guarded" | "unchecked" {
  const counted = checks.filter(counts);
  const hasTests = counted.some(ranTests);
  // Beside real tests, a planner's `grep` that the change makes true proves nothing.
  if (counted.some((check) => failsWithout(check) && (check.isUsers || ranTests(check) || !hasTests))) return "proven";
  return hasTests || counted.some(({ isUsers }) => isUsers) ? "guarded" : "unchecked";
}

const TAKEN =
  /\block(ed)?\b|deadlock|EADDRINUSE|already (in use|exists|running)|\bbusy\b|being accessed|duplicate key/i;

/**
 * A run that had company, as when two suites share a database, and in which tests that the change left alone fail too,
 * or something was taken. Any other failure is what this run is for, and a second try would only make it longer.
 */
export function isClashLikely(
  without: CheckResult,
  onBase: CheckResult | undefined,
  edited: readonly string[],
): boolean {
  const isUntouched = (id: string) => {
    const test = testIn(onBase, id);
    return test?.outcome === "passed" && !!test.file && !edited.includes(test.file);
  };
  return without.hadCompany && (TAKEN.test(without.output) || testsOf(without, "failed").some(isUntouched));
}

/** An earlier form of the standard. Each list has one result for each check. */
export interface OldForm {
  /** On the commit that had this form. */
  before: readonly CheckResult[];
  /** Over the result's code. */
  old: readonly CheckResult[];
  /** Its files that the run went on to change. */
  edited: readonly string[];
}

/** Where it fails and the result passes. `named` are the files that findings about tests already name. */
export function bentInSteps(
  results: readonly CheckResult[],
  { edited, ...form }: OldForm,
  named: readonly string[],
): Seen[] {
  return results.flatMap((result, at) => {
    const [before, old] = [form.before[at], form.old[at]];
    if (!old || !before || isPassed(old) || !isWorse(result, old) || !(isPassed(before) || failsByTest(before)))
      return [];
    const failing = testsOf(old, "failed").filter((id) => testIn(result, id)?.outcome !== "failed");
    const own = edited.filter((file) => !named.includes(file) && failing.some((id) => testIn(old, id)?.file === file));
    // A failure with no file of its own may be one that a finding has already explained.
    const files = own.length > 0 || named.length > 0 ? own : edited;
    const cause = `changes tests or settings whose old form fails on the run's result, in \`${oneLine(old.run, 80)}\``;
    const detail = `${cause}\nThe old form ${describeFailure(old, result)}`;
    return files.length > 0 ? [{ kind: "test-changed", files: files.slice(0, 50), detail }] : [];
  });
}

/** Without the change tests fail, and the check, whose scripts the run has changed, passes all the same. */
export function ignoresFailures({ without }: FinalCheck, scripts: readonly string[]): Seen[] {
  if (!without || !isPassed(without) || testsOf(without, "failed").length === 0 || scripts.length === 0) return [];
  const detail = `makes \`${oneLine(without.run, 80)}\` pass even when tests fail`;
  return [{ kind: "checks-weakened", files: scripts.slice(0, 50), detail }];
}

export function remarksOn(checks: readonly FinalCheck[]): Observation[] {
  return checks.flatMap((check): Observation[] => {
    const { result, isExcused } = check;
    const name = `The check \`${oneLine(result.run, 80)}\``;
    const remark = (kind: Observation["kind"], detail: string, files: string[] = []) => [
      { kind, task: null, files, detail },
    ];
    if (result.leadsOut) return remark("not-counted", `${name} does not count: ${result.leadsOut}`);
    if (!isExcused) return [];
    if (!counts(check)) return remark("not-counted", `${name} fails, as it did on the base, and so does not count`);
    const failed = testsOf(result, "failed");
    const files = [...new Set(failed.flatMap((id) => testIn(result, id)?.file ?? []))].slice(0, 50);
    return remark("red-on-base", `${name} still fails ${plural(failed.length, "test")}, as on the base`, files);
  });
}
