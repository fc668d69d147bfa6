// The one table that says what follows from each thing that is observed.
import type { Observation } from "../model/schemas/proof.ts";

export type Decision = "land" | "note" | "finding" | "send-back";

export interface Circumstances {
  /** The task's `mayChangeTests` covers every file of the observation. */
  isAllowed: boolean;
  /** A planner could have given `mayChangeTests`. */
  hasPlanner: boolean;
  /** `--proof report`. */
  onlyReports: boolean;
}

const unlessAllowed = ({ isAllowed, onlyReports }: Circumstances): Decision =>
  isAllowed || onlyReports ? "finding" : "send-back";

const POLICY: Record<Observation["kind"], Decision | ((circumstances: Circumstances) => Decision)> = {
  "needs-no-change": "land",

  unmerged: "send-back",
  "outside-paths": "send-back",
  "no-change": "send-back",
  markers: "send-back",
  submodule: "send-back",
  "case-clash": "send-back",
  secret: "send-back",
  decrypted: "send-back",
  "large-file": "send-back",
  "dependency-folder": "send-back",
  "outside-link": "send-back",
  protected: "send-back",

  "test-lost": unlessAllowed,
  "checks-weakened": unlessAllowed,
  "test-removed": (circumstances) => (circumstances.hasPlanner ? unlessAllowed(circumstances) : "finding"),

  "one-sided": "finding",
  "test-changed": "finding",
  "check-changed": "finding",
  "ci-changed": "finding",
  "secret-like": "finding",
  stub: "finding",
  "empty-test": "finding",
  "check-removed": "finding",
  "check-broken": "finding",
  "task-dropped": "finding",
  "task-withdrawn": "note",
  "no-audit": "finding",
  "audit-failed": "finding",

  suppression: "note",
  flaky: "note",
  overspend: "note",
  "planner-setup": "note",
  "checkout-changed": "note",
  "red-on-base": "note",
  "check-dropped": "note",
  "not-counted": "note",
  "hook-off": "note",
};

export function decide({ kind }: Pick<Observation, "kind">, circumstances: Circumstances): Decision {
  const rule = POLICY[kind];
  return typeof rule === "function" ? rule(circumstances) : rule;
}

/** Whatever would have sent a task back is a finding, once it has been let through. */
export const isNote = ({ kind }: Observation): boolean => POLICY[kind] === "note";
