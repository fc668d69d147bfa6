// Where each run of a repository lives. Its refs alone do not say, and they are shared by all worktrees.
import { basename } from "node:path";
import { checkoutsOf } from "../git/env-files.ts";
import type { Repository } from "../git/repository.ts";
import { realPath } from "../process/sandbox/real-paths.ts";
import { loadRun, unlessDamaged } from "../store/load.ts";
import { sparedRuns } from "../store/spare.ts";
import { checkoutRoot, listWorkspaces, type Workspace } from "../store/workspace.ts";

export interface RunHome {
  slug: string;
  workspace: Workspace;
  /** A run of an earlier version has none. */
  spare?: Workspace;
  /** The workspace is there, in a worktree that is not this one. */
  isElsewhere: boolean;
}

export const isSamePlace = (a: Workspace, b: Workspace): boolean => realPath(a.path) === realPath(b.path);

/** A slug may have several, if its workspace was copied. */
export async function runHomes(repository: Repository): Promise<RunHome[]> {
  const roots = new Set(await checkoutsOf(repository));
  const listed = [...roots].flatMap(listWorkspaces).map((workspace) => ({
    slug: unlessDamaged(() => loadRun(workspace).tree.state.rootSlug) ?? basename(workspace.path),
    workspace,
  }));
  const spared = sparedRuns(repository);
  const unspared = listed.filter(
    (one) => !spared.some(({ slug, workspace }) => slug === one.slug && isSamePlace(workspace, one.workspace)),
  );
  return [...spared, ...unspared].map((run) => {
    const root = checkoutRoot(realPath(run.workspace.path));
    return { ...run, isElsewhere: run.workspace.hasRun && root !== repository.root && roots.has(root) };
  });
}
