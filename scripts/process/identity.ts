// A pid alone may have been reused, so a process is known by its pid and the moment that it started.
import { execFileSync } from "node:child_process";
import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync } from "node:fs";

export interface ProcessIdentity {
  pid: number;
  started: string;
}

export interface ProcessFacts extends ProcessIdentity {
  parent: number;
  group: number;
  /** Whether its environment holds this text. */
  carries(mark: string): boolean;
}

const statBuffer = Buffer.alloc(1024);
const hasProc = existsSync("/proc/self/stat");
const bootId = hasProc ? readOrEmpty("/proc/sys/kernel/random/boot_id").trim() : "";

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
  const stat = readStat(pid);
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!stat || fields[0] === "Z") return [];
  const carries = (mark: string) => readOrEmpty(`/proc/${pid}/environ`).includes(mark);
  return [{ pid, started: `${bootId}/${fields[19]}`, parent: Number(fields[1]), group: Number(fields[2]), carries }];
}

function fromPs(selection: string[]): ProcessFacts[] {
  let table: string;
  try {
    const args = [...selection, "-wwE", "-o", "pid=,ppid=,pgid=,state=,lstart=,command="];
    table = execFileSync("ps", args, {
      encoding: "utf8",
      maxBuffer: 2 ** 28,
      env: { PATH: "/bin:/usr/bin", LC_ALL: "C", TZ: "UTC" },
    });
  } catch {
    // ps exits 1 when no process matches.
    return [];
  }
  return table.split("\n").flatMap((line) => {
    const [, pid, parent, group, state = "Z", date = "", rest = ""] =
      /^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\S+)\s+(.{24})(.*)/.exec(line) ?? [];
    if (state.startsWith("Z")) return [];
    const started = `/${Date.parse(`${date} UTC`)}`;
    return [
      {
        pid: Number(pid),
        started,
        parent: Number(parent),
        group: Number(group),
        carries: (mark) => rest.includes(mark),
      },
    ];
  });
}

export function identify(pid: number): ProcessIdentity | null {
  const [facts] = hasProc ? fromProc(pid) : fromPs(["-p", String(pid)]);
  return facts ? { pid, started: facts.started } : null;
}

export const isAlive = ({ pid, started }: ProcessIdentity): boolean => identify(pid)?.started === started;

/** The processes that started no earlier than `since`, in the same boot. */
export function processesSince(since: ProcessIdentity): ProcessFacts[] {
  const all = hasProc
    ? readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? fromProc(Number(name)) : []))
    : fromPs(["-ax"]);
  const [boot, time] = since.started.split("/");
  return all.filter(({ started }) => started.startsWith(`${boot}/`) && Number(started.split("/")[1]) >= Number(time));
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
