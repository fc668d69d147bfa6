// A pid alone may have been reused, so a process is known by its pid and the moment that it started.
import { execFileSync } from "node:child_process";
import { closeSync, existsSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { errorCode } from "../util/errors.ts";

export interface ProcessIdentity {
  pid: number;
  /** `<boot>/<time>`, or empty for a process that could not see itself. */
  started: string;
  /** Where the pid and the time mean something: Linux's namespaces, or else the machine. Release 0.1.0 gave none. */
  space?: string;
}

/** A process that is `unseen` may well be alive. */
export type Sight = "alive" | "dead" | "unseen";

export interface ProcessFacts extends ProcessIdentity {
  parent: number;
  group: number;
  /** It has ended, and its parent has yet to hear of that. */
  isZombie: boolean;
  /** Whether its environment holds this text. */
  carries(mark: string): boolean;
}

const statBuffer = Buffer.alloc(1024);
const hasProc = existsSync("/proc/self/stat");
const bootId = hasProc ? readOrEmpty("/proc/sys/kernel/random/boot_id").trim() : "";
const space = hasProc ? linkOrEmpty("/proc/self/ns/pid") + linkOrEmpty("/proc/self/ns/time") : hostname();
/** A sandbox may keep the /proc of the namespace around it, whose pids are not ours to signal. */
const isProcOurs = linkOrEmpty("/proc/self") === String(process.pid);

function linkOrEmpty(path: string): string {
  try {
    return readlinkSync(path);
  } catch {
    return "";
  }
}

/** A process may end, or belong to someone else, at any moment. */
function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}

/** Read for every process after each turn, so it spares the 64 kB that `readFileSync` would allocate for each. */
function readStat(pid: number): string {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(`/proc/${pid}/stat`, "r");
    return statBuffer.toString("latin1", 0, readSync(descriptor, statBuffer));
  } catch {
    return "";
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function fromProc(pid: number): ProcessFacts[] {
  const stat = isProcOurs ? readStat(pid) : "";
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!stat) return [];
  const carries = (mark: string) => readOrEmpty(`/proc/${pid}/environ`).includes(mark);
  const [parent, group, isZombie] = [Number(fields[1]), Number(fields[2]), fields[0] === "Z"];
  return [{ pid, started: `${bootId}/${fields[19]}`, parent, group, isZombie, carries }];
}

function fromPs(selection: string[]): ProcessFacts[] {
  let table: string;
  try {
    const args = [...selection, "-wwE", "-o", "pid=,ppid=,pgid=,state=,lstart=,command="];
    table = execFileSync("ps", args, {
      encoding: "utf8",
      maxBuffer: 2 ** 28,
      stdio: ["ignore", "pipe", "ignore"],
      env: { PATH: "/bin:/usr/bin", LC_ALL: "C", TZ: "UTC" },
    });
  } catch {
    // ps exits 1 when no process matches, and a sandbox may refuse to run it.
    return [];
  }
  return table.split("\n").flatMap((line) => {
    const [, pid, parent, group, state, date = "", rest = ""] =
      /^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\S+)\s+(.{24})(.*)/.exec(line) ?? [];
    if (!state) return [];
    const started = `/${Date.parse(`${date} UTC`)}`;
    return [
      {
        pid: Number(pid),
        started,
        parent: Number(parent),
        group: Number(group),
        isZombie: state.startsWith("Z"),
        carries: (mark) => rest.includes(mark),
      },
    ];
  });
}

const factsOf = (pid: number) => (hasProc ? fromProc(pid) : fromPs(["-p", String(pid)]))[0];

export function identify(pid: number): ProcessIdentity | null {
  const facts = factsOf(pid);
  return facts && !facts.isZombie ? { pid, started: facts.started, space } : null;
}

let own: ProcessIdentity | undefined;
export const ownIdentity = (): ProcessIdentity =>
  (own ??= identify(process.pid) ?? { pid: process.pid, started: "", space });

/** For what was read from a file. */
export function isIdentity(value: unknown): value is ProcessIdentity {
  const { pid, started } = (value ?? {}) as Record<string, unknown>;
  return typeof pid === "number" && pid > 0 && pid === (pid | 0) && typeof started === "string";
}

const bootOf = ({ started }: ProcessIdentity) => started.split("/")[0];

/** Whether its pid means here what it meant to whoever wrote it down. */
export const isOfThisSpace = (one: ProcessIdentity): boolean =>
  one.space === undefined || (one.space === space && one.started !== "" && bootOf(one) === bootId);

/** A negative `pid` stands for a group. */
export function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) !== "ESRCH";
  }
}

/** With `last`, the host and time of its last sign of life, a process of this machine's earlier boot is known for dead. */
export function sightOf(one: ProcessIdentity, last?: { host: unknown; at: number }): Sight {
  if (!isOfThisSpace(one)) {
    const isBeforeBoot = last?.host === hostname() && last.at < Date.now() - uptime() * 1000;
    return isBeforeBoot && bootOf(one) !== bootId ? "dead" : "unseen";
  }
  if (bootOf(one) !== bootId) return "dead";
  const facts = factsOf(one.pid);
  if (facts) return facts.started === one.started && !facts.isZombie ? "alive" : "dead";
  return exists(one.pid) ? "unseen" : "dead";
}

const PS_EVERY_MS = 5000;
let lastLook: { pid: number; started: string; sight: Sight; at: number } | undefined;

/** For a caller that polls. Where each look starts `ps`, it is enough in between that the pid is still in use. */
export function recentSightOf(...[one, last]: Parameters<typeof sightOf>): Sight {
  if (hasProc || !isOfThisSpace(one)) return sightOf(one, last);
  const { pid, started } = one;
  const known = lastLook?.pid === pid && lastLook.started === started ? lastLook : undefined;
  if (known && performance.now() - known.at < PS_EVERY_MS) return exists(pid) ? known.sight : "dead";
  lastLook = { pid, started, sight: sightOf(one, last), at: performance.now() };
  return lastLook.sight;
}

/** The live processes that started no earlier than `since`, in the same boot. Without it, all that can be seen. */
export function processesSince(since: ProcessIdentity | null): ProcessFacts[] {
  const all = hasProc
    ? readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? fromProc(Number(name)) : []))
    : fromPs(["-ax"]);
  const timeOf = ({ started }: ProcessIdentity) => Number(started.split("/")[1]);
  return all.filter(
    (one) => !one.isZombie && (!since || (bootOf(one) === bootOf(since) && timeOf(one) >= timeOf(since))),
  );
}

export function sendSignal(processes: readonly { pid: number }[], name: NodeJS.Signals): void {
  for (const { pid } of processes) {
    try {
      process.kill(pid, name);
    } catch {
      // It has ended in the meantime, or runs as another user.
    }
  }
}
