// One commit's files over another's, made on objects alone.
import { posix } from "node:path";
import type { CommitStore } from "../git/commit-store.ts";
import type { Stored } from "../git/file-tree.ts";
import { isDeleted } from "../git/history.ts";

/**
 * A child of `commit` that has `paths`, files or folders, as `from` has them: what is absent there is deleted.
 * `written` gives the text of files that are neither side's.
 */
export async function overlay(
  commits: CommitStore,
  commit: string,
  from: string,
  paths: readonly string[],
  written: ReadonlyMap<string, string> = new Map(),
): Promise<string> {
  const wanted = new Set(paths);
  const isWanted = (path: string): boolean => wanted.has(path) || (path !== "." && isWanted(posix.dirname(path)));
  const files = new Map<string, string | Stored | null>();
  for (const change of paths.length > 0 ? await commits.changedFiles(commit, from) : [])
    if (isWanted(change.path)) files.set(change.path, isDeleted(change) ? null : change);
  return commits.withFiles(commit, new Map([...files, ...written]), `With files of ${from}, for the checks`);
}
