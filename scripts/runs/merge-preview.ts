// What merging a run's result would change. The tasks' own figures cannot say: the user's branch may have moved or taken
// some of the work since, and a follow-up's result also holds the earlier run's.
import { changedFiles, lineCounts, mergeTrees } from "../git/history.ts";
import { currentBranch, resolveCommit, type Repository } from "../git/repository.ts";
import type { Offer } from "../model/offer.ts";
import { GitError } from "../util/errors.ts";
import type { MergeDiff } from "../views/summary.ts";

const MAX_PATHS = 50;

/** Into the user's HEAD, as the summary's command does. Null if there is nothing to merge, or git lacks the commits. */
export async function previewMerge(
  repository: Repository,
  offer: Offer | null,
  isMerged: boolean,
): Promise<MergeDiff | null> {
  if (!offer) return null;
  const { git } = repository;
  const { base, commit } = offer;
  const [head, branch] = await Promise.all([resolveCommit(repository, "HEAD"), currentBranch(repository)]);
  if (head === null) return null;
  // The uncommitted changes that the run took along are in the user's files already.
  const isUnmoved = head === base.head;
  try {
    const { tree, conflicts } = isUnmoved ? { tree: commit, conflicts: [] } : await mergeTrees(git, head, commit);
    // The user has merged this work and edited it since, so these conflicts are nobody's to settle.
    if (isMerged && conflicts.length > 0) return null;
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
