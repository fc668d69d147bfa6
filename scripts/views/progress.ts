import type { Recorded } from "../model/events.ts";
import { AUDIT, ROOT } from "../model/names.ts";
import { setupOf } from "../model/run-rules.ts";
import { agentTypeFor } from "../model/schedule.ts";
import type { Agent } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { listSome, oneLine, plural } from "../util/text.ts";
import { openAttention } from "./attention.ts";
import { actionLines, type NextStep } from "./next-step.ts";
import { nextStepOf, type Run } from "./run-facts.ts";
import { baselineWords } from "./steps.ts";
import { diffstat } from "./tables.ts";
import { verdictWords } from "./words.ts";

export const turnKindOf = (type: Agent["type"]) =>
  type === "worker" ? "working" : type === "verifier" ? "verifying" : "planning";

/** One line for an event that a person would want to see go by, or null. The commands follow if it now needs them. */
export function progressLine(run: Run, event: Recorded, cwd: string): string | null {
  const text = describeEvent(run.tree, event);
  const line = text && `[${new Date(event.at).toTimeString().slice(0, 8)}] ${text}`;
  if (event.type !== "attention" || !["cord", "stuck"].includes(event.about?.kind ?? "")) return line;
  const isOpen = openAttention(run.tree).some(({ at, message }) => at === event.at && message === event.message);
  const next = isOpen && needsWhileRunning(run, cwd);
  return next ? [line, ...actionLines(next)].join("\n") : line;
}

/** What a run that goes on needs from a person. One that stops says so in its summary. */
export function needsWhileRunning(run: Run, cwd: string): NextStep | null {
  const next = nextStepOf(run, cwd);
  return !run.tree.state.stop && (next.kind === "andon" || next.kind === "stuck") ? next : null;
}

export function describeEvent(tree: Tree, event: Recorded): string | null {
  const text = describe(tree, event);
  if (!text) return null;
  // Those are the engine's doing, and not the planner's.
  const isOfRun =
    !("task" in event) || event.type === "own_task_added" || (event.type === "scope_closed" && event.task === ROOT);
  return oneLine(isOfRun ? text : `${event.task === ROOT ? "planner" : event.task}: ${text}`, 500);
}

function describe(tree: Tree, event: Recorded): string | null {
  switch (event.type) {
    case "turn_started":
      // With no `setup`, its agent follows within a moment.
      return tree.state.settings && setupOf(tree, tree.state.settings) ? "preparing its clone" : null;
    case "agent_started":
      return turnKindOf(agentTypeFor(tree.row(event.task)));
    case "plan_changed": {
      const words = {
        add: "adds",
        update: "changes",
        redirect: "redirects",
        restart: "retries",
        remove: "removes",
      } as const;
      const parts = Object.entries(words).flatMap(([effect, word]) => {
        const names = event.edits.filter((edit) => edit.effect === effect).map(({ name }) => name);
        return names.length > 0 ? `${word} ${listSome(names, 8)}` : [];
      });
      const who = event.by === "person" ? `${event.spawnedBy ?? "a person's edit"} ` : "";
      return parts.length > 0 ? who + parts.join("; ") : null;
    }
    case "news_added":
      return event.news.kind === "steer" ? `${event.news.subject} says: ${event.news.text}` : null;
    case "steers_answered":
      return event.answer ? `answers: ${event.answer}` : null;
    case "task_redirected":
      return "is redirected, and keeps its files";
    case "turn_requeued":
      return `${event.notBefore ? "will try again" : "turn put back"} (${event.note})`;
    case "reminded":
      return "gave no handoff; reminded";
    case "sent_back":
      return `sent back: ${event.note}`;
    case "verdict_given":
      return `its verdict on ${event.target}: ${verdictWords(event.verdict)}`;
    case "conflict_found":
      return `conflicts with the result in ${listSome(event.paths, 5)}`;
    case "repair_started":
      return "sent to merge the result in";
    case "task_accepted": {
      if (event.task === AUDIT) return "passed the result";
      const stat = diffstat(tree.row(event.task));
      return event.task === ROOT ? null : `accepted${event.landed ? " and landed" : ""}${stat && ` (${stat})`}`;
    }
    case "task_ended":
      // The other endings come with an attention entry, which says more.
      return event.ending === "cancelled" ? `cancelled: ${event.note}` : null;
    case "task_respawned":
      return event.by ? `will run again, as ${event.by} asked` : "will run again";
    case "scope_closed": {
      const passed = event.evidence.filter((one) => one.passed).length;
      return event.evidence.length > 0 ? `${passed} of ${plural(event.evidence.length, "final check")} passed` : null;
    }
    case "baseline_measured": {
      const { checks } = event.baseline;
      return checks.length > 0 ? `baseline: ${listSome(checks.map(baselineWords), 4)}` : null;
    }
    case "backend_waiting":
      return event.why && `waiting: ${event.why}`;
    case "followed":
      return event.note?.text ?? null;
    case "attention":
      return `! ${event.message}`;
    case "andon_lifted":
      return `Andon cleared by ${event.by}`;
    case "plan_approved":
      return `the plan is approved by ${event.by}`;
    case "run_reopened":
      return "the run is reopened";
    case "own_task_added":
      return event.merge ? `${event.id} is to merge ${event.merge.what}` : `adds ${event.id}`;
    case "run_resumed":
      return event.takenFrom ? `${event.by} has taken the run over from ${event.takenFrom}` : null;
    default:
      return null;
  }
}
