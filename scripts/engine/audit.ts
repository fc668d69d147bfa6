// The last review of a run. The root waits for it in the phase `verifiers`, and then closes again with its verdict.
import { render } from "../briefs/template.ts";
import type { Event } from "../model/events.ts";
import { AUDIT, ROOT } from "../model/names.ts";
import { isSettled } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { passToSoloWorker } from "../model/solo.ts";
import type { Tree } from "../model/tree.ts";
import { auditStep, currentAudit, digestOfWords } from "../proof/audit.ts";
import { must } from "../util/errors.ts";
import { fenced, keepBothEnds } from "../util/text.ts";
import type { EngineContext, RecordContext } from "./context.ts";
import { despiteLostCommits } from "./lost-commits.ts";
import { failRun } from "./outcomes.ts";

const MAX_DIFF_BYTES = 60_000;

/** Ask once a scope's final checks have passed. Returns the events to write instead of its success, or null. */
export function heldByAudit({ tree, settings, workspace }: RecordContext, planner: TaskState): Event[] | null {
  if (planner !== tree.root) return null;
  const waits: Event = { type: "verifiers_called", task: ROOT };
  const note = `the audit failed the result. ${tree.state.audit?.note}`;
  switch (auditStep(tree, settings)) {
    case "succeed":
      return null;
    case "call":
      return [waits, { type: "audit_called", digest: digestOfWords(tree) }];
    case "wait":
      return [waits];
    case "send-back": {
      const report = fenced(keepBothEnds(workspace.readHandoff(AUDIT) ?? note, 12_000), "text");
      return [
        { type: "sent_back", task: ROOT, next: { reason: "audit", detail: "" }, note, usesAttempt: true },
        ...passToSoloWorker(
          tree,
          render("solo-mend", { report, hasAnswers: !!tree.state.follow?.round?.asked.length }),
        ),
      ];
    }
    case "fail":
      return failRun("rejected", note);
  }
}

/** Stops an audit that events have overtaken, and lets the root go on once it has a verdict or something to do. */
export function auditTransitions(tree: Tree): Event[] {
  const { audit, planner } = tree.state;
  if (!audit) return [];
  const isOvertaken = audit.phase !== "ended" && !currentAudit(tree);
  const note = "the result, or what the user asks for, has changed";
  const events: Event[] = isOvertaken ? [{ type: "task_ended", task: AUDIT, ending: "cancelled", note }] : [];
  if (tree.root.phase !== "verifiers") return events;
  const hasWork = !isSettled(tree, ROOT) || (planner === "agent" && tree.scope(ROOT).news.length > 0);
  const goesOn = isOvertaken || audit.phase === "ended" || hasWork;
  return goesOn ? [...events, { type: "planner_answered", task: ROOT, closing: true }] : events;
}

/** What the run changed, as far as a prompt has room for it. */
export async function diffToAudit(run: EngineContext, audit: TaskState): Promise<{ text: string; isWhole: boolean }> {
  const read = () =>
    run.commits.patchBetween(run.tree.state.base.commit, must(audit.turn?.start, "starting commit"), MAX_DIFF_BYTES);
  const patch = await despiteLostCommits(run, null, read);
  const isWhole = Buffer.byteLength(patch) < MAX_DIFF_BYTES;
  // No mask would know half a secret.
  return { text: run.mask(isWhole ? patch : patch.slice(0, patch.lastIndexOf("\n") + 1)), isWhole };
}
