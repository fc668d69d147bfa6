import type { FollowChange } from "./follow.ts";
import { ROOT } from "./names.ts";
import type { Task } from "./schemas/plan.ts";
import type { Attention, TaskState, Usage } from "./schemas/state.ts";
import { isAccepted, type Tree } from "./tree.ts";

/** What anyone but the engine may ask of a run. */
export type Request =
  | { type: "spawn"; task: Task; by: string }
  | { type: "respawn"; task: string; cascade: boolean; by: string }
  | { type: "cancel"; task: string; by: string }
  /** Without a task, the whole run. */
  | { type: "kill"; task?: string; cascade: boolean; by: string }
  | { type: "steer"; task?: string; text: string; by: string }
  | { type: "approve"; by: string }
  /** Pauses a run that is waiting for a quota. */
  | { type: "stop_waiting" }
  /** Each cord has an id, so that its owner can lift it and leave the others. */
  | { type: "andon_raise"; cord: string; by: string; reason: string; isStranger?: boolean }
  /** Without a cord, all of them. */
  | { type: "andon_clear"; cord?: string; by: string; note: string }
  | ({ type: "attention" } & Omit<Attention, "at">)
  /** Saved in `state.memos`; a null value forgets the key. */
  | { type: "memo"; key: string; value: unknown }
  | { type: "follow"; change: FollowChange }
  /** All that a cloud host has used so far. */
  | { type: "host_usage"; agentId: string; total: Usage }
  | { type: "link"; task: string; slackTs?: string; prNumber?: number };

const FIELDS: Record<Request["type"], Record<string, string>> = {
  spawn: { task: "object", by: "string" },
  respawn: { task: "string", by: "string" },
  cancel: { task: "string", by: "string" },
  kill: { task: "string undefined", by: "string" },
  steer: { task: "string undefined", text: "string", by: "string" },
  approve: { by: "string" },
  stop_waiting: {},
  andon_raise: { cord: "string", by: "string", reason: "string" },
  andon_clear: { cord: "string undefined", by: "string", note: "string" },
  attention: { message: "string", about: "object undefined" },
  memo: { key: "string" },
  follow: { change: "object" },
  host_usage: { agentId: "string", total: "object" },
  link: { task: "string", slackTs: "string undefined", prNumber: "number undefined" },
};

/** For a request that was read from a file, which anyone and any version may have written. */
export function isRequest(value: unknown): value is Request {
  const given = (value ?? {}) as Record<string, unknown>;
  const fields = Object.hasOwn(FIELDS, String(given.type)) ? FIELDS[given.type as Request["type"]] : null;
  return (
    !!fields && Object.entries(fields).every(([key, types]) => given[key] !== null && types.includes(typeof given[key]))
  );
}

export interface Reply {
  ok: boolean;
  message: string;
  /** The id that a steer was given. */
  steer?: number;
}

/** `isLive` says whether an engine took the request, and so will act on it. */
export type Delivered = Reply & { isLive: boolean };

/** The rows that depend on `row`, directly or through other rows that `passes`. */
export function dependents(tree: Tree, row: TaskState, passes: (row: TaskState) => boolean): TaskState[] {
  const siblings = tree.children(tree.parent(row).name).filter(passes);
  const found = new Set([row]);
  for (const { name } of found) for (const other of siblings) if (other.dependsOn.includes(name)) found.add(other);
  return [...found].slice(1);
}

/** The rows that a `kill` would stop. */
export function killTargets(tree: Tree, { task = ROOT, cascade }: { task?: string; cascade: boolean }): TaskState[] {
  const row = tree.find(task);
  if (!row) return [];
  const waiting =
    cascade && row.parent !== null && !isAccepted(row) ? dependents(tree, row, (one) => !isAccepted(one)) : [];
  const { audit } = tree.state;
  return [row, ...waiting, ...(audit && row.parent === null ? [audit] : [])]
    .flatMap((head) => [head, ...tree.descendants(head.name)])
    .filter(({ phase, parent }) => parent !== null && phase !== "ended");
}
