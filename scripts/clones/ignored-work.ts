// Source files that an agent wrote and git ignores. They would go with the clone, and the code that needs them would land.
import { existsSync, lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Clone } from "../git/clone.ts";
import type { Leftover } from "../git/leftovers.ts";
import { isWithin } from "../process/sandbox/rules.ts";
import { listSome } from "../util/text.ts";
import { foldersAbove, NamedFiles, type TaskWords } from "./named-files.ts";

export interface IgnoredWorkOptions {
  task: TaskWords;
  copy: readonly string[];
  /** Older files are what `setup` made. */
  preparedAt: number;
  /** These two are what `save` returned. */
  commit: string;
  untracked: readonly string[];
}

/** Those that the task names, in a commit of their own. */
export async function ignoredWork(clone: Clone, options: IgnoredWorkOptions): Promise<Leftover[]> {
  const { task, copy, preparedAt, commit, untracked } = options;
  const named = new NamedFiles(task, (path) => existsSync(join(clone.folder, path)));
  const search = (path: string, ignored: string): string[] => {
    const stats = lstatSync(join(clone.folder, path), { throwIfNoEntry: false });
    if (!stats || copy.some((entry) => isWithin(path, entry))) return [];
    if (!stats.isDirectory())
      return stats.isFile() && stats.ctimeMs > preparedAt && named.has(path, ignored) ? [path] : [];
    const names = named.mayBeIn(path) ? namesIn(join(clone.folder, path)) : [];
    return names.includes(".git") ? [] : names.flatMap((name) => search(`${path}/${name}`, ignored));
  };
  const entries = untracked.map((entry) => entry.replace(/\/$/, ""));
  // A folder that tools fill may have a tracked file, such as `.gitkeep`.
  const rules = await clone.ignoreRules(
    entries
      .filter((entry) => foldersAbove(entry).every((folder) => named.mayBeIn(folder)))
      .flatMap((entry) => search(entry, entry)),
  );
  if (rules.size === 0) return [];
  return [
    {
      commit: await clone.commitAside(commit, [...rules.keys()]),
      what: listSome([...rules].map(([path, rule]) => `${path} (ignored by ${rule})`)),
      cure: "Your task names it. Commit it with `git add --force`, or mend the rule. If a tool made it, delete it.",
    },
  ];
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    // Such as a database's files, which a container wrote as another user.
    return [];
  }
}
