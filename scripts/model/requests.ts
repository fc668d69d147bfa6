import type { Task } from "./schemas/plan.ts";
import type { Usage } from "./schemas/state.ts";

/** What anyone but the engine may ask of a run. */
export type Request =
  | { type: "spawn"; task: Task }
  | { type: "respawn"; task: string; cascade: boolean }
  | { type: "cancel"; task: string; by: string }
  /** Without a task, the whole run. */
  | { type: "kill"; task?: string; cascade: boolean; by: string }
  | { type: "steer"; task?: string; text: string; by: string }
  | { type: "approve"; by: string }
  /** Each cord has an id, so that its owner can lift it and leave the others. */
  | { type: "andon_raise"; cord: string; by: string; reason: string }
  /** Without a cord, all of them. */
  | { type: "andon_clear"; cord?: string; by: string; note: string }
  | { type: "attention"; message: string }
  /** Saved in `state.memos`; a null value forgets the key. */
  | { type: "memo"; key: string; value: unknown }
  /** All that a cloud host has used so far. */
  | { type: "host_usage"; agentId: string; total: Usage }
  | { type: "link"; task: string; slackTs?: string; prNumber?: number };

export interface Reply {
  ok: boolean;
  message: string;
}
