import { listSome, oneLine } from "../util/text.ts";
import { diffstat } from "./tables.ts";

/** What merging a run's result into the user's HEAD would change. */
export interface MergeDiff {
  into: string;
  files: number;
  /** Of the files that merge cleanly. */
  added: number;
  deleted: number;
  /** The first 50 of each. */
  paths: string[];
  conflicts: string[];
}

export function mergeDiffLine(diff: MergeDiff): string {
  const { into, files, paths, conflicts } = diff;
  if (files === 0) return oneLine(`Diff: none, since ${into} has all of it already`);
  const named = paths.slice(0, 5).join(", ") + (files > 5 ? ` and ${files - 5} more` : "");
  const clashes = conflicts.length > 0 ? `; it conflicts in ${listSome(conflicts, 5)}` : "";
  return oneLine(`Diff: a merge into ${into} would change ${diffstat({ changes: diff })} (${named})${clashes}`, 1000);
}
