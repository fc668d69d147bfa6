// Starts programs so that they, and all that they start, can be found and stopped, even by a later engine.
import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { must } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { identify, processesSince, sendSignal, type ProcessIdentity } from "./identity.ts";
import { awaitRelays, readToEnd } from "./pipes.ts";

const MARK = "ORCHESTRATE_PROCESS";
const TERM_GRACE_MS = 2000;

export interface ProgramOptions {
  command: string;
  args: readonly string[];
  cwd: string;
  env: Env;
  /** How long what it started may take to end by itself, once it has exited. */
  lingerMs?: number;
}

export interface Program {
  child: ChildProcessWithoutNullStreams;
  /** The exit code, as a shell would give it, once the output has been read whole and nothing is left running. */
  exited: Promise<number>;
  /** Asks it to end, and soon after makes it. False if it had ended by itself. */
  stop(): boolean;
}

interface Family {
  mark: string;
  /** The engine that started it: nothing older can belong to the family. */
  engine: ProcessIdentity;
  leader: ProcessIdentity | null;
  known?: ProcessIdentity[];
}

export class Supervisor {
  readonly #records: string;
  readonly #engine = must(identify(process.pid), "identity of this process");

  /** `records` is a folder of this run's that holds one file for each running program. */
  constructor(records: string) {
    this.#records = records;
  }

  start({ command, args, cwd, env, lingerMs = 0 }: ProgramOptions): Program {
    const family: Family = { mark: randomUUID(), engine: this.#engine, leader: null };
    const record = join(this.#records, family.mark);
    mkdirSync(this.#records, { recursive: true });
    // Recorded first: a crash right after the spawn must not leave a program that nobody knows of.
    writeFileSync(record, `${this.#engine.pid} ${this.#engine.started}\n`);
    // Marks add up, so a run started by an agent of another run still belongs to that agent.
    const marks = [env[MARK], family.mark].filter(Boolean).join(",");
    const child = spawn(command, args, { cwd, env: { ...env, [MARK]: marks }, detached: true });
    // A program need not read its input.
    child.stdin.on("error", () => {});
    family.leader = child.pid === undefined ? null : identify(child.pid);
    if (family.leader) appendFileSync(record, `${family.leader.pid} ${family.leader.started}\n`);

    let killTimer: NodeJS.Timeout | undefined;
    let running = true;
    const exited = new Promise<number>((resolve, reject) => {
      child.on("error", reject);
      child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
    }).finally(async () => {
      running = false;
      clearTimeout(killTimer);
      const deadline = Date.now() + lingerMs;
      while (Date.now() < deadline && membersOf(family, child.pid).length > 0) await sleep(50);
      if (!killTimer) await awaitRelays(child);
      await killFamily(family, child.pid);
      rmSync(record, { force: true });
      await readToEnd(child);
    });
    const stop = () => {
      if (!running || killTimer) return running;
      // Collected now, since a child that has left the group and the mark is known only while its parent lives.
      const members = membersOf(family, child.pid);
      sendSignal(members, "SIGTERM");
      killTimer = setTimeout(() => sendSignal(membersOf(family, child.pid), "SIGKILL"), TERM_GRACE_MS);
      family.known = members;
      return true;
    };
    return { child, exited, stop };
  }

  /** Stops whatever a dead engine left running. */
  async stopLeftovers(): Promise<void> {
    mkdirSync(this.#records, { recursive: true });
    for (const mark of readdirSync(this.#records)) {
      const lines = readFileSync(join(this.#records, mark), "utf8").split("\n").slice(0, -1);
      const [engine, leader = null] = lines.map((line) => ({ pid: parseInt(line), started: line.split(" ")[1] ?? "" }));
      if (engine) await killFamily({ mark, engine, leader });
      rmSync(join(this.#records, mark), { force: true });
    }
  }
}

/** `group` is given only while this process is the leader's parent; otherwise the id may have been reused. */
function membersOf({ mark, engine, leader, known = [] }: Family, group?: number): ProcessIdentity[] {
  const candidates = processesSince(leader ?? engine).filter(({ pid }) => pid !== process.pid);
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
  return [...members];
}

async function killFamily(family: Family, group?: number): Promise<void> {
  // A process may fork while the others are being killed.
  for (let round = 0; round < 50; round++) {
    const members = membersOf(family, group);
    if (members.length === 0) return;
    sendSignal(members, "SIGKILL");
    await sleep(5 + round * 2);
  }
}
