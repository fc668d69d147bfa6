// Finds the repository and the workspace that a caller means.
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { capabilitiesOf, completeSettings } from "../backends/registry.ts";
import { isAddress, isSameRepository, webAddress } from "../git/address.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import type { Overrides } from "../model/settings.ts";
import { keysFor, repositoryPathOf } from "../store/settings.ts";
import { makeStateFolder, shortHash } from "../store/state-folder.ts";
import { checkoutRoot, findWorkspace, type Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import type { Caller } from "./caller.ts";
import { resolveSettings } from "./settings.ts";

/** The repository that `repo` names, by path or address, or else the one that the caller is in. */
export function repositoryFrom(caller: Caller, repo?: string): Promise<Repository> {
  const path = resolve(caller.cwd, repo ?? ".");
  if (repo !== undefined && isAddress(repo) && !existsSync(path)) return cloneOf(caller, repo);
  const isBare = repo !== undefined && ["HEAD", "objects", "refs"].every((name) => existsSync(join(path, name)));
  return isBare && basename(path) !== ".git" ? cloneOf(caller, path) : openRepository(path, caller.env);
}

/**
 * A run, and the repository that it works on: the one that holds its workspace, unless `repo` or the plan once named
 * another. The `settings` of a plan that is about to run decide whether its `repoUrl` counts.
 */
export async function locateRun(
  caller: Caller,
  run: string | undefined,
  { repo, settings }: { repo?: string | undefined; settings?: Overrides } = {},
): Promise<{ workspace: Workspace; repository: Repository }> {
  const named = repo === undefined ? null : await repositoryFrom(caller, repo);
  const workspace = await findWorkspace(run, caller.cwd).catch((error: unknown) =>
    named ? findWorkspace(run, named.root) : Promise.reject(error),
  );
  const planned = !named && settings && !workspace.hasRun ? await plannedRepository(caller, workspace, settings) : null;
  const repository = named ?? planned ?? (await openRepository(repositoryPathOf(workspace), caller.env));
  // A key in the `.env` beside the workspace also serves a run that works on a clone elsewhere.
  const root = checkoutRoot(workspace.path);
  const { CURSOR_API_KEY } = root === repository.root ? {} : keysFor({ root, env: caller.env });
  if (CURSOR_API_KEY) repository.env = { ...repository.env, CURSOR_API_KEY };
  return { workspace, repository };
}

/** The plan's `repoUrl`, if the run is for cloud agents and that is not the remote of the checkout around it. */
async function plannedRepository(caller: Caller, workspace: Workspace, given: Overrides): Promise<Repository | null> {
  const { readRootPlan } = await import("./plan-file.ts");
  const { repoUrl } = readRootPlan(workspace, { maxDepth: Infinity });
  if (!repoUrl) return null;
  const here = await openRepository(workspace.path, caller.env).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
  });
  if (here?.remote && isSameRepository(here.remote.address, repoUrl)) return here;

  const { settings } = here
    ? await resolveSettings(
        { ...caller, onNotice: () => {} },
        { ...here, remote: { name: "origin", url: repoUrl, address: repoUrl } },
        given,
      )
    : completeSettings(given, { keys: keysFor({ root: workspace.path, env: caller.env }), hasRemote: true });
  if (!capabilitiesOf(settings).hasCloudAgents) return here ?? null;
  return cloneOf(caller, /^[\w-]+(\.[\w-]+)+\//.test(repoUrl) ? `https://${repoUrl}` : repoUrl);
}

/** One clone for each address, kept in the state folder together with the workspaces of its runs. */
async function cloneOf({ env, onNotice }: Caller, address: string): Promise<Repository> {
  const plain = webAddress(address);
  const name = basename(plain, ".git").replace(/[^\w-]/g, "");
  const folder = join(makeStateFolder(env), "repositories", `${name.slice(0, 50)}-${shortHash(plain)}`);
  const repository = await (await import("../git/url-clone.ts")).cloneAt(address, folder, env);
  onNotice(`repository: ${plain}, cloned at ${folder}`);
  return repository;
}
