import { describeFailure, isPassed, type CheckResult } from "../checks/result.ts";
import type { Measurement } from "../model/schemas/plan.ts";
import type { Claim, Evidence } from "../model/schemas/state.ts";
import { oneLine } from "../util/text.ts";
import type { Gate } from "./gate.ts";

const DEFAULT_TOLERANCE = 0.1;

/** Each number that the handoff claims must be what the plan's command measures. */
export const measurementsGate: Gate = {
  name: "measurement",
  steps: ({ row }) =>
    (row.spec.measurements ?? []).map((spec) => ({
      check: { run: spec.command, measures: spec },
      judge: (result) => judge(spec, row.claim, result),
    })),
};

function judge(spec: Measurement, claim: Claim | null, result: CheckResult): Evidence {
  const verdict = (passed: boolean, detail: string): Evidence => ({
    gate: "measurement",
    name: spec.name,
    passed,
    detail,
  });
  const claimed = claimedValue(spec, claim?.measurements ?? []);
  if (claimed === undefined) {
    return verdict(false, `claim-missing: under "## Measurements", add the line "${spec.name}: <before> -> <after>"`);
  }
  if (!isPassed(result)) return verdict(false, `command-failed: ${spec.command} ${describeFailure(result)}`);
  const { measured } = result;
  if (!measured) return verdict(false, "command-failed: its output is over the limit of 16 MB");
  if ("error" in measured) return verdict(false, `parse-failed: ${measured.error}`);
  const fault = disagreement(spec, claimed, measured.value);
  return verdict(
    !fault,
    fault ? `value-mismatch: ${fault}` : `claimed ${oneLine(claimed)}, measured ${oneLine(measured.value)}`,
  );
}

const squeeze = (text: string) => text.replace(/\s+/g, " ").trim();

function claimedValue(spec: Measurement, claims: Claim["measurements"]): string | undefined {
  // The claim was read without its Markdown, so a name that looks like Markdown must lose it too.
  const key = (name: string) => squeeze(name.replace(/[`*_]/g, "")).toLowerCase();
  return (
    claims.findLast(({ name }) => name === spec.name) ?? claims.findLast(({ name }) => key(name) === key(spec.name))
  )?.after;
}

function quantity(text: string): { amount: number; unit: string } | null {
  const match = /^([+-]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|[+-]?\.\d+) ?([\p{L}%]*)$/u.exec(text);
  return match ? { amount: Number(match[1]?.replaceAll(",", "")), unit: match[2] ?? "" } : null;
}

/** Why the measured value does not bear out the claim, or null if it does. */
function disagreement(spec: Measurement, claimed: string, measured: string): string | null {
  const [claim, fact] = [squeeze(claimed), squeeze(oneLine(measured, 1000))];
  const withoutRemark = claim.replace(/ (\(.*\)|[-–—] .*)$|\.$/, "");
  if (claim === fact || withoutRemark === fact) return null;
  const both = `claimed ${oneLine(claim)}, measured ${oneLine(fact)}`;
  const [said, found] = [quantity(withoutRemark), quantity(fact)];
  if (!said || !found) return both;
  if (said.unit !== found.unit) return `${both}; the units differ`;
  const tolerance = spec.toleranceFraction ?? DEFAULT_TOLERANCE;
  // The slack keeps a value exactly on the edge from failing by rounding.
  const allowed = tolerance * Math.abs(said.amount) * (1 + 1e-9);
  return Math.abs(found.amount - said.amount) <= allowed
    ? null
    : `${both}; the tolerance is ${+(tolerance * 100).toFixed(4)}%`;
}
