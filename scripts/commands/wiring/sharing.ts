// What must hold of the remote before a run pushes to it.
import { GitError } from "../../git/git.ts";
import type { Tips } from "../../git/pusher.ts";
import type { Repository } from "../../git/repository.ts";
import type { Settings } from "../../model/settings.ts";
import type { Workspace } from "../../store/workspace.ts";
import { UserError } from "../../util/errors.ts";

/** Whether all of the run's branches go to the remote. */
export const isShared = (settings: Settings): boolean => settings.backend !== "local" || !!settings.push;

export const remoteBranches = async (repository: Repository, prefix: string): Promise<Tips> =>
  (await import("../../git/pusher.ts")).pusherFor(repository).list(prefix);

/** The names that runs have taken on the remote, if this run will push. One that cannot be read has none. */
export async function namesOnRemote(repository: Repository, settings: Settings): Promise<Set<string>> {
  if (!repository.remote || !(isShared(settings) || settings.pr)) return new Set();
  const tips = await remoteBranches(repository, "orch/").catch((error: unknown): Tips => {
    if (!(error instanceof GitError)) throw error;
    return new Map();
  });
  return new Set([...tips.keys()].flatMap((branch) => branch.split("/")[1] ?? []));
}

/** For the local backend. The others check the remote themselves, since they cannot work without it. */
export async function checkSharing(site: {
  repository: Repository;
  workspace: Workspace;
  settings: Settings;
  run: { rootSlug: string };
}): Promise<void> {
  const { repository, workspace, settings, run } = site;
  if (settings.backend !== "local" || !(settings.push || settings.pr)) return;
  if (!repository.remote) {
    throw new UserError(
      `${settings.push ? "--push" : "--pr"} needs a remote, and ${repository.root} has none.`,
      "Add one with `git remote add origin <url>`.",
    );
  }
  if (workspace.hasRun || !(await namesOnRemote(repository, settings)).has(run.rootSlug)) return;
  throw new UserError(
    `${repository.remote.name} has branches under orch/${run.rootSlug}/ from an earlier run.`,
    `Carry that one on with \`orchestrate resume ${run.rootSlug}\`, or give the plan another "rootSlug".`,
  );
}
