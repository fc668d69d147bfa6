// A program and all that it started, however they have scattered.
import { setTimeout as sleep } from "node:timers/promises";
import type { Env } from "../util/secrets.ts";
import { exists, isOfThisSpace, ownIdentity, processesSince, sendSignal, type ProcessIdentity } from "./identity.ts";

const MARK = "ORCHESTRATE_PROCESS";
export const TERM_GRACE_MS = 2000;

export interface Family {
  mark: string;
  /** The engine that started it: nothing older can belong to the family. Null if its record is damaged. */
  engine: ProcessIdentity | null;
  leader: ProcessIdentity | null;
  /** The members at the last look, since a child that has left the group and the mark is known only while its parent lives. */
  known?: ProcessIdentity[];
  /** Set only by the leader's parent; for anyone else the id may have been reused. */
  group?: number | undefined;
}

/** Marks add up, so a run started by an agent of another run still belongs to that agent. */
export const marked = (env: Env, mark: string): Env => ({
  ...env,
  [MARK]: [env[MARK], mark].filter(Boolean).join(","),
});

export function membersOf(family: Family): { pid: number }[] {
  const { mark, engine, known = [], group } = family;
  // Where the system shows no processes, the group is all that can be reached.
  if (!ownIdentity().started) return group !== undefined && exists(-group) ? [{ pid: -group }] : [];

  // A pid from another namespace may be anyone's here. The mark means the same everywhere.
  const isLocal = engine !== null && isOfThisSpace(engine);
  const leader = isLocal ? family.leader : null;
  const candidates = processesSince(isLocal ? (leader ?? engine) : null).filter(({ pid }) => pid !== process.pid);
  const isKnown = ({ pid, started }: ProcessIdentity) =>
    [leader, ...known].some((one) => one?.pid === pid && one.started === started);
  const members = new Set(candidates.filter((one) => one.group === group || isKnown(one) || one.carries(mark)));
  for (const member of members) {
    for (const other of candidates) {
      const sharesOurGroup =
        other.group === member.group && (member.group === leader?.pid || member.group === member.pid);
      if (other.parent === member.pid || sharesOurGroup) members.add(other);
    }
  }
  return (family.known = [...members]);
}

export async function killFamily(family: Family): Promise<void> {
  // A process may fork while the others are being killed.
  for (let round = 0; round < 50; round++) {
    const members = membersOf(family);
    if (members.length === 0) return;
    sendSignal(members, "SIGKILL");
    await sleep(5 + round * 2);
  }
}

export async function awaitEnd(family: Family, withinMs: number): Promise<void> {
  const deadline = Date.now() + withinMs;
  while (Date.now() < deadline && membersOf(family).length > 0) await sleep(50);
}

/** Asks first, so that git can remove its lock files, and an agent save its conversation. */
export async function stopFamily(family: Family): Promise<void> {
  const members = membersOf(family);
  if (members.length === 0) return;
  sendSignal(members, "SIGTERM");
  await awaitEnd(family, TERM_GRACE_MS);
  await killFamily(family);
}
