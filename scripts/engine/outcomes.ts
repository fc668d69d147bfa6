// The events for the ways in which an attempt ends or a run stops.
import type { Event } from "../model/events.ts";
import { ROOT } from "../model/names.ts";
import { holdingVerifiers } from "../model/schedule.ts";
import type { Evidence, NextTurn, Stop, TaskState } from "../model/schemas/state.ts";
import { cordWords, isFault, type Tree } from "../model/tree.ts";
import { keepBothEnds, oneLine } from "../util/text.ts";
import type { RecordContext } from "./context.ts";

const MAX_OUTPUT_CHARS = 4000;

export function accept(tree: Tree, row: TaskState, landed: boolean): Event[] {
  const verifiers = holdingVerifiers(tree, row).filter(({ phase }) => phase === "judged");
  return [row, ...verifiers].map(({ name }) => ({
    type: "task_accepted",
    task: name,
    landed: landed && name === row.name,
  }));
}

type Details = Pick<Extract<Event, { type: "task_ended" }>, "failureMode" | "output">;

/** A note is one line, so what it sums up is kept beside it if that is more. */
export const outputOf = (text: string): Details =>
  text.trim().includes("\n") ? { output: keepBothEnds(text.trim(), MAX_OUTPUT_CHARS) } : {};

export function giveUp(
  row: TaskState,
  ending: "rejected" | "blocked" | "error",
  note: string,
  details: Details = {},
): Event[] {
  return [
    { type: "task_ended", task: row.name, ending, note, ...details },
    { type: "attention", message: `${row.name}: ${ending}: ${note}`, about: { kind: "ending", id: row.name } },
  ];
}

/** A task's error goes to its planner. The root has none, so the run stops. */
export function endInError(run: RecordContext, row: TaskState, note: string, details: Details = {}): Event[] {
  if (row.parent !== null) return giveUp(row, "error", note, details);
  return [
    { type: "task_ended", task: row.name, ending: "error", note, ...details },
    ...stopRun(run, { reason: "planner", message: `The root planner failed: ${details.output ?? note}` }),
  ];
}

export const failRun = (ending: "blocked" | "rejected", note: string): Event[] => [
  { type: "task_ended", task: ROOT, ending, note },
  { type: "run_stopping", stop: { reason: "failed", message: note } },
];

export function stopRun({ tree }: RecordContext, stop: Stop): Event[] {
  if (tree.state.stop) return [];
  return [
    { type: "run_stopping", stop },
    { type: "attention", message: stop.message, about: { kind: "stop" } },
  ];
}

export const cordReason = (text: string): string => oneLine(text, 500);

export function raiseAndon(id: string, by: string, reason: string, isStranger = false): Event[] {
  const cord = { id, by, reason: cordReason(reason), ...(isStranger && { isStranger }) };
  return [
    { type: "andon_raised", cord },
    { type: "attention", message: `Andon raised by ${cordWords(by, cord.reason)}`, about: { kind: "cord", id } },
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

export function addNotice(planner: string, subject: string, text: string): Event {
  return { type: "news_added", task: planner, news: { kind: "notice", subject, text, urgent: false } };
}

/** The failures in one line. */
export function faultNote(evidence: readonly Evidence[]): string {
  const line = ({ gate, name, detail }: Evidence) => {
    if (gate === name) return detail;
    return `${gate === "landing" || gate === "final" ? `${gate} check` : gate} \`${oneLine(name, 80)}\` ${detail.split("\n")[0]}`;
  };
  return oneLine(evidence.filter(isFault).map(line).join("; "), 400);
}
