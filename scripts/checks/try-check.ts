// One try at one check, in a clone that is ready.
import type { CheckClone } from "../clones/check-pool.ts";
import type { StepResult } from "../clones/preparer.ts";
import type { CheckSpec, Measurement } from "../model/schemas/plan.ts";
import { Capture } from "../process/capture.ts";
import { BOUNDS } from "../util/bounds.ts";
import type { Mask } from "../util/secrets.ts";
import { keepEnd, keepStart, printable } from "../util/text.ts";
import { readMeasurement } from "./measurement.ts";
import { strictPipes } from "./pipes.ts";
import type { Collector } from "./reports/collect.ts";
import type { TestReport } from "./reports/test-report.ts";
import { outcomeOf, type CheckResult } from "./result.ts";

export interface RunnableCheck extends CheckSpec {
  /** Its output gives this value. */
  measures?: Measurement;
}

export interface TryOptions {
  timeoutSec: number;
  signal: AbortSignal;
  /** Puts the secrets back in a line. */
  open(line: string): string;
  mask: Mask;
  collectorFor: (check: CheckSpec, lent: CheckClone, mask: Mask) => Promise<Collector>;
}

/** The real `collectorFor`. Its parsers are loaded only once a check runs. */
export const collectInClone: TryOptions["collectorFor"] = async (check, { clone, temporary }, mask) =>
  (await import("./reports/collect.ts")).collectorFor(check, { folder: clone.folder, temporary, mask });

export type Tried = Omit<CheckResult, "ms" | "hadCompany">;

/** Output that a relay such as `tee` still held would go uncounted. The wait ends, since a line may leave a server running. */
const MEASUREMENT_LINGER_MS = 10_000;

const tailOf = (step: StepResult, mask: Mask) => keepEnd(mask(printable(step.output)).trim(), BOUNDS.evidenceChars);

export async function tryCheck(
  lent: CheckClone,
  check: RunnableCheck,
  options: TryOptions,
): Promise<{ tried: Tried; wholeOutput: string }> {
  const { timeoutSec, signal, mask } = options;
  const { measures } = check;
  const line = options.open(check.run);
  const stdout = new Capture({ headChars: BOUNDS.measurementOutputChars, tailChars: 1 });
  // A measurement reads the output, so nothing may add to that or change how its pipes end.
  const collector = measures ? null : await options.collectorFor({ ...check, run: line }, lent, mask);
  const step = await lent.run(measures ? line : strictPipes(line), {
    timeoutSec,
    signal,
    lingerMs: measures ? MEASUREMENT_LINGER_MS : 0,
    changeEnv: (env) => collector?.changeEnv(env) ?? env,
    onStdout: (chunk) => (collector ? collector.onStdout(chunk) : stdout.add(chunk)),
    onStderr: (chunk) => collector?.onStderr(chunk),
  });
  const report = masked((await collector?.read()) ?? null, mask);
  const ended = outcomeOf(step, report);
  const output = ended.outcome === "passed" ? "" : tailOf(step, mask);
  const { leadsOut } = step;
  const tried: Tried = { run: check.run, ...ended, code: step.code, output, report, ...(leadsOut && { leadsOut }) };
  if (measures && step.passed && !stdout.isCut) {
    const read = readMeasurement(measures, stdout.text);
    tried.measured = "value" in read ? { value: keepStart(mask(read.value), 20_000) } : read;
  }
  return { tried, wholeOutput: step.output };
}

/** What a check comes to, when the `setup` before it has failed. */
export function failedInSetup(run: string, setup: string, step: StepResult, mask: Mask): Tried {
  const ending = `setup (${setup}) ${step.ending}`;
  return {
    run,
    outcome: "cannot-run",
    inSetup: true,
    code: step.code,
    ending,
    output: tailOf(step, mask),
    report: null,
  };
}

function masked(report: TestReport | null, mask: Mask): TestReport | null {
  if (!report) return null;
  const entries = Object.entries(report.tests);
  // One pass over all the ids, since a suite may have many thousands, and nearly none holds a secret.
  const ids = entries.map(([id]) => id).join("\n");
  if (mask(ids) === ids) return report;
  const tests = entries.map(([id, test]) => [mask(id), test.file ? { ...test, file: mask(test.file) } : test]);
  return { ...report, tests: Object.fromEntries(tests) as TestReport["tests"] };
}
