// The record of following a pull request. runs/follow/ decides and acts; this only remembers.
import { keepStart } from "../util/text.ts";
import { ROOT } from "./names.ts";
import type { Answer, Follow, Reaction, Round } from "./schemas/follow.ts";
import type { State, TaskState } from "./schemas/state.ts";
import type { Tree } from "./tree.ts";

export const MAX_ANSWER_CHARS = 3000;

export interface FollowChange {
  note?: Omit<Reaction, "at">;
  set?: Partial<Omit<Follow, "notes">>;
  /** Added to the notes that every agent gets, the audit included. */
  context?: string;
}

/** The notes that are worth a message to the team. */
export const TOLD_KINDS: readonly Reaction["kind"][] = [
  "started",
  "round",
  "pushed",
  "ready",
  "capped",
  "stuck",
  "stopped",
  "merged",
  "closed",
];

/** Whether following was begun and has not ended. Its process may still have died. */
export const isFollowed = ({ follow }: State): boolean =>
  !!follow && ["watching", "repairing", "ready"].includes(follow.status);

export const keysOf = ({ notes }: Follow): Set<string> => new Set(notes.flatMap(({ keys }) => keys));

export const tasksOfRound = (tree: Tree, { since }: Round): TaskState[] =>
  tree.state.tasks.filter(({ addedAt = 0, type }) => addedAt > since && type !== "verifier");

/** Who was given the round's news, and whoever mended their work, oldest first. */
export const speakersOf = (tree: Tree, round: Round): TaskState[] =>
  tree.state.planner === "agent"
    ? [tree.root]
    : tasksOfRound(tree, round).filter(({ merge, parent }) => !merge && parent === ROOT);

/** The paragraphs of an agent's message that begin with `[n]`. */
function answersIn(message: string): Answer[] {
  const pieces = message.replace(/\r\n?/g, "\n").split(/^(?:[-*] +|#+ +)?\**\[(\d{1,6})\]\**[:.]?\** */m);
  const answers: Answer[] = [];
  for (let index = 1; index < pieces.length; index += 2) {
    const [text = ""] = (pieces[index + 1] ?? "").trim().split(/^#{1,3} /m);
    if (text.trim()) answers.push({ number: Number(pieces[index]), text: text.trim() });
  }
  return answers;
}

/** One for each comment of the open round. The latest words hold, and `summary` stands in where there never were any. */
export function answersOf({ round, answers = [] }: Follow, messages: readonly string[], summary: string): Answer[] {
  const said = [...answers, ...messages.flatMap(answersIn)];
  return (round?.asked ?? []).map(({ number }) => ({
    number,
    text: keepStart(said.findLast((one) => one.number === number)?.text ?? summary, MAX_ANSWER_CHARS),
  }));
}

export function applyFollowChange(state: State, { note, set, context }: FollowChange, at: string): void {
  const blank = { number: 0, url: "", branch: "", head: "", waitsFor: "", rounds: 0, maxRounds: 0, round: null };
  const follow = (state.follow ??= { ...blank, status: "watching", notes: [] });
  // A person's stop stands against a step that the follower had already decided on.
  const stands = follow.status === "stopped" && note?.kind !== "started";
  Object.assign(follow, set, stands && { status: "stopped" });
  if (note) follow.notes.push({ at, ...note });
  if (context) state.context = [state.context, context].filter(Boolean).join("\n\n");
}

/** The change that ends following, for a reason that `text` gives. */
export const endOfFollowing = (
  status: Follow["status"] & Reaction["kind"],
  text: string,
  keys: string[] = [],
): FollowChange => ({ note: { kind: status, text, keys }, set: { status, round: null, waitsFor: "" } });
