// What Slack must remember across restarts. It lives in the run's journal, as `state.memos`.
import type { Request } from "../model/requests.ts";
import type { Cord, State } from "../model/schemas/state.ts";
import type { Message } from "./text.ts";

/** A post that waits to be sent. Its text is as its author wrote it. */
export interface OutgoingMessage {
  text: string;
  /** Someone's Markdown, to set off below the text. */
  quote?: string;
  /** The engine's own words on what to do, in which `{bot}` and `{operators}` are filled in. */
  hint?: string;
  url?: string;
  /** How the run stands at the time of posting follows the text. */
  withStatus?: boolean;
  /** Tried until it is posted, and not just once. */
  required: boolean;
  /** Set on comments. */
  sender?: string;
  agentId?: string;
  /** The name of a file to upload from `uploadFolder`. */
  file?: string;
  mentionsDispatcher?: boolean;
  /** Why the last try failed. */
  error?: string;
  isAbandoned?: boolean;
}

export type Words = Omit<OutgoingMessage, "required">;

/** A question or a plan that was put to the thread. */
export interface Ask {
  kind: "question" | "review";
  key: string;
  ts: string;
  /** The run's counts at that time. Once either has grown, the planner has heard more. */
  turns: number;
  steers: number;
}

export interface Memos {
  /** Saved before the first call, so it also says that the run uses Slack. */
  thread: { channel: string; ts?: string; url?: string; adoptedAt?: number };
  dispatcher: { firstName: string | null; id: string | null };
  /** Whose reaction was on the kickoff message at the last look. */
  reactors: string[];
  /** The cords that the thread has been told of. */
  cords: Pick<Cord, "id" | "by">[];
  /** The number of the last event that the thread has been told of. */
  told: number;
  /** How many of the engine's notices it has been told. */
  notices: number;
  /** The agent program for whose quota the thread was told that the run sleeps. */
  awaited: string;
  /** The latest. */
  asked: Ask;
  /** By ts, each plan's message that may still have to gain or lose its button. */
  plans: Record<string, { key: string; message: Message }>;
  /** The number of the event at which an engine began, until it stops. One that is killed leaves it behind. */
  listener: number;
  /** The key of the last closing message. */
  closed: string;
  /** The root planner's turn whose summary a closing message has given. */
  summarized: number;
  /** When a post was first tried, until its outcome is recorded. */
  [sending: `sending.${string}`]: number;
  /** A digest of what an ended task's message shows. */
  [shown: `shown.${string}`]: string;
  /** A reply that has been acted on, by its ts; or a hint that was given. */
  [heard: `heard.${string}`]: true;
  /** A message that waits to be sent, by its id. */
  [outgoing: `letter.${string}`]: OutgoingMessage;
}

const PREFIX = "slack.";

export const recall = <K extends keyof Memos>(state: State, key: K): Memos[K] | undefined =>
  state.memos[PREFIX + key] as Memos[K] | undefined;

/** Null forgets the key. */
export const memo = <K extends keyof Memos>(key: K, value: Memos[K] | null): Request => ({
  type: "memo",
  key: PREFIX + key,
  value,
});

/** Oldest first. */
export function outgoingMessages({ memos }: State): (OutgoingMessage & { id: string })[] {
  const prefix = `${PREFIX}letter.`;
  return Object.keys(memos)
    .filter((key) => key.startsWith(prefix))
    .map((key) => ({ ...(memos[key] as OutgoingMessage), id: key.slice(prefix.length) }))
    .filter(({ isAbandoned }) => !isAbandoned);
}

/** Inside the workspace, under `logs/`, which is never pushed. */
export const uploadFolder = (id: string): string => `logs/uploads/${id}`;

/** Also there. It says that the thread has been told of a dead engine or follower. */
export const GONE_FILE = "logs/slack-gone.json";
