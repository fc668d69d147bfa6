// Which agent program takes a turn, and what is said while one is out of quota or down.
import type { Event } from "./events.ts";
import { AUDIT } from "./names.ts";
import { localTime } from "./reset-time.ts";
import { agentTypeFor } from "./schedule.ts";
import type { Outage, State, TaskState } from "./schemas/state.ts";
import type { Tree } from "./tree.ts";

/** How long an agent is passed over before it is tried again. */
const SHORTEST_OUTAGE_MS = 15 * 60_000;
const LONGEST_OUTAGE_MS = 60 * 60_000;
/** How soon to try again when the time of a reset has passed, and the quota is still spent. */
const LATE_RESET_MS = 60_000;

/** By name. There are no others than the user named. */
export interface LineUp {
  main: string;
  fallbacks: readonly string[];
  verifier: string | null;
}

/** The programs that may take the row's next turn, in order of preference. */
export function programsFor(tree: Tree, row: TaskState, { main, fallbacks, verifier }: LineUp): string[] {
  if (!verifier || agentTypeFor(row) !== "verifier") return [main, ...fallbacks];
  const authors = authorsOf(tree, row);
  const all = [...new Set([verifier, main, ...fallbacks])];
  const others = all.filter((program) => !authors.has(program));
  return others.length > 0 ? others : all;
}

/** The programs whose work a verifier judges. */
export function authorsOf(tree: Tree, verifier: TaskState): Set<string> {
  const target = verifier.name === AUDIT ? tree.root : tree.target(verifier);
  const rows = target ? [target, ...tree.descendants(target.name).filter(({ landed }) => landed)] : [];
  return new Set(
    rows.flatMap(({ type, program, authors = [] }) => (type === "worker" && program ? [...authors, program] : [])),
  );
}

/** What keeps the program from taking turns, if anything. */
export const outageOf = ({ outages }: State, program: string): Outage | undefined =>
  outages?.find((outage) => outage.program === program && !outage.isOnTrial);

/** The spent quota for whose reset a running run is waiting, if any. */
export const awaitedQuota = ({ status, stop, outages = [] }: State): Outage | undefined =>
  status === "running" && !stop ? firstReset(outages.filter((one) => one.isAwaited && !one.isOnTrial)) : undefined;

export const firstReset = (outages: readonly Outage[]): Outage | undefined =>
  outages.filter(({ resetsAt }) => resetsAt).sort((a, b) => Date.parse(a.resetsAt!) - Date.parse(b.resetsAt!))[0];

const iso = (ms: number) => new Date(ms).toISOString();

/**
 * The time that an agent names may be wrong, and credit may be bought meanwhile. So it is passed over only for as long
 * as it has been out already, within bounds, and is then put on trial.
 */
export function newOutage(
  { outages }: State,
  told: Pick<Outage, "program" | "kind" | "message" | "resetsAt">,
  now: number,
): Outage {
  if (!told.resetsAt) return { ...told, until: iso(now + SHORTEST_OUTAGE_MS) };
  const { since = iso(now), isAwaited } = outages?.find(({ program }) => program === told.program) ?? {};
  const leftMs = Date.parse(told.resetsAt) - now;
  const patienceMs = Math.min(Math.max(now - Date.parse(since), SHORTEST_OUTAGE_MS), LONGEST_OUTAGE_MS);
  const until = iso(now + (leftMs > 0 ? Math.min(leftMs, patienceMs) : LATE_RESET_MS));
  return { ...told, until, since, ...(isAwaited && { isAwaited }) };
}

/** For the outages whose time is up. A trial leaves the outage on record, so that one more refusal is no news. */
export function outagesDue({ outages = [] }: State, now: number): Event[] {
  return outages.flatMap((outage): Event[] => {
    if (Date.parse(outage.until) > now) return [];
    const leftMs = outage.resetsAt && !outage.isOnTrial ? Date.parse(outage.resetsAt) - now : 0;
    if (leftMs <= 0) return [{ type: "agent_back", program: outage.program }];
    const until = iso(now + Math.min(leftMs, SHORTEST_OUTAGE_MS));
    return [{ type: "agent_out", outage: { ...outage, until, isOnTrial: true } }];
  });
}

export function reduceOutage(
  { state, rows }: Tree,
  event: Extract<Event, { type: "agent_out" | "quota_awaited" | "agent_back" }>,
): void {
  const { program } = event.type === "agent_out" ? event.outage : event;
  const known = state.outages?.find((outage) => outage.program === program);
  if (event.type === "quota_awaited") {
    if (known) known.isAwaited = true;
    return;
  }
  state.outages = (state.outages ?? []).filter((outage) => outage !== known);
  if (event.type === "agent_out") state.outages.push({ ...event.outage });
  if (!known?.resetsAt) return;
  // What went wrong before or during a long wait is not held against the turns after it. A task that has gone on with
  // a fallback has not waited, and would never use up its tries.
  const isWaitOver = event.type === "agent_back" && known.isAwaited;
  for (const row of rows) if (isWaitOver || (!known.isOnTrial && (row.program ?? program) === program)) row.retries = 0;
}

/** Such as "claude is out of quota until Sat, Mar 7, 22:00 GMT+1", in this machine's zone. */
export function outageWords({ program, kind, resetsAt }: Outage): string {
  if (kind === "quota") return `${program} is out of quota${resetsAt ? ` until ${localTime(resetsAt)}` : ""}`;
  return `${program} ${kind === "auth" ? "is not signed in" : `is down (${kind})`}`;
}
