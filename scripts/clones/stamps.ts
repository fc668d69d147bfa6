// Tells whether a file has been touched, without reading it.
import { lstatSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";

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
