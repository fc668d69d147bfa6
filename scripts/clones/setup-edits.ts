// What `setup` does to files that a reset puts back: tracked ones, such as a lockfile, and git's config and hooks.
import { createHash } from "node:crypto";
import { lstatSync, readFileSync, readlinkSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import type { Clone } from "../git/clone.ts";
import { isManifestOf } from "../model/lockfiles.ts";
import { entriesOf } from "../process/sandbox/real-paths.ts";
import type { TaskWords } from "./named-files.ts";

/** Null for a file that is gone. */
type Content = { bytes: Buffer; mode: number } | { link: string } | null;

/** By path within the clone. */
export type Edits = ReadonlyMap<string, Content>;

const MAX_EDITED_BYTES = 20_000_000;

const statsOf = ({ files, folder }: Clone, path: string) => {
  try {
    return files.linkAt(dirname(path)) ? undefined : lstatSync(join(folder, path));
  } catch {
    return undefined;
  }
};

function contentOf(clone: Clone, path: string): Content {
  const [stats, file] = [statsOf(clone, path), join(clone.folder, path)];
  if (stats?.isSymbolicLink()) return { link: readlinkSync(file) };
  return stats?.isFile() ? { bytes: readFileSync(file), mode: stats.mode } : null;
}

const digestOf = (content: Content) =>
  content && "bytes" in content
    ? `${content.mode & 0o100} ${createHash("sha256").update(content.bytes).digest("hex")}`
    : JSON.stringify(content);

export const digestAt = (clone: Clone, path: string): string => digestOf(contentOf(clone, path));

export function gitFilesOf(clone: Clone): Edits {
  const hooks = entriesOf(join(clone.folder, ".git/hooks")).map(({ name }) => `.git/hooks/${name}`);
  return new Map([".git/config", ...hooks].map((path) => [path, contentOf(clone, path)]));
}

export function gitEditsSince(clone: Clone, before: Edits): Edits {
  return new Map([...gitFilesOf(clone)].filter(([path, now]) => digestOf(now) !== digestOf(before.get(path) ?? null)));
}

/** Null if they cannot be kept in memory and made again. */
export async function trackedEdits(clone: Clone): Promise<Edits | null> {
  const paths = await clone.git.list(["ls-files", "-z", "--modified"]);
  const bytes = paths.reduce((sum, path) => sum + (statsOf(clone, path)?.size ?? 0), 0);
  const isOdd = (path: string) => path.includes("\uFFFD") || statsOf(clone, path)?.isDirectory();
  if (bytes > MAX_EDITED_BYTES || paths.length > 1000 || paths.some(isOdd)) return null;
  return new Map(paths.map((path) => [path, contentOf(clone, path)]));
}

export function makeAgain({ files }: Clone, edits: Edits): void {
  for (const [path, content] of edits) {
    if (!content) files.remove(path);
    else if ("link" in content) files.link(content.link, path, { isSymbolic: true });
    else files.write(path, content.bytes, { mode: content.mode });
  }
}

export interface AgentsWork {
  start: string;
  /** The tracked files that `setup` changed, each with its digest. */
  rewritten: readonly (readonly [string, string])[];
  /** What is about to be staged. */
  touched: readonly string[];
  /** All that differs from the index. */
  uncommitted: readonly string[];
  task: TaskWords | undefined;
  isAsSetupLeftIt(path: string): boolean;
}

/**
 * Takes what `setup` rewrote out of the index, where `git add -A` has put it, and returns `touched` without it. The
 * files stay as they are. A lockfile is the agent's own if it changed the manifest, or wrote it as its task asks.
 */
export async function withoutRewrites(clone: Clone, work: AgentsWork): Promise<string[]> {
  const { start, touched, uncommitted, task } = work;
  const words = [task?.text, ...(task?.pathsAllowed ?? [])].join("\n");
  const isAskedFor = (path: string) => words.includes(posix.basename(path)) && !work.isAsSetupLeftIt(path);
  const same = new Set(
    work.rewritten.flatMap(([path, digest]) => (digestAt(clone, path) === digest && !isAskedFor(path) ? path : [])),
  );
  if (same.size === 0) return [...touched];
  const staged = await clone.git.list(["diff-index", "--cached", "--name-only", "-z", start]);
  const own = [...staged, ...touched].filter((path) => !same.has(path));
  const strays = new Set([...same].filter((path) => !own.some((manifest) => isManifestOf(manifest, path))));
  const unstaged = new Set(uncommitted);
  const added = staged.filter((path) => strays.has(path) && !unstaged.has(path));
  if (added.length > 0) {
    const flags = ["--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"];
    await clone.git.run(["--literal-pathspecs", "reset", ...flags, start], { input: added.join("\0") });
  }
  return touched.filter((path) => !strays.has(path));
}
