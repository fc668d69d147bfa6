// Where the run to resume is: in its workspace, on the remote, or only on this repository's state branch.
import { basename, join } from "node:path";
import type { Repository } from "../../git/repository.ts";
import { copyFacts } from "../../remote/remote-copy.ts";
import type { RemoteRun } from "../../remote/remote-run.ts";
import { locateRun, repositoryFrom } from "../../runs/locate.ts";
import { runsFolder, Workspace } from "../../store/workspace.ts";
import { UserError } from "../../util/errors.ts";
import { shellWord } from "../../util/text.ts";

export interface Found {
  workspace: Workspace;
  repository: Repository;
  /** Set if the run has yet to be brought here. */
  remote?: RemoteRun;
  /** Set if its workspace was deleted, and only this repository's state branch has it. */
  kept?: RemoteRun;
}

export async function findRun(run: string | undefined, repo: string | undefined): Promise<Found> {
  let notHere: unknown;
  const here = await locateRun(run, repo).catch((error: unknown) => void (notHere = error));
  const mirror = here && copyFacts(here.workspace);
  if (mirror) return findRun(mirror.slug, mirror.root);
  if (here?.workspace.hasRun) return here;

  // A clone has the run's plan.json, and nothing more of its workspace, if the user committed that.
  const slug = here ? basename(here.workspace.path) : run;
  const repository = here?.repository ?? (await repositoryFrom(repo).catch(() => null));
  if (!repository) throw notHere;
  const workspaceOf = (found: RemoteRun) =>
    here?.workspace ?? new Workspace(join(runsFolder(repository.root), found.slug));
  const { findRemoteRun, isSlug } = await import("../../runs/read-remote.ts");
  try {
    const { remote } = await findRemoteRun(slug, async () => repository, here ? noJournal(here.workspace) : notHere);
    return { repository, workspace: workspaceOf(remote), remote };
  } catch (error) {
    const kept =
      slug && isSlug(slug) && (await (await import("../../runs/lost-workspace.ts")).keptRun(repository, slug));
    if (!kept) throw error;
    return { repository, workspace: workspaceOf(kept), kept };
  }
}

export function noJournal({ path }: Workspace): UserError {
  const next = `Start it with \`orchestrate run ${shellWord(path)}\`.`;
  return new UserError(`${path} has no events.jsonl to resume from.`, next);
}
