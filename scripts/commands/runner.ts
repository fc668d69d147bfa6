import { mkdirSync, readdirSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { chooseDriver } from "../backends/local/choose-driver.ts";
import { LocalBackend } from "../backends/local/local-backend.ts";
import { queueOf, temporalAddressOf } from "../backends/temporal/address.ts";
import { RunnerClones } from "../backends/temporal/runner/clones.ts";
import { serve } from "../backends/temporal/runner/serve.ts";
import type { ServedRepository } from "../backends/temporal/runner/take-try.ts";
import { requirePackages } from "../backends/temporal/sdk.ts";
import { Server } from "../backends/temporal/server.ts";
import { render } from "../briefs/template.ts";
import { AgentPool } from "../clones/agent-pool.ts";
import { ClonePreparer } from "../clones/preparer.ts";
import { cloneTemplate } from "../git/clone-template.ts";
import { pusherFor } from "../git/pusher.ts";
import { requireGitVersion, resolveCommit, type Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { identify } from "../process/identity.ts";
import { Supervisor } from "../process/supervisor.ts";
import { repositoryFrom } from "../runs/locate.ts";
import { keysFor, resolveSettings } from "../runs/settings.ts";
import { maskFor } from "../store/settings.ts";
import { keptFolder, shortHash, stateFolder } from "../store/state-folder.ts";
import { must, UserError } from "../util/errors.ts";
import { agentEnvironment, checkEnvironment } from "../util/secrets.ts";
import { say } from "./output.ts";
import type { RunnerFlags } from "./program/runner.ts";
import { onInterrupt } from "./wiring/interrupts.ts";
import { removeClones } from "./wiring/remove-clones.ts";

export async function runner(flags: RunnerFlags): Promise<void> {
  requirePackages("client", "worker");
  const { repo: repos = [undefined], slots, name = `${hostname()}-${process.pid}`, taskQueue, ...runFlags } = flags;
  const served = [];
  for (const repo of repos) {
    const repository = await repositoryFrom(repo);
    const { settings } = await resolveSettings(repository, runFlags, null);
    served.push({
      repository,
      settings: { ...settings, temporal: { ...settings.temporal, ...(taskQueue && { taskQueue }) } },
    });
  }
  const first = must(served[0], "repository");
  const place = temporalAddressOf(first.settings.temporal.address, keysFor(first.repository.root));

  const folder = await claimFolder();
  const supervisor = new Supervisor(join(folder, "processes"));
  const stations: ServedRepository[] = [];
  try {
    for (const one of served) {
      const queue = queueOf(one.repository, one.settings.temporal);
      if (stations.some((station) => station.queue.name === queue.name)) continue;
      stations.push(
        await stationFor({ ...one, queue, supervisor, slots, folder: join(folder, shortHash(queue.name)) }),
      );
    }
    const server = new Server(place);
    await server.check(must(stations[0], "station").queue.name).finally(() => server.close());
    say("Whoever can start activities in this namespace can run any command here with your rights. It is no sandbox.");
    const stop = new AbortController();
    onInterrupt("Stopping agents and pushing their work, for other runners to carry on.", () => stop.abort());
    await serve({ address: place, name, slots, repositories: stations, signal: stop.signal, say });
  } finally {
    for (const { clones } of stations) await clones.trim(0);
    await removeClones(folder);
  }
}

interface StationParts extends Pick<ServedRepository, "repository" | "queue" | "folder"> {
  settings: Settings;
  supervisor: Supervisor;
  slots: number;
}

async function stationFor(parts: StationParts): Promise<ServedRepository> {
  const { repository, settings, queue, supervisor, slots, folder } = parts;
  const { copy, passEnv } = settings;
  const [driver, template] = await Promise.all([
    chooseDriver(settings, supervisor, keysFor(repository.root)),
    cloneTemplate(repository),
    requireGitVersion(repository),
    requirePushRight(repository, queue.repoUrl),
  ]);
  mkdirSync(folder, { recursive: true });
  const preparer = new ClonePreparer({ repository, supervisor, copy, env: checkEnvironment(process.env, passEnv) });
  const maxIdle = slots * 3;
  const pool = new AgentPool({ folder, keptFolder: keptFolder(), template, preparer, copy, size: maxIdle + slots });
  const local = { pool, git: repository.git, workspacePath: folder, env: agentEnvironment(process.env, passEnv) };
  const clones = new RunnerClones({
    driver,
    localBackend: (driver) => new LocalBackend({ ...local, driver }),
    maxIdle,
    say,
  });
  say(`serving ${queue.repoUrl} on task queue ${queue.name}; agent: ${driver.description}`);
  const resumedNote = render("resumed", { isPlanner: false });
  return { repository, queue, clones, folder, mask: maskFor(repository.root, settings), resumedNote };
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

/** A folder named after this process. What killed runners left behind, their agents included, goes first. */
async function claimFolder(): Promise<string> {
  const parent = join(stateFolder(), "runners", shortHash(hostname()));
  const nameOf = (pid: number) => `${pid}-${shortHash(identify(pid)?.started ?? "gone")}`;
  mkdirSync(parent, { recursive: true });
  for (const name of readdirSync(parent).filter((one) => one !== nameOf(parseInt(one)))) {
    // Two runners that start together both tidy, and the slower finds files gone.
    await new Supervisor(join(parent, name, "processes")).stopLeftovers().catch(() => {});
    await removeClones(join(parent, name));
  }
  return join(parent, nameOf(process.pid));
}
