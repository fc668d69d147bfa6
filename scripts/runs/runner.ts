// Makes this machine a runner of a fleet: it takes other engines' turns until the caller's signal.
import { hostname } from "node:os";
import { join } from "node:path";
import type { Driver } from "../backends/local/driver.ts";
import { LocalBackend, localOptions } from "../backends/local/local-backend.ts";
import { queueOf, temporalAddressOf } from "../backends/temporal/address.ts";
import { RunnerClones } from "../backends/temporal/runner/clones.ts";
import { serve } from "../backends/temporal/runner/serve.ts";
import type { ServedRepository } from "../backends/temporal/runner/take-try.ts";
import { requirePackages } from "../backends/temporal/sdk.ts";
import { Server } from "../backends/temporal/server.ts";
import { render } from "../briefs/template.ts";
import { cloneParts, removeClones } from "../clones/preparer.ts";
import { pusherFor } from "../git/pusher.ts";
import { resolveCommit, type Repository } from "../git/repository.ts";
import type { Overrides } from "../model/settings.ts";
import { OwnFolder } from "../process/own-folder.ts";
import type { Sandbox } from "../process/sandbox/sandbox.ts";
import { Supervisor } from "../process/supervisor.ts";
import { keysFor, secretsAround } from "../store/settings.ts";
import { makePrivateInCloneHome, shortHash } from "../store/state-folder.ts";
import { must, UserError } from "../util/errors.ts";
import { maskOf } from "../util/secrets.ts";
import type { Caller } from "./caller.ts";
import { supervisedRepository } from "./environment.ts";
import { repositoryFrom } from "./locate.ts";
import { claimFolder } from "./runner-folder.ts";
import { setPushRules } from "./screening.ts";
import { resolveSettings } from "./settings.ts";

export interface FleetRunnerOptions {
  /** Paths or addresses. By default, the repository that the caller is in. */
  repos?: string[] | undefined;
  slots: number;
  name?: string | undefined;
  settings: Overrides;
  /** Called when it begins to take turns. */
  onServing(): void;
}

export async function serveFleet(caller: Caller & { signal: AbortSignal }, options: FleetRunnerOptions): Promise<void> {
  const { env, signal, onNotice: say } = caller;
  requirePackages(env, "client", "worker");
  const { repos = [undefined], slots, name = `${hostname()}-${process.pid}` } = options;
  const wanted = [];
  for (const repo of repos) {
    const repository = await repositoryFrom(caller, repo);
    wanted.push({ repository, settings: (await resolveSettings(caller, repository, options.settings)).settings });
  }
  const first = must(wanted[0], "repository");
  const address = temporalAddressOf(first.settings.temporal.address, keysFor(first.repository));

  const { top, clones: pools, release } = await claimFolder(caller);
  const supervisor = new Supervisor(join(top, "processes"));
  const repositories: ServedRepository[] = [];
  const sandboxes: Sandbox[] = [];
  let server: Server | undefined;
  try {
    await supervisor.open(env);
    makePrivateInCloneHome(pools);
    for (const { repository: opened, settings } of wanted) {
      const repository = supervisedRepository(opened, settings, { admit: (given) => supervisor.forCommand(given) });
      const queue = queueOf(repository, settings.temporal);
      if (repositories.some((served) => served.queue.name === queue.name)) continue;
      const folder = join(pools, shortHash(queue.name));
      const parts = await cloneParts(repository, settings, { folder, workspace: null, isOptional: false }, supervisor);
      sandboxes.push(parts.sandbox);
      await parts.sandbox.open(say);
      const maxIdle = slots * 3;
      const local = await localOptions(
        { repository, settings, keys: keysFor(repository), clones: parts },
        maxIdle + slots,
      );
      setPushRules(repository, settings, null);
      await requirePushRight(repository, queue.repoUrl);
      new OwnFolder(pools).makeFolder(folder);
      const localBackend = (driver: Driver) => new LocalBackend({ ...local, workspacePath: folder, driver });
      const clones = new RunnerClones({ driver: local.driver, localBackend, maxIdle, say });
      say(`serving ${queue.repoUrl} on task queue ${queue.name}; agent: ${local.driver.description}`);
      say(`sandbox: ${parts.sandbox.description}`);
      const resumedNote = render("resumed", { isPlanner: false });
      const secrets = secretsAround(repository, settings);
      repositories.push({ repository, queue, clones, folder, secrets, mask: maskOf(secrets), resumedNote });
    }
    server = new Server(address, env);
    await server.check(must(repositories[0], "repository").queue.name);
    say("Whoever can start activities in this namespace can run any command here, as an agent can.");
    options.onServing();
    await serve({ address, server, name, slots, repositories, signal, env, say });
  } finally {
    await server?.close();
    for (const { clones } of repositories) await clones.trim(0);
    supervisor.close();
    for (const sandbox of sandboxes) await sandbox.close();
    for (const folder of [pools, top]) await removeClones(folder, say);
    release();
  }
}

/** A runner that cannot push would take turns, spend on them and lose them. */
async function requirePushRight(repository: Repository, repoUrl: string): Promise<void> {
  const commit = await resolveCommit(repository, "HEAD");
  const right = commit ? await pusherFor(repository).mayPush("orch/_runner/_probe", commit) : null;
  if (right?.ok !== false) return;
  throw new UserError(
    `This machine cannot push to ${repoUrl}: ${right.reason}`,
    "A runner pushes its agents' work to branches under orch/. Give it git credentials that work without a prompt.",
  );
}
