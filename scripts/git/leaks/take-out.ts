// A run's branches only move forward, so a commit with a secret or a huge file must never become a task's. Another takes its place.
import { commitFiles } from "../file-tree.ts";
import { changedFiles, commitTree, isAncestor, isDeleted, mergeTrees } from "../history.ts";
import type { Repository } from "../repository.ts";
import type { Leak } from "./judge-text.ts";
import { isOneCleanCommit, scan, type ScanOptions } from "./scan.ts";

export interface TakenOut {
  /** All of the work as one commit, less the changes to `paths`. */
  commit: string;
  leaks: Leak[];
  /** Empty if the leaks were only in the history. */
  paths: string[];
}

/** Null if what `commit` adds to `start` holds neither. */
export async function takeOutLeaks(
  repository: Repository,
  { start, commit, message }: { start: string; commit: string; message: string },
  options: ScanOptions,
): Promise<TakenOut | null> {
  const { git } = repository;
  const sinceStart = { ...options, known: [start, ...options.known] };
  if (await isOneCleanCommit(repository, commit, sinceStart)) return null;
  const inHistory = await scan(repository, [commit], sinceStart);
  if (inHistory.leaks.size === 0) return null;

  // What the agent merged stays merged. A conflict's markers stay in a file that is put back, where a gate finds them.
  let parent = start;
  for (const other of inHistory.boundary) {
    if (await isAncestor(git, other, parent)) continue;
    parent = await commitTree(git, (await mergeTrees(git, parent, other)).tree, [parent, other], "Merge");
  }
  const whole = await commitTree(git, `${commit}^{tree}`, [parent], message);
  const leaks = (await scan(repository, [whole], { ...options, known: [parent] })).leaks.get(whole);
  if (!leaks) return { commit: whole, leaks: [...inHistory.leaks.values()].flat(), paths: [] };

  // An encrypted file that was moved comes back, or it would seem to have been deleted.
  const paths = [
    ...new Set(leaks.flatMap(({ path, source }) => [path, source].filter((one) => typeof one === "string"))),
  ];
  const undone = (await changedFiles(git, whole, parent)).filter(({ path }) => paths.includes(path));
  const files = new Map(undone.map((file) => [file.path, isDeleted(file) ? null : file]));
  const restored = await commitFiles(repository, { parent: whole, files, isWhole: false, message });
  return { commit: await commitTree(git, `${restored}^{tree}`, [parent], message), leaks, paths };
}
