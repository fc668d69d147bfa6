// The ways in which an attempt ends.
import type { Event } from "../model/events.ts";
import { holdingVerifiers } from "../model/schedule.ts";
import type { Evidence, NextTurn, TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { oneLine } from "../util/text.ts";

export function accept(tree: Tree, row: TaskState, landed: boolean): Event[] {
  const verifiers = holdingVerifiers(tree, row).filter(({ phase }) => phase === "judged");
  return [row, ...verifiers].map(({ name }) => ({
    type: "task_accepted",
    task: name,
    landed: landed && name === row.name,
  }));
}

export function giveUp(row: TaskState, ending: "rejected" | "blocked" | "error", note: string): Event[] {
  return [
    { type: "task_ended", task: row.name, ending, note },
    { type: "attention", message: `${row.name}: ${ending}: ${note}` },
  ];
}

/** Gives the task's agent the evidence, or the task to its planner once its attempts are spent. */
export function sendBack(
  row: TaskState,
  fault: { reason: NextTurn["reason"]; detail: string; note: string; commit?: string },
): Event[] {
  const { reason, detail, note, commit } = fault;
  if (row.attemptsLeft <= 0) return giveUp(row, "rejected", note);
  return [
    { type: "sent_back", task: row.name, next: { reason, detail }, note, usesAttempt: true, ...(commit && { commit }) },
  ];
}

export function tell(planner: string, subject: string, text: string): Event {
  return { type: "news_added", task: planner, news: { kind: "notice", subject, text, urgent: false } };
}

/** The failures in one line. */
export function faultNote(evidence: readonly Evidence[]): string {
  const line = ({ gate, name, detail }: Evidence) => {
    if (gate === name) return detail;
    return `${gate === "landing" || gate === "final" ? `${gate} check` : gate} \`${oneLine(name, 80)}\` ${detail.split("\n")[0]}`;
  };
  return oneLine(
    evidence
      .filter(({ passed, redOnBase }) => !passed && !redOnBase)
      .map(line)
      .join("; "),
    400,
  );
}
