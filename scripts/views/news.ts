// What has happened in a run since someone last looked, in a few lines that can be passed on as they are.
import type { Recorded } from "../model/events.ts";
import { AUDIT, ROOT, taskId } from "../model/names.ts";
import { cordWords, type Tree } from "../model/tree.ts";
import { listSome, oneLine } from "../util/text.ts";
import { diffstat } from "./tables.ts";

const MAX_NAMES = 8;
/** Of each kind that takes a line apiece. */
const MAX_LINES = 3;
const NOTE_CHARS = 200;
const ANSWER_CHARS = 1500;

const latest = (lines: string[], what: string): string[] =>
  lines.length > MAX_LINES ? [`(${lines.length - MAX_LINES} earlier ${what})`, ...lines.slice(-MAX_LINES)] : lines;

const named = (label: string, names: string[]): string[] =>
  names.length > 0 ? [`${label}: ${listSome([...new Set(names)], MAX_NAMES)}`] : [];

/** `tree` has taken in all of `events`. `threadUrl` is the link to the run's Slack thread, if it has one. */
export function newsLines(tree: Tree, events: readonly Recorded[], threadUrl: string | null): string[] {
  const of = <T extends Recorded["type"]>(type: T) =>
    events.filter((event): event is Extract<Recorded, { type: T }> => event.type === type);
  const who = (task: string) => (task === ROOT ? "the planner" : task === AUDIT ? "the audit" : task);

  const isThreadNew = of("memo_saved").some(({ value }) => (value as { url?: unknown } | null)?.url === threadUrl);
  const edits = of("plan_changed").flatMap(({ task, edits }) =>
    edits.map(({ name, effect }) => ({ effect, name: taskId(task, name) })),
  );
  const edited = (...effects: string[]) => edits.flatMap(({ name, effect }) => (effects.includes(effect) ? name : []));
  const accepted = of("task_accepted").filter(({ task }) => task !== ROOT && tree.row(task).type !== "verifier");
  const described = ({ task }: { task: string }) => {
    const stat = diffstat(tree.row(task));
    return stat ? `${task} (${stat})` : task;
  };
  // A person's words are never left out, however many there were.
  const answers = of("steers_answered").flatMap(({ task, ids, answer }) => {
    const steers = (tree.state.steers ?? []).filter(({ id }) => ids.includes(id));
    const asked = steers.map(({ by, text }) => `${by}'s "${oneLine(text, 80)}"`).join(" and ");
    return `${who(task)} ${answer ? `answers ${asked}: ${oneLine(answer, ANSWER_CHARS)}` : `gave no answer to ${asked}`}`;
  });
  const ofPeople = events.flatMap((event) => {
    if (event.type === "andon_raised")
      return `Andon raised by ${cordWords(event.cord.by, oneLine(event.cord.reason, NOTE_CHARS))}`;
    if (event.type === "andon_lifted") return `Andon cleared by ${event.by}`;
    if (event.type === "plan_approved") return `plan approved by ${event.by}`;
    return event.type === "run_resumed" && event.takenFrom ? `taken over by ${event.by}` : [];
  });
  const withNote = (word: string, { task, note }: { task: string; note: string }) =>
    `${word}: ${who(task)}: ${oneLine(note, NOTE_CHARS)}`;
  const sentBack = of("sent_back").filter(({ task }) => task !== ROOT);
  const ended = of("task_ended").filter(({ task }) => task !== ROOT && tree.row(task).listed);

  return [
    ...(threadUrl && isThreadNew ? [`Slack thread: ${threadUrl}`] : []),
    ...answers,
    ...latest(ofPeople, "acts of people"),
    ...named("planned", edited("add")),
    ...named("changed", edited("update", "restart", "redirect")),
    ...named("dropped", edited("remove")),
    ...latest(
      sentBack.map((event) => withNote("sent back", event)),
      "send-backs",
    ),
    ...latest(
      ended.map((event) => withNote(event.ending === "error" ? "crashed" : event.ending, event)),
      "tasks that ended unaccepted",
    ),
    ...named("landed", accepted.filter(({ landed }) => landed).map(described)),
    ...named("accepted", accepted.filter(({ landed }) => !landed).map(described)),
  ];
}

export const newsText = (lines: readonly string[]): string =>
  lines.length > 0
    ? ["Since the last wait:", ...lines.map((line) => `- ${line}`)].join("\n")
    : "Nothing new since the last wait.";
