// Starts programs so that they, and all that they start, can be found and stopped, even by a later engine.
import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { randomUUID } from "node:crypto";
import { constants } from "node:os";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Env } from "../util/secrets.ts";
import { awaitEnd, killFamily, marked, membersOf, stopFamily, TERM_GRACE_MS, type Family } from "./family.ts";
import { identify, isOfThisSpace, ownIdentity, sendSignal } from "./identity.ts";
import { OwnFolder } from "./own-folder.ts";
import { awaitRelays, readToEnd } from "./pipes.ts";
import { engineLine, leaderLine, readRecords } from "./records.ts";
import type { Launch } from "./sandbox/mechanism.ts";
import { startWatchdog, WATCHDOG_ACTS_WITHIN_MS } from "./watchdog.ts";

export interface ProgramOptions extends Launch {
  cwd: string;
  /** It is stopped after this long if the engine has died. While the engine lives, that is up to the caller. */
  limitSec: number;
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

export class Supervisor {
  readonly #records: OwnFolder;
  /** One for all the short commands, which are too many to have a record each. */
  readonly #commandsMark = randomUUID();
  #dismissWatchdog: (() => void) | undefined;

  /** `records` is a folder of this run's that holds one file for each running program. Nothing is written yet. */
  constructor(records: string) {
    this.#records = new OwnFolder(records, dirname(records));
  }

  /** For whoever has become the owner of the records. `env` is the engine's own. */
  async open(env: Env): Promise<void> {
    await this.stopLeftovers();
    // Nobody waits for a dead engine's commands, so their time is up at once.
    this.#records.append(this.#commandsMark, engineLine(ownIdentity(), 0));
    this.#dismissWatchdog = startWatchdog(this.#records.path, env);
  }

  /** Once all its programs have ended. */
  close(): void {
    this.#dismissWatchdog?.();
    this.#dismissWatchdog = undefined;
    this.#records.remove(this.#commandsMark);
  }

  /** The environment for a short command, such as git, that is to be stopped if the engine dies. */
  forCommand(env: Env): Env {
    return marked(env, this.#commandsMark);
  }

  start({ command, args, cwd, env, limitSec, lingerMs = 0, isWrapper }: ProgramOptions): Program {
    const mark = randomUUID();
    // Recorded first: a crash right after the spawn must not leave a program that nobody knows of.
    this.#records.append(mark, engineLine(ownIdentity(), Date.now() + limitSec * 1000));
    const child = spawn(command, args, { cwd, env: marked(env, mark), detached: true });
    // A program need not read its input.
    child.stdin.on("error", () => {});
    const leader = child.pid === undefined ? null : identify(child.pid);
    if (leader) this.#records.append(mark, leaderLine(leader));
    const family: Family = { mark, engine: ownIdentity(), leader, group: child.pid };

    let killTimer: NodeJS.Timeout | undefined;
    let running = true;
    const exited = new Promise<number>((resolve, reject) => {
      child.on("error", reject);
      child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
    }).finally(async () => {
      running = false;
      clearTimeout(killTimer);
      await awaitEnd(family, lingerMs);
      if (!killTimer) await awaitRelays(child);
      await killFamily(family);
      this.#records.remove(mark);
      await readToEnd(child);
    });
    const stop = () => {
      if (running && !killTimer) {
        const asked = membersOf(family).filter(({ pid }) => !isWrapper || pid !== child.pid);
        sendSignal(asked, "SIGTERM");
        killTimer = setTimeout(() => sendSignal(membersOf(family), "SIGKILL"), TERM_GRACE_MS);
      }
      return running;
    };
    return { child, exited, stop };
  }

  /** Stops whatever an earlier engine left running. */
  async stopLeftovers(): Promise<void> {
    const families = readRecords(this.#records.path);
    await Promise.all(families.map(stopFamily));
    for (const { mark } of families) this.#records.remove(mark);
    // What cannot be seen from here is stopped by its own engine's watchdog, which sees the record go.
    const isOutOfReach = ({ engine }: Family) => !ownIdentity().started || (engine && !isOfThisSpace(engine));
    if (families.some(isOutOfReach)) await sleep(WATCHDOG_ACTS_WITHIN_MS);
  }
}
