// What has changed in the user's checkout between two looks at it. A look writes nothing, not even git's index.
import { lstatSync } from "node:fs";
import { join } from "node:path";
import type { Repository } from "./repository.ts";

export interface CheckoutState {
  commit: string;
  branch: string;
  /** Each uncommitted file's size and time of change. Ignored files are not looked at. */
  stamps: Map<string, string>;
}

/** The fields before the path, in the lines of a changed, an unmerged and an untracked file. */
const BEFORE_PATH = /^(1( \S+){7}|u( \S+){9}|\?) /;

/** Costs one `git status`. `skipped` are paths below the checkout's top. */
export async function lookAtCheckout({ git, root }: Repository, skipped: readonly string[]): Promise<CheckoutState> {
  const flags = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall"];
  const paths = [".", ...skipped.map((path) => `:(exclude,literal)${path}`)];
  const lines = await git.list(["status", ...flags, "--", ...paths]);
  const header = (name: string) => lines.find((line) => line.startsWith(`# branch.${name} `))?.split(" ")[2] ?? "";
  const uncommitted = lines.filter((line) => BEFORE_PATH.test(line)).map((line) => line.replace(BEFORE_PATH, ""));
  const stamps = new Map(uncommitted.map((path) => [path, stampOf(join(root, path))]));
  return { commit: header("oid"), branch: header("head"), stamps };
}

function stampOf(path: string): string {
  try {
    const stats = lstatSync(path);
    return stats.isDirectory() ? "folder" : `${stats.size} ${stats.ctimeMs}`;
  } catch {
    return "absent";
  }
}

/** Sorted, and with the files that a move of HEAD has changed. */
export async function changedBetween({ git }: Repository, before: CheckoutState, now: CheckoutState) {
  const uncommitted = [...before.stamps.keys(), ...now.stamps.keys()];
  const edited = uncommitted.filter((path) => before.stamps.get(path) !== now.stamps.get(path));
  const diff = ["diff-tree", "-r", "-z", "--name-only", before.commit, now.commit, "--"];
  // A branch with no commit has no id.
  const moved = before.commit === now.commit ? [] : await git.list(diff, { allow: [128] });
  return [...new Set([...edited, ...moved])].sort();
}
