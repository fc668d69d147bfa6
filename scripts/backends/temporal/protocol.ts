// What an engine and a runner say to each other.
//
//   engine --- Ticket -->  Temporal  --> runner       small, so no payload limit is ever near
//          <-- Heartbeat, Receipt ---
//   engine --- Order --->  git remote --> runner      of any size, sealed with the ticket's key
//          <-- Answer, commits --
//
// A runner is another person's machine, so the engine checks the shape of all that comes from one.
import { Ajv } from "ajv";
import schema from "../../../schemas/fleet.schema.json" with { type: "json" };
import { branchOf } from "../../model/names.ts";
import type { Answer, Heartbeat, Receipt, Ticket } from "../../model/schemas/turn.ts";
import type { AgentRef, TurnRequest } from "../contract.ts";

export const ACTIVITY = "orchestrateTurn";
export const PROTOCOL = schema.properties.Ticket.properties.protocol.const as Ticket["protocol"];
/** A turn whose runner dies or leaves this often fails, since each try costs money. */
export const MAX_TRIES = 5;

export interface Order {
  runId: string;
  request: Omit<TurnRequest, "logFolder">;
  allowSecrets?: string[] | undefined;
}

type Messages = { Ticket: Ticket; Heartbeat: Heartbeat; Answer: Answer; Receipt: Receipt };

const ajv = new Ajv({ removeAdditional: "all", discriminator: true, validateSchema: false });

/** Also deletes from `value` every key that the message does not have, so that none reaches the journal. */
export const isMessage = <K extends keyof Messages>(kind: K, value: unknown): value is Messages[K] =>
  ajv.validate(schema.properties[kind], value);

export function requireMessage<K extends keyof Messages>(kind: K, value: unknown): Messages[K] {
  if (isMessage(kind, value)) return value;
  throw new Error(`a fleet's message is malformed: ${ajv.errorsText(ajv.errors, { dataVar: kind })}`);
}

export const agentPrefix = (slug: string, { task, agent }: AgentRef): string =>
  branchOf(slug, `_turns/${task}/${agent.number}/`);

export const turnPrefix = (slug: string, request: TurnRequest): string =>
  `${agentPrefix(slug, request)}${request.number}/`;
