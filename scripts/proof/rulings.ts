// Applies the policy to what the gates saw in one task's commit.
import type { Seen } from "../gates/gate.ts";
import { pathMatcher } from "../model/path-rules.ts";
import type { Observation } from "../model/schemas/proof.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { decide } from "./policy.ts";

export interface Rulings {
  /** One piece for each gate. It has failed if anything that the gate saw sends the task back. */
  evidence: Evidence[];
  /** The findings and notes with which the task would land. */
  observations: Observation[];
}

export const ABOUT_TESTS = new Set(["test-lost", "test-removed", "test-changed", "checks-weakened", "check-changed"]);

const isAlike = (a: Seen["kind"], b: Seen["kind"]) => a === b || (ABOUT_TESTS.has(a) && ABOUT_TESTS.has(b));

export function ruleOn(
  { tree, settings }: { tree: Tree; settings: Settings },
  row: TaskState,
  seenByGate: ReadonlyMap<Evidence["gate"], readonly Seen[]>,
): Rulings {
  const drafts = row.changes?.drafts.map((name) => tree.row(name)) ?? [];
  const isCovered = pathMatcher([...tree.lineage(row), ...drafts].flatMap(({ spec }) => spec.mayChangeTests ?? []));
  // A subplanner's result holds what its tasks have already answered for.
  const below = tree.descendants(row.name).flatMap((one) => (one.landed && one.observations) || []);
  const isAnswered = ({ kind, files }: Seen) =>
    files.length > 0 && files.every((file) => below.some((one) => isAlike(one.kind, kind) && one.files.includes(file)));
  const rulings: Rulings = { evidence: [], observations: [] };
  for (const [gate, seen] of seenByGate) {
    const decided = seen
      .filter((one) => !isAnswered(one))
      .map((one) => ({
        ...one,
        decision: decide(one, {
          isAllowed: one.files.length > 0 && one.files.every(isCovered),
          hasPlanner: tree.state.planner === "agent" || tree.parent(row) !== tree.root,
          onlyReports: settings.proof === "report",
        }),
      }));
    const passed = decided.every(({ decision }) => decision !== "send-back");
    const shown = decided.filter(({ decision }) => decision === (passed ? "land" : "send-back"));
    rulings.evidence.push({ gate, name: gate, passed, detail: shown.map(({ detail }) => detail).join("\n") });
    for (const { decision, kind, files, detail } of decided)
      if (decision === "note" || decision === "finding")
        rulings.observations.push({ kind, task: row.name, files: files.slice(0, 50), detail });
  }
  return rulings;
}
