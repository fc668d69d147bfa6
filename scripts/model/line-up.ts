// Which agent program takes a turn, and what is said while one is out of quota or down.
import type { Event } from "./events.ts";
import { AUDIT } from "./names.ts";
import { localTime } from "./reset-time.ts";
import { agentTypeFor } from "./schedule.ts";
import type { Outage, State, TaskState } from "./schemas/state.ts";
import type { Tree } from "./tree.ts";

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

export const outageOf = ({ outages }: State, program: string): Outage | undefined =>
  outages?.find((outage) => outage.program === program);

/** The spent quota for whose reset a running run is waiting, if any. */
export const awaitedQuota = ({ status, stop, outages }: State): Outage | undefined =>
  status === "running" && !stop ? firstToEnd(outages?.filter(({ isAwaited }) => isAwaited) ?? []) : undefined;

export const firstToEnd = (outages: readonly Outage[]): Outage | undefined =>
  outages.toSorted((a, b) => Date.parse(a.until) - Date.parse(b.until))[0];

export function reduceOutage(
  { state, rows }: Tree,
  event: Extract<Event, { type: "agent_out" | "quota_awaited" | "agent_back" }>,
): void {
  const known = outageOf(state, event.type === "agent_out" ? event.outage.program : event.program);
  if (event.type === "quota_awaited") {
    if (known) known.isAwaited = true;
    return;
  }
  state.outages = (state.outages ?? []).filter((outage) => outage !== known);
  if (event.type === "agent_out") state.outages.push({ ...event.outage });
  // What went wrong before or during a long wait is not held against the turns after it.
  else if (known?.resetsAt) for (const row of rows) row.retries = 0;
}

/** Such as "claude is out of quota until Sat, Mar 7, 22:00 GMT+1", in this machine's zone. */
export function outageWords({ program, kind, resetsAt }: Outage): string {
  if (kind === "quota") return `${program} is out of quota${resetsAt ? ` until ${localTime(resetsAt)}` : ""}`;
  return `${program} ${kind === "auth" ? "is not signed in" : `is down (${kind})`}`;
}
