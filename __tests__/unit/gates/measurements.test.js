import { expect, test } from "@jest/globals";
import { readMeasurement } from "../../../scripts/checks/measurement.ts";
import { measurementsGate } from "../../../scripts/gates/measurements.ts";

const regex = (pattern, flags) => ({ parser: { kind: "regex", pattern, flags } });

function measure(spec, claims, stdout, ran = { outcome: "passed" }) {
  const measurements = Object.entries(claims).map(([name, after]) => ({ name, after }));
  const row = { spec: { measurements: [{ name: "size", command: "du", ...spec }] }, claim: { measurements } };
  const [step] = measurementsGate.steps({ row });
  return step.judge({ output: "", measured: readMeasurement(step.check.measures, stdout), ...ran });
}

test.each([
  ["100", "110", undefined, true],
  ["100", "111", undefined, false],
  ["0.01", "0.1", undefined, false],
  ["0", "0.001", undefined, false],
  ["1.5 MB", "1.6MB", undefined, true],
  ["1.5 MB", "1.5 kB", undefined, false],
  ["12%", "12", undefined, false],
  ["1,200 (was more)", "1200", 0, true],
  ["-5", "5", 1, false],
  ["all  green", "all green", 0, true],
])("a claim of %s against %s, with tolerance %s, holds: %s", async (size, measured, toleranceFraction, passed) => {
  const detail = expect.stringMatching(passed ? /^claimed / : /^value-mismatch: /);
  expect(measure({ ...regex(".+"), toleranceFraction }, { size }, measured)).toEqual({
    gate: "measurement",
    name: "size",
    passed,
    detail,
  });
});

test("both parsers read a value, and a regex that backtracks for ever is stopped", () => {
  const read = (spec, stdout) => measure(spec, { size: "?" }, stdout).detail;
  expect(read({}, "a\n\n b\n")).toMatch(/measured 2$/);
  expect(read(regex("TOTAL (\\d+ ms)", "gi"), "total 12 ms")).toMatch(/measured 12 ms$/);
  expect(read(regex("^(\\d+)$"), "  42\n")).toMatch(/measured 42$/);
  expect(read(regex("^(a+)+$"), `${"a".repeat(60)}b`)).toMatch(/^parse-failed: .*ran past its limit/);
});

test("a claim is found whatever its case, and a missing claim or a failed command fails the gate", () => {
  expect(measure({}, { SIZE: "1" }, "a").passed).toBe(true);
  expect(measure({}, { speed: "1" }, "a")).toMatchObject({
    passed: false,
    detail: expect.stringMatching(/^claim-missing/),
  });
  expect(measure({}, { size: "1" }, "a", { outcome: "failed", ending: "exited with 2" })).toMatchObject({
    passed: false,
    detail: "command-failed: du exited with 2",
  });
});
