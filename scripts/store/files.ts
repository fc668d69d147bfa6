import { closeSync, existsSync, fstatSync, lstatSync, openSync, readSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { OwnFolder } from "../process/own-folder.ts";
import { errorCode, errorMessage, UserError } from "../util/errors.ts";

const MAX_JSON_BYTES = 50_000_000;
/** About the longest string that Node can hold. Only the run's own record is read up to this. */
const MAX_TEXT_BYTES = 500_000_000;
const CHUNK_BYTES = 65_536;
const UNREADABLE = ["EISDIR", "EACCES", "EPERM", "ELOOP", "ENXIO", "ENAMETOOLONG"];

/** The file's text without a BOM, or null if there is no such file. A pipe or a device might never end, and is refused. */
export const readText = (path: string, maxBytes = MAX_TEXT_BYTES): string | null => readWhole(path, maxBytes, false);

/** For a path on the command line, which may be a pipe, as `<(...)` is. */
export const readInput = (path: string, maxBytes: number): string | null => readWhole(path, maxBytes, true);

function readWhole(path: string, maxBytes: number, mayBePipe: boolean): string | null {
  const next = "Name a file that you may read.";
  try {
    const stats = statSync(path);
    if (!stats.isFile() && !stats.isDirectory() && !mayBePipe)
      throw new UserError(`${path} is a pipe or a device, not a file.`, next);
    // A pipe has no size, and a file may grow.
    const bytes = stats.size > maxBytes ? null : readStart(path, maxBytes + 1);
    if (bytes && bytes.length <= maxBytes) return new TextDecoder().decode(bytes);
    const size = bytes ? "is" : `has ${stats.size} bytes,`;
    throw new UserError(`${path} ${size} over the limit of ${maxBytes / 1e6} MB.`, "Make it smaller.");
  } catch (error) {
    const code = String(errorCode(error));
    if (code === "ENOENT" || code === "ENOTDIR") return null;
    if (!UNREADABLE.includes(code)) throw error;
    throw new UserError(`${path} cannot be read (${errorMessage(error)}).`, next);
  }
}

/** At most the first `maxBytes`. */
export function readStart(path: string, maxBytes: number): Buffer {
  const descriptor = openSync(path, "r");
  try {
    let buffer = Buffer.allocUnsafe(Math.min(fstatSync(descriptor).size + CHUNK_BYTES, maxBytes));
    let length = 0;
    while (length < maxBytes) {
      if (length === buffer.length) buffer = Buffer.concat([buffer], Math.min(length * 2, maxBytes));
      const count = readSync(descriptor, buffer, length, buffer.length - length, null);
      if (count === 0) break;
      length += count;
    }
    return buffer.subarray(0, length);
  } finally {
    closeSync(descriptor);
  }
}

/** For a file that the user has asked to have edited. If it is their link, it stays one, as in an editor. */
export function saveEdited(path: string, text: string): void {
  const exists = existsSync(path);
  if (!exists && lstatSync(path, { throwIfNoEntry: false }))
    throw new UserError(`${path} is a link to nothing.`, "Mend the link, or remove it.");
  const file = exists ? realpathSync(path) : path;
  new OwnFolder(dirname(file)).write(file, text, { flush: true });
}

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
