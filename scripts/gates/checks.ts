import type { Gate } from "./gate.ts";

/** The task's own checks must exit 0. */
export const checksGate: Gate = {
  name: "check",
  steps({ row }) {
    // A repair changes a subplanner's result after its final checks have passed.
    const lines = new Set([...(row.spec.checks ?? []), ...((row.repair && row.scope?.plan.checks) || [])]);
    return [...lines].map((line) => (check) => check("check", line));
  },
};
