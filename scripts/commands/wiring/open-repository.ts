import { resolve } from "node:path";
import { openRepository, type Repository } from "../../git/repository.ts";
import { readSavedSettings } from "../../store/settings.ts";
import { findWorkspace, type Workspace } from "../../store/workspace.ts";

/** The repository that `--repo` names, or else the one that the user is in. */
export function repositoryFrom(repo: string | undefined): Promise<Repository> {
  return openRepository(resolve(repo ?? "."));
}

/** A run, and the repository that it works on: the one that holds its workspace, unless `--repo` once named another. */
export async function locateRun(
  run: string | undefined,
  repo?: string,
): Promise<{ workspace: Workspace; repository: Repository }> {
  const named = repo === undefined ? null : await repositoryFrom(repo);
  const workspace = await findWorkspace(run).catch((error: unknown) =>
    named ? findWorkspace(run, named.root) : Promise.reject(error),
  );
  return {
    workspace,
    repository: named ?? (await openRepository(readSavedSettings(workspace)?.repo ?? workspace.path)),
  };
}
