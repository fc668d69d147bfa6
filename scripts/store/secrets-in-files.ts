// The secrets in the user's own files: those that `copy` puts into every clone, and env files.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { errorCode } from "../util/errors.ts";
import { secretsInFile } from "../util/secret-sources.ts";

// `copy` may name a whole folder of data or packages. Secrets are in small files near its top.
const MAX_PATHS = 2000;
const MAX_FILE_BYTES = 256_000;
const PACKAGES = /^(node_modules|site-packages|\.git)$/;

export function secretsInFiles(root: string, entries: readonly string[]): string[] {
  const found: string[][] = [];
  /** What is left of each folder that has been met. They take turns, so that a large one cannot use up the limit. */
  const folders: string[][] = [];
  const visit = (path: string) => {
    try {
      const stats = statSync(path);
      if (stats.isDirectory() && !PACKAGES.test(basename(path))) {
        folders.push(
          readdirSync(path)
            .slice(0, MAX_PATHS)
            .map((name) => join(path, name)),
        );
      } else if (stats.isFile() && stats.size <= MAX_FILE_BYTES) {
        const bytes = readFileSync(path);
        if (!bytes.includes(0)) found.push(secretsInFile(path, bytes.toString()));
      }
    } catch (error) {
      // What cannot be read can neither be copied nor leak.
      if (!errorCode(error)) throw error;
    }
  };
  for (const entry of entries) visit(resolve(root, entry));
  for (let count = 0; count < MAX_PATHS && folders.length > 0; count++) {
    const [path, ...rest] = folders.shift() ?? [];
    if (path) visit(path);
    if (rest.length > 0) folders.push(rest);
  }
  return found.flat();
}
