// The secrets that git does not list: those of the user's other projects, and those that appear during a run.
import { lstatSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { WORKSPACES } from "../../model/names.ts";
import { isEnvFile, secretsInFile } from "../../util/secret-sources.ts";
import { entriesOf, realPath } from "./real-paths.ts";

const MAX_FOLDERS = 10_000;
/** Each is looked at whenever an agent starts. */
const MAX_WATCHED = 2000;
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

/**
 * Returns the way to list the env files that have been put into `checkouts` since this call. Only a folder that has
 * changed is read again.
 */
export function watchEnvFiles(checkouts: readonly string[]): () => string[] {
  const changedAt = new Map(checkouts.map((checkout) => [checkout, NaN]));
  const found = new Set<string>();
  const look = () => {
    // The loop also visits what it adds.
    for (const [folder, before] of changedAt) {
      const now = changeTimeOf(folder);
      if (now === before) continue;
      changedAt.set(folder, now);
      for (const entry of entriesOf(folder)) {
        const path = join(folder, entry.name);
        if (entry.isFile() && isEnvFile(entry.name)) found.add(path);
        const isWalked = entry.isDirectory() && !UNWALKED.test(entry.name);
        if (isWalked && !changedAt.has(path) && changedAt.size < MAX_WATCHED) changedAt.set(path, NaN);
      }
    }
    return [...found];
  };
  const known = new Set(look());
  return () => look().filter((path) => !known.has(path));
}

function changeTimeOf(folder: string): number {
  try {
    return lstatSync(folder).ctimeMs;
  } catch {
    return 0;
  }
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
