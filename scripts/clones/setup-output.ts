// What `setup` made in a clone. Keeping it makes the next `setup` cheap; keeping anything else could make a check pass
// that should fail.
import { lstatSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Clone } from "../git/clone.ts";

export interface SetupOutput {
  commit: string;
  /** By untracked entry, such as `node_modules`. */
  entries: Map<string, Stamps>;
}

const untrackedEntries = async (clone: Clone) => (await clone.untracked()).map((entry) => entry.replace(/\/$/, ""));

export async function recordOutput(clone: Clone, commit: string): Promise<SetupOutput> {
  const entries = new Map<string, Stamps>();
  for (const entry of await untrackedEntries(clone)) entries.set(entry, await stampAll(clone.folder, entry));
  return { commit, entries };
}

/**
 * Deletes every untracked file that `setup` did not make. An entry goes whole if anything of setup's in it was changed
 * afterwards, or if it has a path outside `accepted`: what setup built from one task's files must not serve another.
 */
export async function pruneToOutput(clone: Clone, output: SetupOutput, accepted: ReadonlySet<string>): Promise<void> {
  for (const entry of await untrackedEntries(clone)) {
    const made = output.entries.get(entry);
    const now =
      made && [...made.keys()].every((path) => accepted.has(path)) ? await stampAll(clone.folder, entry) : null;
    if (!made || !now || [...made].some(([path, stamp]) => now.get(path) !== stamp)) {
      await clone.files.removeTree(entry);
      continue;
    }
    for (const path of now.keys()) if (!made.has(path)) await clone.files.removeTree(path);
  }
}

// Tells whether a file has been touched, without reading it.

/** By path within the clone. */
export type Stamps = Map<string, string>;

/** The change time is part of it because, unlike the modification time, no program can set it back. */
export function stampOf(folder: string, path: string): string {
  try {
    const stats = lstatSync(join(folder, path));
    return stats.isDirectory() ? "folder" : `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
  } catch {
    return "absent";
  }
}

/** `entry` and everything in it. Links are not followed. */
export async function stampAll(folder: string, entry: string): Promise<Stamps> {
  const stamps: Stamps = new Map([[entry, stampOf(folder, entry)]]);
  for (const [path, stamp] of stamps) {
    if (stamp !== "folder") continue;
    for (const name of await readdir(join(folder, path)))
      stamps.set(`${path}/${name}`, stampOf(folder, `${path}/${name}`));
  }
  return stamps;
}
