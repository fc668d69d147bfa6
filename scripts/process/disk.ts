import { statfsSync } from "node:fs";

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
