// The parts of a run that belong to this machine. Making them starts nothing and writes nothing.
import { join } from "node:path";
import type { Backend } from "../backends/contract.ts";
import { ClonePreparer } from "../clones/preparer.ts";
import { createBackend } from "../commands/wiring/backend.ts";
import { checkSharing } from "../commands/wiring/sharing.ts";
import { cloneTemplate, type CloneTemplate } from "../git/clone-template.ts";
import { fetchMissingFiles, requireGitVersion, type Repository } from "../git/repository.ts";
import type { ModelCatalog } from "../model/plan-rules.ts";
import { rolesForRemoteAgents, type Roles } from "../model/role.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { State } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import { Supervisor } from "../process/supervisor.ts";
import { loadRoles } from "../roles/load.ts";
import { maskFor } from "../store/settings.ts";
import { scratchFolder } from "../store/state-folder.ts";
import type { Workspace } from "../store/workspace.ts";
import { checkEnvironment, type Env, type Mask } from "../util/secrets.ts";
import { keysFor } from "./settings.ts";
import { slackNotices } from "./slack.ts";

export interface Site {
  repository: Repository;
  workspace: Workspace;
  settings: Settings;
  /** The run's identity and root plan, as they were when this process began. */
  run: Pick<State, "id" | "rootSlug" | "base"> & { plan: Plan };
  keys: Env;
  mask: Mask;
  roles: Roles;
  scratch: string;
  supervisor: Supervisor;
  template: CloneTemplate;
  preparer: ClonePreparer;
}

export interface RunEnvironment extends Site {
  backend: Backend;
  catalog: ModelCatalog | null;
  /** What to tell the user before the run starts. */
  notices: string[];
}

/** Throws a UserError if the run could not work here. */
export async function prepareSite(
  given: Pick<Site, "repository" | "workspace" | "settings" | "run">,
): Promise<RunEnvironment> {
  const { repository, workspace, settings, run } = given;
  const [template, { roles, warnings }] = await Promise.all([
    cloneTemplate(repository),
    loadRoles(repository.root, run.base.commit),
    requireGitVersion(repository),
    fetchMissingFiles(repository, run.base.commit),
  ]);
  const scratch = scratchFolder(workspace, run);
  const supervisor = new Supervisor(join(scratch, "processes"));
  const preparer = new ClonePreparer({
    repository,
    supervisor,
    copy: settings.copy,
    env: checkEnvironment(process.env, settings.passEnv),
  });
  const secrets = { keys: keysFor(repository.root), mask: maskFor(repository.root, settings) };
  const site = { ...given, ...secrets, roles, scratch, supervisor, template, preparer };
  await checkSharing(site);
  const backend = await createBackend(site);
  const usable = backend.isRemote ? rolesForRemoteAgents(roles) : { roles, warnings: [] };
  const notices = [...(await backend.preflight()), ...warnings, ...usable.warnings, ...slackNotices(site)];
  return { ...site, roles: usable.roles, backend, catalog: await backend.listModels(), notices };
}
