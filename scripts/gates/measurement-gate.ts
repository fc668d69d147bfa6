import { BOUNDS } from "../model/bounds.ts";
import { claimedValue, disagreement, readMeasurement } from "../model/measurement.ts";
import type { Measurement } from "../model/schemas/plan.ts";
import type { Claim, Evidence } from "../model/schemas/state.ts";
import { oneLine } from "../model/text.ts";
import { Capture } from "../process/capture.ts";
import type { Check } from "./checker.ts";

export async function measurementGate(
  spec: Measurement,
  claims: Claim["measurements"],
  check: Check,
): Promise<Evidence> {
  const verdict = (passed: boolean, detail: string): Evidence => ({
    gate: "measurement",
    name: spec.name,
    passed,
    detail,
  });
  const claimed = claimedValue(spec, claims);
  if (claimed === undefined) {
    return verdict(false, `claim-missing: under "## Measurements", add the line "${spec.name}: <before> -> <after>"`);
  }
  const stdout = new Capture({ headChars: BOUNDS.measurementOutputChars, tailChars: 1 });
  const ran = await check("measurement", spec.command, (chunk) => stdout.add(chunk));
  if (!ran.passed) return verdict(false, `command-failed: ${spec.command} ${ran.detail}`);
  if (stdout.isCut) return verdict(false, "command-failed: its output is over the limit of 16 MB");
  const measured = readMeasurement(spec, stdout.text);
  if ("error" in measured) return verdict(false, `parse-failed: ${measured.error}`);
  const fault = disagreement(spec, claimed, measured.value);
  return verdict(
    !fault,
    fault ? `value-mismatch: ${fault}` : `claimed ${oneLine(claimed)}, measured ${oneLine(measured.value)}`,
  );
}
