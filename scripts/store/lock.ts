// One process owns a run. The owner file names it by identity, so a dead owner is seen at once, with no waiting. For
// those who cannot see the owner, as from a sandbox or another host, the file's modification time is its heartbeat.
import { closeSync, fstatSync, futimesSync, lstatSync, readFileSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { dirname, sep } from "node:path";
import { isIdentity, ownIdentity, recentSightOf, type ProcessIdentity } from "../process/identity.ts";
import type { OwnFolder } from "../process/own-folder.ts";
import { errorCode, EXIT, UserError } from "../util/errors.ts";

export interface Owner extends ProcessIdentity {
  host: string;
  /** A `request` owner only applies one command, and is gone in a moment. */
  kind: "engine" | "request";
  since: string;
  /** In the copy of a run whose engine is on another machine: until when that engine counts as alive. */
  until?: string;
  /** Not in the file: only its heartbeat says that it is alive. */
  isUnseen?: boolean;
}

export const OWNER_FILE = "owner.json";
const HEARTBEAT_MS = 2000;
export const STALE_AFTER_MS = 30_000;

const isStale = (beatAt: number) => Date.now() - beatAt > STALE_AFTER_MS;

export function liveOwner(lockFile: string): Owner | null {
  let owner: Owner | null;
  let beatAt: number;
  try {
    if (!statSync(lockFile).isFile()) return null;
    owner = JSON.parse(readFileSync(lockFile, "utf8")) as Owner | null;
    // After the text, so that a new owner is never judged by its forerunner's heartbeat.
    beatAt = statSync(lockFile).mtimeMs;
  } catch {
    // A power cut can leave the file empty, and its writer is gone then too.
    return null;
  }
  if (owner?.kind !== "engine" && owner?.kind !== "request") return null;
  if (typeof owner.until === "string") return Date.parse(owner.until) > Date.now() ? owner : null;
  if (!isIdentity(owner)) return null;
  const sight = recentSightOf(owner, { host: owner.host, at: beatAt });
  if (sight === "unseen") return isStale(beatAt) ? null : { ...owner, isUnseen: true };
  return sight === "alive" ? owner : null;
}

const holds = new Set<Hold>();

class Hold {
  readonly #folder: OwnFolder;
  readonly #file: string;
  readonly #text: string;
  /** The heartbeat goes through this, so that it can never reach a later owner's file. */
  readonly #descriptor: number;
  readonly #timer: NodeJS.Timeout;
  #isLost = false;

  constructor(folder: OwnFolder, file: string, owner: Owner) {
    this.#folder = folder;
    this.#file = file;
    this.#text = JSON.stringify(owner);
    if (lstatSync(file, { throwIfNoEntry: false })?.isDirectory()) folder.remove(file);
    folder.write(file, this.#text);
    this.#descriptor = folder.open(file);
    this.#timer = setInterval(() => this.#beat(), HEARTBEAT_MS).unref();
    holds.add(this);
  }

  /** Whether `path` is in the locked folder, and this process may no longer write there. */
  forbids(path: string): boolean {
    return `${path}${sep}`.startsWith(`${this.#folder.path}${sep}`) && this.#checkIfLost();
  }

  release(): void {
    if (!holds.delete(this)) return;
    clearInterval(this.#timer);
    const isLost = this.#checkIfLost();
    closeSync(this.#descriptor);
    if (!isLost) this.#folder.remove(this.#file);
  }

  #checkIfLost(): boolean {
    if (this.#isLost) return true;
    try {
      this.#isLost = readFileSync(this.#file, "utf8") !== this.#text;
    } catch (error) {
      if (errorCode(error) === "ESTALE") return (this.#isLost = true);
      if (errorCode(error) !== "ENOENT") return false;
      // Another owner can have come and gone only if the heartbeat had stopped. Otherwise it was deleted, as by `git clean`.
      this.#isLost = isStale(fstatSync(this.#descriptor).mtimeMs);
    }
    return this.#isLost;
  }

  #beat(): void {
    try {
      if (!this.#checkIfLost()) futimesSync(this.#descriptor, new Date(), new Date());
    } catch {
      // The next beat makes up for it. If none does, the lock may be taken, and the check before each write shows that.
    }
  }
}

/** Throws if `path` is in a folder whose lock this process took, and has lost. It costs one small read. */
export function assertLockHeld(path: string): void {
  for (const hold of holds) {
    if (!hold.forbids(path)) continue;
    throw new UserError(
      `Another process took over this run's lock, so this one has stopped writing. That happens when an owner that cannot be seen, as from a sandbox, is suspended for ${STALE_AFTER_MS / 1000} s.`,
      "Nothing is lost. `orchestrate status` shows whether the run has an engine; if not, `orchestrate resume` carries it on.",
      EXIT.paused,
    );
  }
}

export async function tryLock(lockFile: string, kind: Owner["kind"]): Promise<{ release(): void } | { owner: Owner }> {
  // Not imported above, since commands that only read must be quick.
  const [{ OwnFolder }, { exclusively }] = await Promise.all([
    import("../process/own-folder.ts"),
    import("./mutex.ts"),
  ]);
  const folder = new OwnFolder(dirname(lockFile));
  // So that two processes cannot both replace one dead owner.
  return exclusively(folder, lockFile, () => {
    const owner = liveOwner(lockFile);
    if (owner) return { owner };
    return new Hold(folder, lockFile, { ...ownIdentity(), host: hostname(), kind, since: new Date().toISOString() });
  });
}

/** Waits for owners that only apply a request, but not for an engine. */
export async function takeLock(lockFile: string, kind: Owner["kind"]): ReturnType<typeof tryLock> {
  for (;;) {
    const result = await tryLock(lockFile, kind);
    if ("release" in result || result.owner.kind === "engine") return result;
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
}

type RunFolder = { file(name: string): string };

export const ownerFile = (workspace: RunFolder): string => workspace.file(OWNER_FILE);

/** Held by the process that follows the run's pull request, which owns the run only during a repair. */
export const followerFile = (workspace: RunFolder): string => workspace.file("follower.json");

/** An engine, or a command that is applying a request. */
export const hasOwner = (workspace: RunFolder): boolean => liveOwner(ownerFile(workspace)) !== null;

export const hasEngine = (workspace: RunFolder): boolean => liveOwner(ownerFile(workspace))?.kind === "engine";

export const hasFollower = (workspace: RunFolder): boolean => liveOwner(followerFile(workspace)) !== null;
