import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, errorMessage, UserError } from "../util/errors.ts";

const MAX_JSON_BYTES = 50_000_000;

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

/** For our own files, which a crash or a person may have left in any state. Null unless it holds an object. */
export function readJson<T extends object>(path: string, fs = { readText }): T | null {
  try {
    const value: unknown = JSON.parse(fs.readText(path, MAX_JSON_BYTES) ?? "null");
    return typeof value === "object" && !Array.isArray(value) ? (value as T | null) : null;
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof UserError) return null;
    throw error;
  }
}
