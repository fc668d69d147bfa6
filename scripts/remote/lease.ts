// Who runs a run, as its state branch says. A lease only informs: what decides is whose push moves that branch.
import { hostname } from "node:os";
import type { State } from "../model/schemas/state.ts";
import { identify } from "../process/identity.ts";
import type { Env } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";

export interface Lease {
  /** The run's id. */
  run: string;
  /** Random. A cloud host's is the ticket that it was started with, and so outlasts a restart. */
  engine: string;
  /** A machine's name, or null for a cloud host. */
  machine: string | null;
  /** The person who started the engine on that machine. */
  by?: string;
  /** `awaited`: a cloud host was asked for, and has not pushed yet. */
  phase: "awaited" | "running" | "left";
  at: string;
  /** The engine pushes at least every HEARTBEAT_MS, so its silence means something. */
  beats: boolean;
  /** Tells another clone on the same machine whether the engine is alive. */
  process?: unknown;
  /** The names of the keys that an awaited host was sent. */
  keys?: string[];
}

export type Standing = "left" | "awaited" | "never-came" | "live" | "silent";

/** Saved by an engine that has lost its run, whose record then counts for nothing. */
export const LOST_MEMO = "lost";

export const LEASE_FILE = "lease.json";
export const HEARTBEAT_MS = 60_000;
const SILENT_AFTER_MS = 5 * HEARTBEAT_MS;
/** A new VM runs the project's install script, and then ours. */
export const CHECK_IN_MS = 15 * 60_000;

/** Set for good when a run is first handed to a cloud host. From then on, each of its engines must push to go on. */
export const HOSTED_MEMO = "hosted";
export const isHosted = (state: State): boolean => state.memos[HOSTED_MEMO] === true;

export function parseLease(text: string | null | undefined): Lease | null {
  try {
    const lease = JSON.parse(text ?? "") as Lease;
    return typeof lease.run === "string" && typeof lease.engine === "string" && Date.parse(lease.at) ? lease : null;
  } catch {
    return null;
  }
}

/** The time until which the lease's engine counts as alive. */
export function expiryOf({ phase, beats, at }: Lease): number {
  if (phase === "left") return 0;
  if (phase === "awaited") return Date.parse(at) + CHECK_IN_MS;
  return beats ? Date.parse(at) + SILENT_AFTER_MS : Infinity;
}

export function standingOf(lease: Lease, now: number): Standing {
  if (lease.phase === "left") return "left";
  if (lease.phase === "awaited") return now < expiryOf(lease) ? "awaited" : "never-came";
  return now < expiryOf(lease) ? "live" : "silent";
}

export const holderOf = ({ machine, by }: Lease): string =>
  machine === null ? "a cloud host" : oneLine(`${by ? `${by}'s` : "an"} engine on ${machine}`, 200);

/** One line for `status`, with the likely cause if the engine is overdue. */
export function describeLease(lease: Lease, facts: { url: string | null; now: number }): string {
  const who = holderOf(lease) + (facts.url ? ` (${facts.url})` : "");
  const minutes = Math.max(0, Math.floor((facts.now - Date.parse(lease.at)) / 60_000));
  const ago = minutes === 0 ? "under a minute ago" : `${minutes} min ago`;
  switch (standingOf(lease, facts.now)) {
    case "live":
      return `${who}, last heard from ${ago}`;
    case "awaited":
      return `${who} was started ${ago}, and has not checked in yet`;
    case "left":
      return `none; ${who} left ${ago}`;
    case "never-came":
      return `${who} was started ${ago} and never checked in. Most likely its keys did not arrive, or it cannot push or reach the npm registry; its last message says which.`;
    case "silent":
      return `${who} has been silent for ${minutes} min. Most likely it was stopped, reached a limit on time or spend, or can no longer push.`;
  }
}

/** Set only in the engine that a cloud host runs. */
export const hostTicket = (env: Env): string | null => env.ORCHESTRATE_HOST_TICKET || null;

/** How an engine in this process names itself on a run's state branch. */
export type EngineIdentity = Pick<Lease, "engine" | "machine" | "by" | "process">;

export function newEngineIdentity(env: Env, by: string): EngineIdentity {
  const ticket = hostTicket(env);
  if (ticket) return { engine: ticket, machine: null };
  return { engine: crypto.randomUUID(), machine: hostname(), by, process: identify(process.pid) };
}

export function leaseOf(identity: EngineIdentity, state: State, phase: Lease["phase"]): Lease {
  return { run: state.id, ...identity, phase, at: new Date().toISOString(), beats: isHosted(state) };
}
