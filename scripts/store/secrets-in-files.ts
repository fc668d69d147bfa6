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
  const paths = entries.map((entry) => resolve(root, entry));
  const found: string[][] = [];
  // The list grows as folders are met.
  for (const path of paths) {
    try {
      const stats = statSync(path);
      if (stats.isDirectory() && !PACKAGES.test(basename(path))) {
        const names = readdirSync(path).slice(0, Math.max(MAX_PATHS - paths.length, 0));
        paths.push(...names.map((name) => join(path, name)));
      } else if (stats.isFile() && stats.size <= MAX_FILE_BYTES) {
        const bytes = readFileSync(path);
        if (!bytes.includes(0)) found.push(secretsInFile(path, bytes.toString()));
      }
    } catch (error) {
      // What cannot be read can neither be copied nor leak.
      if (!errorCode(error)) throw error;
    }
  }
  return found.flat();
}
