// Merges and diffs, done on objects alone, with no checkout.
import { GitError } from "../util/errors.ts";
import {
  attributesOf,
  inheritAttributes,
  mergeDrivers,
  NO_ATTRIBUTES,
  runningIn,
  withAttributes,
} from "./commit-attributes.ts";
import type { Git, GitOptions } from "./git.ts";

export interface Merged {
  /** Holds conflict markers if there are conflicts. */
  tree: string;
  conflicts: string[];
}

export interface FileChange {
  path: string;
  /** The new object, or zeros if the file was deleted. */
  object: string;
  /** Git's, such as 100644; zeros if the file was deleted. */
  mode: string;
  /** The old object, or null if the file was added. */
  was: string | null;
  isSubmodule: boolean;
  added: number;
  deleted: number;
}

export const lineCounts = (files: readonly FileChange[]): { added: number; deleted: number } => ({
  added: files.reduce((sum, { added }) => sum + added, 0),
  deleted: files.reduce((sum, { deleted }) => sum + deleted, 0),
});

export const isDeleted = ({ mode }: FileChange): boolean => mode === "000000";

/** Follows the attributes in `ours`, as `git merge` would on that commit. */
export async function mergeTrees(git: Git, ours: string, theirs: string): Promise<Merged> {
  const plain = await withAttributes(git, NO_ATTRIBUTES, (merger) => merge(merger, ours, theirs));
  // Attributes count only for a file that both sides have changed, which most merges lack.
  if (!plain.sharesFiles) return plain;
  const [attributes, drivers] = await Promise.all([attributesOf(git, ours), mergeDrivers(git)]);
  if (attributes.size + drivers.length === 0) return plain;
  return withAttributes(git, attributes, (merger) =>
    merge(merger, ours, theirs, runningIn(git.folder, drivers, merger.folder)),
  );
}

/** Whether `into` has all the changes of `other`. No merge driver is asked, since one may drop a side. */
export async function changesNothing(git: Git, into: string, other: string): Promise<boolean> {
  const { tree, conflicts } = await withAttributes(git, NO_ATTRIBUTES, (merger) => merge(merger, into, other));
  return conflicts.length === 0 && tree === (await git.text(["rev-parse", `${into}^{tree}`]));
}

async function merge(git: Git, ours: string, theirs: string, flags: string[] = []) {
  const args = ["merge-tree", "--write-tree", "--name-only", "--messages", "-z", "--allow-unrelated-histories"];
  const { stdout, code } = await git.run([...flags, ...args, ours, theirs], { allow: [1] });
  const [paths = "", messages] = stdout.split("\0\0");
  const [tree, ...found] = paths.split("\0").filter(Boolean);
  // An unknown commit also exits 1, but prints no tree.
  if (!tree) throw new GitError(`git could not merge ${theirs} into ${ours}`);
  const conflicts = code === 1 && found.length === 0 ? ["(a renamed folder)"] : found;
  return { tree, conflicts, sharesFiles: Boolean(messages) };
}

/** Follows the attributes in `from`, so that a change has no say in how it is read. */
async function diffTree(git: Git, flags: string[], from: string, to: string, options?: GitOptions): Promise<string> {
  const diff = (differ: Git) => differ.run(["diff-tree", "-r", ...flags, from, to], options);
  return (await withAttributes(git, await attributesOf(git, from), diff)).stdout;
}

export function commitTree(git: Git, tree: string, parents: readonly string[], message: string): Promise<string> {
  return git.text(["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])], { input: `${message}\n` });
}

export async function isAncestor(git: Git, ancestor: string, commit: string): Promise<boolean> {
  if (ancestor === commit) return true;
  return (await git.run(["merge-base", "--is-ancestor", ancestor, commit], { allow: [1] })).code === 0;
}

/** A commit with the files of `commit` that descends from `tip`, since branches only move forward. */
export async function advance(git: Git, tip: string | null, commit: string): Promise<string> {
  if (tip === null || (await isAncestor(git, tip, commit))) return commit;
  return commitTree(git, `${commit}^{tree}`, [tip, commit], "Join rewritten history to the branch");
}

/** `into` with `other` merged in, or null if they conflict. */
export async function mergeCleanly(git: Git, into: string, other: string, message: string): Promise<string | null> {
  if (await isAncestor(git, other, into)) return into;
  if (await isAncestor(git, into, other)) return other;
  const { tree, conflicts } = await mergeTrees(git, into, other);
  return conflicts.length > 0 ? null : commitTree(git, tree, [into, other], message);
}

/** A rename counts as a deletion and an addition, so both of its paths are listed. */
export async function changedFiles(git: Git, from: string, to: string): Promise<FileChange[]> {
  const flags = ["-z", "--raw", "--numstat", "--no-renames", "--ignore-submodules=none"];
  const fields = (await diffTree(git, flags, from, to)).split("\0").filter(Boolean).values();
  const changes = new Map<string, FileChange>();
  for (const field of fields) {
    if (field.startsWith(":")) {
      const [, mode = "", old = "", object = "", status] = field.split(" ");
      const was = status === "A" ? null : old;
      const path = fields.next().value ?? "";
      changes.set(path, { path, object, mode, was, isSubmodule: mode === "160000", added: 0, deleted: 0 });
    } else {
      const [, added, deleted, path = ""] = /^(\S+)\t(\S+)\t(.*)$/s.exec(field) ?? [];
      Object.assign(changes.get(path) ?? {}, { added: Number(added) || 0, deleted: Number(deleted) || 0 });
    }
  }
  inheritAttributes(from, to, [...changes.keys()]);
  return [...changes.values()];
}

/** Each renamed file's old path, by its new one. */
export async function renamesBetween(git: Git, from: string, to: string): Promise<Map<string, string>> {
  const fields = (await diffTree(git, ["-z", "-M", "--name-status", "--diff-filter=R"], from, to)).split("\0");
  return new Map(fields.flatMap((path, index) => (index % 3 === 2 ? [[path, fields[index - 1] ?? path]] : [])));
}

export function patchBetween(git: Git, from: string, to: string, maxBytes: number): Promise<string> {
  return diffTree(git, ["-p", "-M"], from, to, { maxBytes });
}

export function filesIn(git: Git, commit: string): Promise<string[]> {
  return git.list(["ls-tree", "-r", "-z", "--name-only", commit]);
}

export async function mergeBase(git: Git, a: string, b: string): Promise<string | null> {
  return (await git.text(["merge-base", a, b], { allow: [1] })) || null;
}

/** Each submodule's URL by its path, as `.gitmodules` in `commit` gives them. */
export async function submoduleUrls(git: Git, commit: string): Promise<Map<string, { name: string; url: string }>> {
  const entries = await git.list(["config", "--blob", `${commit}:.gitmodules`, "--list", "-z"], { allow: [1, 128] });
  const values = new Map(entries.map((entry) => entry.split("\n") as [string, string]));
  const urls = new Map<string, { name: string; url: string }>();
  for (const [key, path] of values) {
    const name = /^submodule\.(.+)\.path$/.exec(key)?.[1];
    const url = values.get(`submodule.${name}.url`);
    if (name && url) urls.set(path, { name, url });
  }
  return urls;
}

/** Whether git has these commits, with all their files and history. */
export async function areWhole(git: Git, commits: readonly string[]): Promise<boolean> {
  // In this order, a missing commit is a fault where it is asked about, but not where some other ref names it.
  const args = ["rev-list", "--quiet", "--objects", "--stdin", "--ignore-missing", "--not", "--all"];
  return (await git.run(args, { input: `${commits.join("\n")}\n`, allow: [128] })).code === 0;
}
