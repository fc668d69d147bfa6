// The parts of a run that belong to this machine. Making them starts nothing and writes nothing.
import { setMaxListeners } from "node:events";
import { join } from "node:path";
import type { Backend, BackendParts, Capabilities } from "../backends/contract.ts";
import { capabilitiesOf, createBackend, otherAgentNotices } from "../backends/registry.ts";
import { render } from "../briefs/template.ts";
import { cloneParts } from "../clones/preparer.ts";
import { findEnvFiles } from "../git/env-files.ts";
import type { GitScope } from "../git/git.ts";
import { fetchMissingFiles } from "../git/partial.ts";
import { personOf } from "../git/person.ts";
import { pusherFor } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import type { ModelCatalog } from "../model/plan-rules.ts";
import type { Roles } from "../model/role.ts";
import type { Settings } from "../model/settings.ts";
import { Supervisor } from "../process/supervisor.ts";
import { newEngineIdentity, type EngineIdentity } from "../remote/lease.ts";
import { loadRoles } from "../roles/load.ts";
import { rolesForRemoteAgents } from "../roles/skills.ts";
import { assertLockHeld } from "../store/lock.ts";
import { keysFor, maskFor } from "../store/settings.ts";
import { scratchFolder } from "../store/state-folder.ts";
import { millisecondsIn } from "../util/bounds.ts";
import { GitError, UserError } from "../util/errors.ts";
import { setPushRules, withScreen } from "./screening.ts";
import { publicValuesIn } from "./secrets.ts";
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
  /** For when the run is to stop: no git command may hold that up for long. */
  hurryGit(): void;
}

/** Throws a UserError if the run could not work here. */
export async function prepareEnvironment(
  identity: RunIdentity & { place?: string; mayNeedNoAgent?: boolean },
): Promise<RunEnvironment> {
  const { workspace, settings, run } = identity;
  const scratch = scratchFolder(identity.repository.env, workspace, run);
  const supervisor = new Supervisor(join(scratch, "processes"));
  const hurry = new AbortController();
  // Each git command in progress listens.
  setMaxListeners(0, hurry.signal);
  const repository = supervisedRepository(identity.repository, settings, {
    hurry: hurry.signal,
    admit(env) {
      // The clones and the branches belong to whoever has the lock.
      assertLockHeld(workspace.path);
      return supervisor.forCommand(env);
    },
  });
  // The machine that hands a run to a cloud host works in no clone. The host needs a sandbox, since it holds keys.
  const isOptional = identity.place === "cloud";
  const [clones, loaded] = await Promise.all([
    cloneParts(repository, settings, { folder: scratch, workspace: workspace.path, isOptional }, supervisor),
    loadRoles(repository, run.base.commit),
    fetchMissingFiles(repository, run.base.commit),
  ]);
  await findEnvFiles(repository);
  repository.publicValues = await publicValuesIn(repository, settings, run.base.head);
  const secrets = { keys: keysFor(repository), mask: maskFor(repository, settings) };
  const answerAgent: BackendParts["answerAgent"] = async (turn, question) =>
    (await import("./agent-requests.ts")).answerAgent(workspace, repository.env, turn, question);
  const parts = { repository, workspace, settings, run, ...secrets, clones, render, answerAgent };
  const capabilities = capabilitiesOf(settings);
  const unused = otherAgentNotices(settings);
  // A backend that needs the remote checks it by itself.
  if (!capabilities.needsRemote && (settings.push || settings.pr)) await checkSharing(parts);
  setPushRules(repository, settings, run.base.head);
  const {
    backend,
    notices: ofBackend,
    catalog,
  } = await readyBackend(parts).catch((error: unknown) => {
    if (!identity.mayNeedNoAgent || !(error instanceof UserError)) throw error;
    return { backend: missingBackend(error), notices: [], catalog: null };
  });
  const { roles, warnings = [] } = capabilities.sharesMachine
    ? { roles: loaded.roles }
    : rolesForRemoteAgents(loaded.roles);
  const sandbox = identity.place === "cloud" ? [] : [`sandbox: ${clones.sandbox.description}`, ...clones.notices];
  const notices = [...ofBackend, ...unused, ...sandbox, ...loaded.warnings, ...warnings, ...slackNotices(parts)];
  const engine = newEngineIdentity(repository.env, personOf(repository).name);
  return { ...parts, engine, roles, backend, capabilities, catalog, notices, hurryGit: () => hurry.abort() };
}

async function readyBackend(parts: BackendParts) {
  const backend = withScreen(await createBackend(parts), parts);
  return { backend, notices: await backend.preflight(), catalog: await backend.listModels() };
}

/** For a machine that lacks the run's agents, which it hears only if one is needed. */
function missingBackend(why: UserError): Backend {
  const refuse = () => Promise.reject(why);
  return {
    preflight: refuse,
    listModels: refuse,
    startTurn: refuse,
    attachTurn: refuse,
    releaseAgent: refuse,
    async close() {},
  };
}

/** Git runs the project's filters, so it has the time limit of a check. */
export function supervisedRepository(
  repository: Repository,
  { limits }: Settings,
  scope: Partial<GitScope>,
): Repository {
  // A limit that suits a quick check must not fail an honest checkout on a loaded machine.
  const floorMs = millisecondsIn(repository.env, "ORCHESTRATE_GIT_MIN_LIMIT_MS", 60_000);
  const deadlineMs = Math.max(limits.checkTimeoutSec * 1000, floorMs);
  return { ...repository, git: repository.git.with({ deadlineMs, ...scope }) };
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
