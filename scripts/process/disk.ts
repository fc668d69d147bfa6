import { statfsSync } from "node:fs";
import { chmod, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { errorCode } from "../util/errors.ts";

const NEARLY_FULL_BYTES = 2 ** 20;

/** For when a program has failed. Few of them say that a full disk was the cause, and no task may be blamed for one. */
export function throwIfDiskFull(folder: string): void {
  let freeBytes: number;
  try {
    const { bavail, bsize, blocks } = statfsSync(folder);
    freeBytes = blocks === 0 ? Infinity : bavail * bsize;
  } catch {
    // The folder is gone, and the program's own error says more about that.
    return;
  }
  if (freeBytes < NEARLY_FULL_BYTES) throw new Error(`ENOSPC: no space is left for ${folder}`);
}

/** For what other programs have written. Some, such as Go and Bazel, make their folders read-only. */
export async function removeTree(path: string): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true, maxRetries: 2 });
  await remove().catch(async (error: unknown) => {
    if (errorCode(error) !== "EACCES") throw error;
    await unlock(path);
    await remove();
  });
}

async function unlock(folder: string): Promise<void> {
  // The failed removal may still be at work, and the next one reports whatever remains locked.
  const entries = await chmod(folder, 0o700)
    .then(() => readdir(folder, { withFileTypes: true }))
    .catch(() => []);
  for (const entry of entries) if (entry.isDirectory()) await unlock(join(folder, entry.name));
}
