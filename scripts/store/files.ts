import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { writeFileSync as writeAtomically } from "atomically";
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

/** Replaces the file whole, and has it on disk on return. */
export function writeDurably(path: string, text: string, mode?: number): void {
  writeAtomically(path, text, mode === undefined ? {} : { mode });
}

/** Replaces the file whole, for files that a power cut may take. */
export function writeWhole(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}.tmp`, text);
  renameSync(`${path}.${process.pid}.tmp`, path);
}
