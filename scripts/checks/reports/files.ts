// Finds and reads files that a check has written, and that may therefore be links, pipes or endless.
import { constants, type Dirent } from "node:fs";
import { open, readdir, realpath } from "node:fs/promises";
import { join } from "node:path";

const MAX_FILE_BYTES = 32 * 2 ** 20;
const MAX_TOTAL_BYTES = 256 * 2 ** 20;
const NEVER_ENTERED = new Set([".git", "node_modules", ".venv", ".tox", ".gradle"]);

/** For one check's reports, which share a limit. */
export class ReportFiles {
  #bytesLeft = MAX_TOTAL_BYTES;

  /** Null unless it is a plain file within the limits, with no link on the way. */
  async read(path: string): Promise<string | null> {
    try {
      if ((await realpath(path)) !== path) return null;
      const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      try {
        const stats = await file.stat();
        if (!stats.isFile() || stats.size > Math.min(MAX_FILE_BYTES, this.#bytesLeft)) return null;
        this.#bytesLeft -= stats.size;
        const { buffer, bytesRead } = await file.read(Buffer.alloc(stats.size), 0, stats.size, 0);
        return new TextDecoder().decode(buffer.subarray(0, bytesRead));
      } finally {
        await file.close();
      }
    } catch {
      return null;
    }
  }
}

/** By name. None if it cannot be listed. */
export async function entriesOf(folder: string): Promise<Dirent[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  return entries.sort((one, other) => (one.name < other.name ? -1 : 1));
}

/** The paths, from `top`, of all that lies in `start` and in the folders that `enters` allows. It follows no link. */
export async function walk(top: string, start: string, enters: (path: string) => boolean): Promise<string[]> {
  const found = (await entriesOf(join(top, start))).map(async (entry) => {
    const path = join(start, entry.name);
    const isEntered = entry.isDirectory() && !NEVER_ENTERED.has(entry.name) && enters(path);
    return isEntered ? await walk(top, path, enters) : [path];
  });
  return (await Promise.all(found)).flat();
}
