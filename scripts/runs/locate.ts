import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { say } from "../commands/output.ts";
import type { RunFlags } from "../commands/program/run-flags.ts";
import { isAddress, isSameRepository, remoteAddress, webAddress } from "../git/address.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { chooseBackend } from "../model/settings.ts";
import { ownKeysOf, readDotEnv, readSavedSettings } from "../store/settings.ts";
import { checkoutRoot, findWorkspace, type Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";

/** The repository that `--repo` names, or else the one that the user is in. */
export function repositoryFrom(repo: string | undefined): Promise<Repository> {
  const path = resolve(repo ?? ".");
  if (repo !== undefined && isAddress(repo) && !existsSync(path)) return cloneOf(repo);
  const isBare = repo !== undefined && ["HEAD", "objects", "refs"].every((name) => existsSync(join(path, name)));
  return isBare && basename(path) !== ".git" ? cloneOf(path) : openRepository(path);
}

/**
 * A run, and the repository that it works on: the one that holds its workspace, unless `--repo` or the plan once
 * named another. `run` gives its flags, since they decide whether a new plan's `repoUrl` counts.
 */
export async function locateRun(
  run: string | undefined,
  repo?: string,
  flags?: RunFlags,
): Promise<{ workspace: Workspace; repository: Repository }> {
  const named = repo === undefined ? null : await repositoryFrom(repo);
  const workspace = await findWorkspace(run).catch((error: unknown) =>
    named ? findWorkspace(run, named.root) : Promise.reject(error),
  );
  const planned = !named && flags && !workspace.hasRun ? await plannedRepository(workspace, flags) : null;
  const repository = named ?? planned ?? (await openRepository(readSavedSettings(workspace)?.repo ?? workspace.path));
  // A key in the `.env` beside the workspace also serves a run that works on a clone elsewhere.
  if (checkoutRoot(workspace.path) !== repository.root) {
    const { CURSOR_API_KEY } = { ...ownKeysOf(readDotEnv(checkoutRoot(workspace.path))), ...process.env };
    if (CURSOR_API_KEY) process.env.CURSOR_API_KEY = CURSOR_API_KEY;
  }
  return { workspace, repository };
}

/** The plan's `repoUrl`, if the run is for cloud agents and that is not the remote of the checkout around it. */
async function plannedRepository(workspace: Workspace, flags: RunFlags): Promise<Repository | null> {
  const [{ readRootPlan }, { keysFor, resolveSettings }] = await Promise.all([
    import("./from-plan.ts"),
    import("./settings.ts"),
  ]);
  const { repoUrl } = readRootPlan(workspace, { maxDepth: Infinity });
  if (!repoUrl) return null;
  const here = await openRepository(workspace.path).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
  });
  if (here?.remote && isSameRepository(remoteAddress(here.root, here.remote.url), repoUrl)) return here;

  const backend = here
    ? (await resolveSettings({ ...here, remote: { name: "origin", url: repoUrl } }, flags, null)).settings.backend
    : chooseBackend(
        { ...(flags.backend && { backend: flags.backend }) },
        { hasCursorKey: !!keysFor(workspace.path).CURSOR_API_KEY, hasRemote: true },
      ).backend;
  if (backend !== "cursor") return here ?? null;
  return cloneOf(/^[\w-]+(\.[\w-]+)+\//.test(repoUrl) ? `https://${repoUrl}` : repoUrl);
}

/** One clone for each address, kept in the state folder together with the workspaces of its runs. */
async function cloneOf(address: string): Promise<Repository> {
  const [{ cloneAt }, { shortHash, stateFolder }] = await Promise.all([
    import("../git/url-clone.ts"),
    import("../store/state-folder.ts"),
  ]);
  const plain = webAddress(address);
  const name = basename(plain, ".git")
    .replace(/[^\w-]/g, "")
    .slice(0, 50);
  const folder = join(stateFolder(), "repositories", `${name}-${shortHash(plain)}`);
  await cloneAt(address, folder);
  say(`repository: ${plain}, cloned at ${folder}`);
  return openRepository(folder);
}
