// Reads a measurement's value from the output of its command.
import { runInNewContext } from "node:vm";
import type { Measurement } from "../model/schemas/plan.ts";
import { BOUNDS } from "../util/bounds.ts";
import { errorCode } from "../util/errors.ts";

export function readMeasurement({ parser }: Measurement, stdout: string): { value: string } | { error: string } {
  if (parser?.kind !== "regex") return { value: String(stdout.split("\n").filter((line) => line.trim()).length) };
  try {
    // The pattern is a planner's, and only a vm's timeout can stop one that backtracks for ever.
    const match = runInNewContext(
      // Without the m flag, `$` does not match before the newline that ends nearly all output.
      "new RegExp(pattern, flags).exec(stdout) ?? new RegExp(pattern, flags).exec(stdout.trim())",
      { pattern: parser.pattern, flags: parser.flags ?? "", stdout },
      { timeout: BOUNDS.measurementRegexMs },
    ) as RegExpExecArray | null;
    return match ? { value: match[1] ?? match[0] } : { error: `the output does not match /${parser.pattern}/` };
  } catch (error) {
    if (errorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    return { error: `/${parser.pattern}/ ran past its limit of ${BOUNDS.measurementRegexMs} ms; simplify the pattern` };
  }
}
