import { evidenceOf } from "../checks/result.ts";
import { distinctChecks } from "../model/checks.ts";
import type { Gate } from "./gate.ts";

/** The task's own checks must pass. */
export const checksGate: Gate = {
  name: "check",
  steps: ({ row }) =>
    // A repair changes a subplanner's result after its final checks have passed.
    distinctChecks(row.spec.checks, row.repair ? row.scope?.plan.checks : []).map((check) => ({
      check,
      judge: (result) => evidenceOf("check", result),
    })),
};
