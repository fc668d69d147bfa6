// What a check's tests did, whichever runner ran them.

export type TestOutcome = "passed" | "failed" | "skipped";

export interface TestCase {
  outcome: TestOutcome;
  /** From the top of the repository, where the runner tells. */
  file?: string;
  /** It stands for a file or a package that could not be loaded, and is no test. */
  isFile?: true;
  /** Why it failed, in a few lines. */
  message?: string;
}

export interface TestReport {
  /** By id, which is the same in every clone and reads as the test's name. */
  tests: Record<string, TestCase>;
  /** False if a runner began and left no report, or a damaged one. Tests may then have failed unseen. */
  isWhole: boolean;
}
