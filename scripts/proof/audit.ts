// The rules of the audit: whether a result needs one, what its verdict belongs to, and what follows from it.
import { createHash } from "node:crypto";
import { usersWords } from "../model/run-rules.ts";
import type { Observation } from "../model/schemas/proof.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { oneLine } from "../util/text.ts";

/** How often a failed audit goes to the root planner, or the solo worker, before it fails the run. */
const MAX_ROUNDS = 2;

function needsAudit(tree: Tree, settings: Pick<Settings, "audit"> | null): boolean {
  const hasChanged = tree.children(tree.root.name).some(({ landed, merge }) => landed && !merge);
  return hasChanged && (settings?.audit ?? tree.state.planner === "agent");
}

/** With the result's commit, this is what a verdict belongs to: the user's words, and the answers to reviewers. */
export const digestOfWords = (tree: Tree): string =>
  createHash("sha256")
    .update(JSON.stringify({ ...usersWords(tree), answers: tree.state.follow?.answers }))
    .digest("hex");

/** The audit, if it is about the result and the user's words as they are now. */
export function currentAudit(tree: Tree): TaskState | undefined {
  const { audit, result } = tree.state;
  return audit?.judged?.commit === result.commit && audit.judged.digest === digestOfWords(tree) ? audit : undefined;
}

export type AuditStep = "succeed" | "call" | "wait" | "send-back" | "fail";

/** What to do with a result whose final checks have passed. Only a failed verdict stands in its way. */
export function auditStep(tree: Tree, settings: Pick<Settings, "audit">): AuditStep {
  if (!needsAudit(tree, settings)) return "succeed";
  const audit = currentAudit(tree);
  if (!audit) return "call";
  if (audit.phase !== "ended") return "wait";
  if (audit.outcome !== "rejected") return "succeed";
  // Nothing else uses an attempt of the root's.
  const { planner, solo } = tree.state;
  return (planner === "agent" || solo) && tree.root.attempts < MAX_ROUNDS ? "send-back" : "fail";
}

/** It follows from the state, so a later verdict clears it. */
export function auditFindings(tree: Tree): Observation[] {
  const audit = currentAudit(tree);
  if (audit?.phase !== "ended" || audit.outcome === "accepted") return [];
  if (audit.outcome === "rejected")
    return [
      {
        kind: "audit-failed",
        task: null,
        files: [],
        detail: `The audit failed the result: ${oneLine(audit.note ?? "", 400)}`,
      },
    ];
  const earlier = tree.root.attempts > 0 ? " An earlier result had failed its audit." : "";
  const detail = `The audit gave no verdict, so nobody held the result to the goal: ${oneLine(audit.note ?? "", 400)}`;
  return [{ kind: "no-audit", task: null, files: [], detail: detail.replace(/\.?$/, ".") + earlier }];
}
