// Moves that follow from the state alone, with nothing to run or wait for.
import type { Event } from "../model/events.ts";
import { ROOT } from "../model/names.ts";
import { hasNothingToHear } from "../model/own-tasks.ts";
import { failedVerdicts, isSettled, lacksVerifier, verdictOn, whyNotAccepted, willLand } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { isSteered } from "../model/steering.ts";
import type { Tree } from "../model/tree.ts";
import { fenced, keepBothEnds, oneLine } from "../util/text.ts";
import { auditTransitions } from "./audit.ts";
import type { RecordContext } from "./context.ts";
import { mergeTransitions } from "./merging.ts";
import { accept, sendBack } from "./outcomes.ts";

export function applyTransitions(run: RecordContext): void {
  const { tree, record } = run;
  const { state } = tree;
  const { plan } = tree.scope(ROOT);
  // A person who steers during the review gets a new plan to review.
  const isPlanned = plan.tasks.length > 0 && tree.root.phase === "waiting" && !isSteered(tree.root);
  if (state.review && !state.stop && isPlanned) {
    record.write({ type: "run_stopping", stop: { reason: "review", message: "The plan waits for your review." } });
  }
  record.write(...mergeTransitions(tree));
  // Verdicts first, since they can settle a scope.
  for (const row of state.tasks) if (row.phase === "verifiers") record.write(...afterVerifiers(run, row));
  record.write(...auditTransitions(tree));
  // Its last checks may take minutes.
  for (const row of tree.rows)
    if (row.phase === "closing" && isSteered(row))
      record.write({ type: "planner_answered", task: row.name, closing: false });
  for (const row of tree.rows) if (row.phase === "waiting" && !state.stop) record.write(...wake(run, row));
}

function afterVerifiers({ tree, workspace }: RecordContext, row: TaskState): Event[] {
  const verdict = verdictOn(tree, row);
  if (verdict === "open") return lacksVerifier(tree, row) ? askForVerifier(tree, row) : [];
  if (verdict === "passed")
    return willLand(row) ? [{ type: "landing_queued", task: row.name }] : accept(tree, row, false);
  const against = failedVerdicts(tree, row);
  const findings = against.map(({ verifier, findings }) => {
    const isLatest = tree.row(verifier).verification === "verifier-failed";
    const text = (isLatest && workspace.readHandoff(verifier)) || findings;
    return `From ${verifier}:\n${fenced(keepBothEnds(text, 12_000), "text")}`;
  });
  const note = oneLine(
    against.map(({ verifier, findings }) => `${verifier} said verifier-failed. ${findings}`).join(" "),
    300,
  );
  return sendBack(row, { reason: "verifier", detail: findings.join("\n\n"), note });
}

/** Once for each commit. Without it, the planner would hear only when nothing else can move. */
function askForVerifier(tree: Tree, row: TaskState): Event[] {
  const subject = `${row.name} at ${row.commit?.slice(0, 10)} `;
  if (tree.state.attention.some(({ message }) => message.startsWith(subject))) return [];
  const text = subject + whyNotAccepted(tree, row);
  return [
    { type: "attention", message: text, about: { kind: "verdict", id: row.name } },
    {
      type: "news_added",
      task: tree.parent(row).name,
      news: { kind: "notice", subject: row.name, text, urgent: true },
    },
  ];
}

function wake({ tree }: RecordContext, planner: TaskState): Event[] {
  const settled = () => isSettled(tree, planner.name);
  if (planner.parent === null && (tree.state.planner === "caller" || hasNothingToHear(tree))) {
    return settled() ? [{ type: "planner_answered", task: ROOT, closing: true }] : [];
  }
  const isUrgent = tree.scope(planner.name).news.some(({ urgent }) => urgent);
  return isUrgent || settled() ? [{ type: "planner_woken", task: planner.name }] : [];
}
