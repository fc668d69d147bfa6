import type { CommitStore } from "../git/commit-store.ts";
import type { FileChange } from "../git/history.ts";

export interface OwnChanges {
  files: FileChange[];
  /** The result with the drafts that the task builds on. */
  before: string;
  /** The tree that landing the task on `before` would give. */
  merged: string;
  drafts: string[];
  /** Where the drafts conflict with each other or with the result. */
  draftConflicts: string[];
}

/** All that landing `commit` would add to `result`, wherever it started, less the work of accepted drafts. */
export async function ownChanges(
  commits: CommitStore,
  result: string,
  commit: string,
  drafts: readonly { name: string; commit: string }[],
): Promise<OwnChanges> {
  let before = result;
  const builtOn: string[] = [];
  const draftConflicts = new Set<string>();
  for (const draft of drafts) {
    if (!(await commits.isAncestor(draft.commit, commit)) || (await commits.isAncestor(draft.commit, result))) continue;
    const { tree, conflicts } = await commits.mergeTrees(before, draft.commit);
    before = await commits.commitTree(tree, [before, draft.commit], "The result with its drafts, for the gates");
    builtOn.push(draft.name);
    for (const path of conflicts) draftConflicts.add(path);
  }
  const { tree, conflicts } = await commits.mergeTrees(before, commit);
  const files = await commits.changedFiles(before, tree);
  // A conflict over a binary or a deleted file leaves the result's side in the tree, though the task did change it.
  const listed = new Set(files.map(({ path }) => path));
  for (const path of new Set(conflicts)) {
    if (!listed.has(path))
      files.push({ path, object: commit, mode: "", was: commit, isSubmodule: false, added: 0, deleted: 0 });
  }
  // Whoever joins drafts must settle their conflicts, also in files outside its own paths.
  const own = files.filter(({ path }) => !draftConflicts.has(path));
  return { files: own, before, merged: tree, drafts: builtOn, draftConflicts: [...draftConflicts] };
}

/** What git makes of the two by itself. A file in conflict holds its markers. */
export async function plainMerge(commits: CommitStore, ours: string, theirs: string) {
  const { tree, conflicts } = await commits.mergeTrees(ours, theirs);
  return {
    commit: await commits.commitTree(tree, [ours, theirs], "The merge with no repair, for the gates"),
    conflicts,
  };
}

/** The same for a task that is to merge `merged`, less all that this brings. */
export async function repairChanges(
  commits: CommitStore,
  result: string,
  commit: string,
  merged: string,
): Promise<OwnChanges> {
  const [plain, { tree }] = await Promise.all([
    plainMerge(commits, result, merged),
    commits.mergeTrees(result, commit),
  ]);
  const files = await commits.changedFiles(plain.commit, tree);
  return { files, before: plain.commit, merged: tree, drafts: [], draftConflicts: plain.conflicts };
}
