// One process owns a run. The owner file names it by identity, so a dead owner is seen at once, with no waiting.
import { mkdirSync, rmSync } from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { identify, isAlive, type ProcessIdentity } from "../process/identity.ts";
import { must } from "../util/errors.ts";
import { readText, writeWhole } from "./files.ts";

export interface Owner extends ProcessIdentity {
  host: string;
  /** A `request` owner only applies one command, and is gone in a moment. */
  kind: "engine" | "request";
  since: string;
  /** In the copy of a run whose engine is on another machine: until when that engine counts as alive. */
  until?: string;
}

export function liveOwner(lockFile: string): Owner | null {
  try {
    const owner = JSON.parse(readText(lockFile) ?? "null") as Owner | null;
    if (owner?.until) return Date.parse(owner.until) > Date.now() ? owner : null;
    return owner && isAlive(owner) ? owner : null;
  } catch {
    // A power cut can leave the file empty, and its writer is gone then too.
    return null;
  }
}

export async function tryLock(lockFile: string, kind: Owner["kind"]): Promise<{ release(): void } | { owner: Owner }> {
  const { lock } = await import("proper-lockfile");
  mkdirSync(dirname(lockFile), { recursive: true });
  // Held only for the few lines below, so that two processes cannot both replace one dead owner.
  const retries = { retries: 400, factor: 1, minTimeout: 15, maxTimeout: 40, randomize: true };
  const unlock = await lock(lockFile, { realpath: false, stale: 2000, retries });
  try {
    const owner = liveOwner(lockFile);
    if (owner) return { owner };
    const self = must(identify(process.pid), "identity of this process");
    writeWhole(
      lockFile,
      JSON.stringify({ ...self, host: hostname(), kind, since: new Date().toISOString() } satisfies Owner),
    );
    return { release: () => rmSync(lockFile, { force: true }) };
  } finally {
    await unlock();
  }
}

/** Waits for owners that only apply a request, but not for an engine. */
export async function takeLock(lockFile: string, kind: Owner["kind"]): ReturnType<typeof tryLock> {
  for (;;) {
    const result = await tryLock(lockFile, kind);
    if ("release" in result || result.owner.kind === "engine") return result;
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
}

export const ownerFile = (workspace: { file(name: string): string }): string => workspace.file("owner.json");
