// What merging a run's result would change. The tasks' own figures cannot say: the user's branch may have moved or taken
// some of the work since, and a follow-up's result also holds the earlier run's.
import { changedFiles, lineCounts, mergeTrees } from "../git/history.ts";
import { currentBranch, resolveCommit, type Repository } from "../git/repository.ts";
import type { State } from "../model/schemas/state.ts";
import { shippedNow } from "../model/tree.ts";
import { GitError } from "../util/errors.ts";
import type { MergeDiff } from "../views/merge-diff.ts";

const MAX_PATHS = 50;

/**
 * Of the result, or what was shipped of it, into the user's HEAD, as the summary's command does. Null if the run changed
 * nothing, or git lacks its commits.
 */
export async function previewMerge(repository: Repository, state: State): Promise<MergeDiff | null> {
  const { base, result } = state;
  if (result.commit === base.commit) return null;
  const { git } = repository;
  const offered = shippedNow(state)?.commit ?? result.commit;
  const [head, branch] = await Promise.all([resolveCommit(repository, "HEAD"), currentBranch(repository)]);
  if (head === null) return null;
  // The uncommitted changes that the run took along are in the user's files already.
  const isUnmoved = head === base.head && offered === result.commit;
  try {
    const { tree, conflicts } = isUnmoved
      ? { tree: result.commit, conflicts: [] }
      : await mergeTrees(git, head, offered);
    // The tree has markers where there are conflicts, and nobody can know how many lines those will come to.
    const changes = await changedFiles(git, isUnmoved ? base.commit : head, tree);
    const clean = changes.filter(({ path }) => !conflicts.includes(path));
    const paths = [...new Set([...changes.map(({ path }) => path), ...conflicts])];
    return {
      into: branch ?? "HEAD",
      files: paths.length,
      ...lineCounts(clean),
      paths: paths.slice(0, MAX_PATHS),
      conflicts: [...new Set(conflicts)].slice(0, MAX_PATHS),
    };
  } catch (error) {
    if (error instanceof GitError) return null;
    throw error;
  }
}
