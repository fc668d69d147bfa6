// The secrets of a user's other projects. No list says where those are, so the likely folders are searched.
import { readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { WORKSPACES } from "../../model/names.ts";
import { isEnvFile, secretsInFile } from "../../util/secret-sources.ts";
import { entriesOf, realPath } from "./real-paths.ts";

const MAX_FOLDERS = 10_000;
/** Each hidden path costs time at the start of every command, and under Landlock so does each entry beside it. */
const MAX_FOUND = 200;
const MAX_ENTRIES = 1000;
const MAX_FILE_BYTES = 256_000;

/** These are large, and hold other people's files. */
const UNWALKED = /^\.|^(node_modules|site-packages|__pycache__|vendor|target|Library|Pictures|Music|Movies)$|@v\d/;

/** A name such as `go.env` is also used for a tool's own settings, which it must be able to read. */
function isPrivate(path: string, name: string): boolean {
  if (!isEnvFile(name)) return false;
  if (name.startsWith(".")) return true;
  try {
    return statSync(path).size <= MAX_FILE_BYTES && secretsInFile(name, readFileSync(path, "utf8")).length > 0;
  } catch {
    return false;
  }
}

export interface Whereabouts {
  home: string;
  /** The repository's worktrees. Git knows their own env files, so only repositories inside them count. */
  checkouts: readonly string[];
  /** Hidden as a whole. */
  state: readonly string[];
}

/** Env files and workspaces below the home folder and beside the checkout, the shallowest first. */
export function secretsOfOtherProjects({ home, checkouts, state }: Whereabouts): string[] {
  const own = new Set(checkouts.map(realPath));
  const beside = [...own].map((checkout) => dirname(checkout)).filter((folder) => !["/", "/tmp"].includes(folder));
  const skipped = new Set(state.map(realPath));
  // Whether each folder belongs to this repository. The loop also visits what it adds.
  const folders = new Map([...own, ...beside, realPath(home)].map((folder) => [folder, own.has(folder)]));
  const found: string[] = [];
  for (const [folder, isInCheckout] of folders) {
    const entries = entriesOf(folder);
    if (entries.length > MAX_ENTRIES) continue;
    const isOwn = own.has(folder) || (isInCheckout && !entries.some(({ name }) => name === ".git"));
    for (const entry of entries) {
      const path = join(folder, entry.name);
      const isSecret = entry.isDirectory() ? entry.name === WORKSPACES : entry.isFile() && isPrivate(path, entry.name);
      if (isSecret && !isOwn && found.push(path) === MAX_FOUND) return found;
      const isWalked = entry.isDirectory() && !UNWALKED.test(entry.name) && !skipped.has(path);
      if (isWalked && !folders.has(path) && folders.size < MAX_FOLDERS) folders.set(path, isOwn);
    }
  }
  return found;
}
