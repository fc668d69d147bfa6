// How this process names itself on a run's state branch.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { isHosted, type Lease } from "../../model/lease.ts";
import type { State } from "../../model/schemas/state.ts";
import { identify } from "../../process/identity.ts";

/** Set only in the engine that a cloud host runs. */
export const hostTicket = (): string | null => process.env.ORCHESTRATE_HOST_TICKET || null;

export const ENGINE_ID = hostTicket() ?? randomUUID();

export function ownLease(state: State, phase: Lease["phase"]): Lease {
  const where = hostTicket() ? { machine: null } : { machine: hostname(), process: identify(process.pid) };
  return { run: state.id, engine: ENGINE_ID, phase, at: new Date().toISOString(), beats: isHosted(state), ...where };
}
