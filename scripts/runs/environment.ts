// The parts of a run that belong to this machine. Making them starts nothing and writes nothing.
import { join } from "node:path";
import type { Backend, BackendParts, Capabilities } from "../backends/contract.ts";
import { capabilitiesOf, createBackend } from "../backends/registry.ts";
import { render } from "../briefs/template.ts";
import { cloneParts } from "../clones/preparer.ts";
import { pusherFor } from "../git/pusher.ts";
import { fetchMissingFiles, type Repository } from "../git/repository.ts";
import type { ModelCatalog } from "../model/plan-rules.ts";
import { rolesForRemoteAgents, type Roles } from "../model/role.ts";
import type { Settings } from "../model/settings.ts";
import { Supervisor } from "../process/supervisor.ts";
import { newEngineIdentity, type EngineIdentity } from "../remote/lease.ts";
import { loadRoles } from "../roles/load.ts";
import { keysFor, maskFor } from "../store/settings.ts";
import { scratchFolder } from "../store/state-folder.ts";
import { GitError, UserError } from "../util/errors.ts";
import { isShared } from "./settings.ts";
import { slackNotices } from "./slack.ts";

export type RunIdentity = Pick<BackendParts, "repository" | "workspace" | "settings" | "run">;

export interface RunEnvironment extends BackendParts {
  engine: EngineIdentity;
  roles: Roles;
  backend: Backend;
  capabilities: Capabilities;
  catalog: ModelCatalog | null;
  /** What to tell the user before the run starts. */
  notices: string[];
}

/** Throws a UserError if the run could not work here. */
export async function prepareEnvironment({
  repository,
  workspace,
  settings,
  run,
}: RunIdentity): Promise<RunEnvironment> {
  const scratch = scratchFolder(repository.env, workspace, run);
  const [clones, loaded] = await Promise.all([
    cloneParts(repository, settings, scratch, new Supervisor(join(scratch, "processes"))),
    loadRoles(repository, run.base.commit),
    fetchMissingFiles(repository, run.base.commit),
  ]);
  const secrets = { keys: keysFor(repository), mask: maskFor(repository, settings) };
  const parts = { repository, workspace, settings, run, ...secrets, clones, render };
  const capabilities = capabilitiesOf(settings);
  // A backend that needs the remote checks it by itself.
  if (!capabilities.needsRemote && (settings.push || settings.pr)) await checkSharing(parts);
  const backend = await createBackend(parts);
  const { roles, warnings = [] } = capabilities.sharesMachine
    ? { roles: loaded.roles }
    : rolesForRemoteAgents(loaded.roles);
  const notices = [...(await backend.preflight()), ...loaded.warnings, ...warnings, ...slackNotices(parts)];
  const catalog = await backend.listModels();
  return { ...parts, engine: newEngineIdentity(repository.env), roles, backend, capabilities, catalog, notices };
}

/** The names that runs have taken on the remote, if this run will push. One that cannot be read has none. */
export async function namesOnRemote(repository: Repository, settings: Settings): Promise<Set<string>> {
  if (!repository.remote || !(isShared(settings) || settings.pr)) return new Set();
  try {
    const tips = await pusherFor(repository).list("orch/");
    return new Set([...tips.keys()].flatMap((branch) => branch.split("/")[1] ?? []));
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    return new Set();
  }
}

async function checkSharing({ repository, workspace, settings, run }: RunIdentity): Promise<void> {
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
