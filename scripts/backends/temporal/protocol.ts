// What an engine and a runner say to each other.
//
//   engine --- Ticket -->  Temporal  --> runner       small, so no payload limit is ever near
//          <-- Heartbeat, Receipt ---
//   engine --- Order --->  git remote --> runner      of any size, sealed with the ticket's key
//          <-- Answer, commits --
//
// A runner is another person's machine, so the engine checks the shape of all that comes from one.
import { z } from "zod";
import { branchOf } from "../../model/names.ts";
import type { AgentRef, TurnRequest } from "../contract.ts";

export const ACTIVITY = "orchestrateTurn";
/** Raised when a change here would confuse an engine or a runner of the version before. */
export const PROTOCOL = 2;
/** A turn whose runner dies or leaves this often fails, since each try costs money. */
export const MAX_TRIES = 5;

const Commit = z.string().regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/);
const Amount = z.number().nonnegative().nullable();
const Usage = z.object({ costUsd: Amount, inputTokens: Amount, outputTokens: Amount });
const Key = z.string().regex(/^[0-9a-f]{64}$/);

export const Ticket = z.object({
  protocol: z.literal(PROTOCOL),
  /** The start of the names of the turn's branches. A runner pushes nowhere else. */
  prefix: z.string().regex(/^orch\/[^/]+\/_turns\/[^/]+\/\d+\/\d+\/$/),
  order: Commit,
  key: Key,
});
export type Ticket = z.infer<typeof Ticket>;

export interface Order {
  runId: string;
  request: Omit<TurnRequest, "logFolder">;
}

const Line = z.object({
  kind: z.enum(["text", "thinking", "tool", "status"]),
  text: z.string(),
  tool: z
    .object({
      id: z.string(),
      name: z.string(),
      status: z.string(),
      args: z.unknown().optional(),
      result: z.unknown().optional(),
    })
    .exactOptional(),
});

/** A try so far. Each heartbeat replaces the last, so it holds the latest lines and says where they begin. */
export const Heartbeat = z.object({
  runner: z.string(),
  try: z.number().int(),
  started: z.object({ session: z.string().nullable() }).nullable(),
  /** Of all tries. */
  usage: Usage,
  notices: z.array(z.string()),
  firstLine: z.number().int().nonnegative(),
  lines: z.array(Line),
});
export type Heartbeat = z.infer<typeof Heartbeat>;

const Failure = z.object({
  class: z.enum(["rate-limit", "network", "capacity", "auth", "quota", "model", "timeout", "oom", "tool", "crash"]),
  detail: z.string(),
  retryAfterMs: z.number().exactOptional(),
  cure: z.string().exactOptional(),
});
const saved = { commit: Commit.nullable(), usage: Usage };

export const Answer = z.object({
  result: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("finished"), message: z.string(), plan: z.string().nullable(), ...saved }),
    z.object({ kind: z.literal("failed"), failure: Failure, ...saved }),
    z.object({ kind: z.literal("interrupted"), ...saved }),
  ]),
  /** With the whole transcript. */
  heartbeat: Heartbeat,
  /** Each path with its content in base64. */
  artifacts: z.array(z.tuple([z.string(), z.string()])),
});
export type Answer = z.infer<typeof Answer>;

/** The activity's result. Temporal takes it only from the current try, so no other try's commits can count. */
export const Receipt = z.union([z.object({ answer: Commit, key: Key }), z.object({ failure: Failure })]);
export type Receipt = z.infer<typeof Receipt>;

export const agentPrefix = (slug: string, { task, agent }: AgentRef): string =>
  branchOf(slug, `_turns/${task}/${agent.number}/`);

export const turnPrefix = (slug: string, request: TurnRequest): string =>
  `${agentPrefix(slug, request)}${request.number}/`;
