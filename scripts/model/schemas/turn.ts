// What a turn reports, and the messages in which a fleet carries it; see backends/temporal/protocol.ts.
import Type, { type Static } from "typebox";
import { closed, nullable, tagged } from "./parts.ts";

const { Array: List, Enum, Literal, Optional, Unknown } = Type;
const Text = Type.String();
const Count = Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER });
const Commit = Type.String({ pattern: "^[0-9a-f]{40}([0-9a-f]{24})?$" });
const Key = Type.String({ pattern: "^[0-9a-f]{64}$" });
const Amount = Type.Number({ minimum: 0 });
const Spent = Type.Object({
  costUsd: nullable(Amount),
  inputTokens: nullable(Amount),
  outputTokens: nullable(Amount),
  estimatedUsd: Optional(Amount),
});

/** What an agent is doing. It goes to the turn's transcript, not to the journal. */
const Activity = closed({
  kind: Enum(["text", "thinking", "tool", "status"]),
  text: Text,
  tool: Optional(
    closed({ id: Text, name: Text, status: Text, args: Optional(Unknown()), result: Optional(Unknown()) }),
  ),
});

/** Why a turn failed. The class decides what the engine does; see engine/turn-failure.ts. */
export const FailureClass = Enum([
  "rate-limit",
  "overload",
  "network",
  "busy",
  "capacity",
  "auth",
  "quota",
  "model",
  "timeout",
  "oom",
  "tool",
  "crash",
  "sandbox",
]);

const Failure = closed({
  class: FailureClass,
  detail: Text,
  retryAfterMs: Optional(Type.Number()),
  /** When a spent quota renews. */
  resetsAt: Optional(Type.String({ pattern: "^\\d{4}-[\\d-]{5}T[\\d:.]{8,12}Z$" })),
  /** It was read from what the agent printed, which its work may only have quoted. */
  mayBeQuoted: Optional(Type.Boolean()),
  /** What a person can do about it, where the backend knows better than the general advice. */
  cure: Optional(Text),
});

const Ticket = closed({
  /** Raised when a change would confuse an engine or a runner of the version before. */
  protocol: Literal(2),
  /** The start of the names of the turn's branches. A runner pushes nowhere else. */
  prefix: Type.String({ pattern: "^orch/[^/]+/_turns/[^/]+/\\d+/\\d+/$" }),
  order: Commit,
  key: Key,
});

/** A try so far. Each heartbeat replaces the last, so it holds the latest lines and says where they begin. */
const Heartbeat = closed({
  runner: Text,
  try: Count,
  started: nullable(closed({ session: nullable(Text) })),
  /** Of all tries. */
  usage: Spent,
  notices: List(Text),
  firstLine: Count,
  lines: List(Activity),
});

const SetAside = closed({ note: Text, cure: nullable(Text) });
const saved = {
  commit: nullable(Commit),
  usage: Spent,
  setAside: Optional(List(SetAside)),
  usedTools: Optional(Type.Boolean()),
  hooksOff: Optional(List(Text)),
};

const Answer = closed({
  result: tagged("kind", [
    closed({ kind: Literal("finished"), message: Text, plan: nullable(Text), ...saved }),
    closed({ kind: Literal("failed"), failure: Failure, ...saved }),
    closed({ kind: Literal("interrupted"), ...saved }),
  ]),
  /** With the whole transcript. */
  heartbeat: Heartbeat,
  /** Each path with its content in base64. */
  artifacts: List(Type.Tuple([Text, Text])),
});

/** The activity's result. Temporal takes it only from the current try, so no other try's commits can count. */
const Receipt = Type.Union([closed({ answer: Commit, key: Key }), closed({ failure: Failure })]);

export const FleetMessages = closed({ Ticket, Heartbeat, Answer, Receipt }, { title: "orchestrate fleet messages" });

export type Activity = Static<typeof Activity>;
export type Failure = Static<typeof Failure>;
export type Ticket = Static<typeof Ticket>;
export type Heartbeat = Static<typeof Heartbeat>;
export type Answer = Static<typeof Answer>;
export type Receipt = Static<typeof Receipt>;
