import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, errorMessage, UserError } from "../util/errors.ts";

/** The file's text without a BOM, or null if there is no such file. */
export function readText(path: string, maxBytes = Infinity): string | null {
  try {
    const { size } = statSync(path);
    if (size > maxBytes) {
      throw new UserError(`${path} has ${size} bytes, over the limit of ${maxBytes / 1e6} MB.`, "Make it smaller.");
    }
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    const code = errorCode(error);
    if (code === "ENOENT" || code === "ENOTDIR") return null;
    if (code !== "EISDIR" && code !== "EACCES") throw error;
    throw new UserError(`${path} cannot be read (${errorMessage(error)}).`, "Name a file that you may read.");
  }
}

/**
 * Replaces the file whole, and keeps its mode. With `flush`, it is on disk on return. The libraries for this write
 * through links and handle signals, and neither may happen here.
 */
export function writeWhole(path: string, text: string, options: { flush?: boolean; mode?: number } = {}): void {
  const { flush = false, mode = statSync(path, { throwIfNoEntry: false })?.mode } = options;
  const draft = `${path}.${process.pid}.tmp`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, text, { flush, mode });
  renameSync(draft, path);
}

export const writeDurably = (path: string, text: string): void => writeWhole(path, text, { flush: true });
