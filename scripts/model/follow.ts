// The record of following a pull request. runs/follow/ decides and acts; this only remembers.
import type { Follow, Reaction } from "./schemas/follow.ts";
import type { State } from "./schemas/state.ts";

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
