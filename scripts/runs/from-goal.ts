// A new run, whose planner is given a goal.
import { existsSync, mkdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { lock } from "proper-lockfile";
import { listRefs } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { runCreated } from "../model/task-state.ts";
import { isFinished, type Tree } from "../model/tree.ts";
import { isHosted } from "../remote/lease.ts";
import { calledRole } from "../roles/called-role.ts";
import { readText } from "../store/files.ts";
import { loadRun, unlessDamaged } from "../store/load.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import { maskFor } from "../store/settings.ts";
import { shortHash, stateFolder } from "../store/state-folder.ts";
import { listWorkspaces, runsFolder, Workspace } from "../store/workspace.ts";
import { BOUNDS } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import type { Mask } from "../util/secrets.ts";
import { freeSlug, slugOf } from "../util/slug.ts";
import { chooseBase } from "./base.ts";
import type { Caller } from "./caller.ts";
import { namesOnRemote } from "./environment.ts";
import { followUp } from "./follow-up.ts";
import { RunHandle } from "./handle.ts";
import { engineLock, launch, type LaunchOptions } from "./lifecycle.ts";
import { repositoryFrom } from "./locate.ts";
import { readRun } from "./read.ts";
import { requireText } from "./requests.ts";
import { resolveSettings } from "./settings.ts";

export interface GoalOptions extends LaunchOptions {
  goal: string;
  name?: string;
  /** The base. By default, HEAD. */
  ref?: string;
  includeChanges?: boolean;
  /** Files whose text every agent gets. */
  context?: string[];
  /** Pause on the first plan. */
  review?: boolean;
  /** A finished run to follow up. */
  from?: string;
  /** Start a new run even if one with this goal is live. */
  force?: boolean;
  /** Give the engine a process of its own, which outlives this one. */
  inBackground?: boolean;
}

/** Resolves once the run is under way. A run that is live with this goal already is adopted instead. */
export async function startRun(caller: Caller, options: GoalOptions): Promise<RunHandle & { isAdopted?: true }> {
  const { goal, name, force } = options;
  requireText(goal, "goal");
  if (name !== undefined && !/^[a-z0-9][a-z0-9-]{0,99}$/.test(name)) {
    const cause = `--name "${name}" may hold only lowercase letters, digits and hyphens, up to 100.`;
    throw new UserError(cause, `Try --name ${slugOf(name)}.`);
  }
  const repository = await repositoryFrom(caller, options.repo);
  const { settings, notice } = await resolveSettings(repository, options.settings);
  const mask = maskFor(repository, settings);
  const place = settings.host === "cloud" ? "cloud" : options.inBackground ? "background" : "here";

  const letOthersStart = await excludeOtherKickoffs(repository);
  try {
    const live = force ? undefined : await liveRun(caller, repository, goal, name, mask);
    if (live) {
      caller.onNotice(`adopting ${live.tree.state.rootSlug}, which is running with this goal. --force starts another.`);
      return Object.assign(new RunHandle(caller, { ...live, repository }), { isAdopted: true as const });
    }
    const { created, notices } = await planRun(caller, repository, settings, options);
    const workspace = new Workspace(join(runsFolder(repository.root), created.rootSlug));
    return await launch(caller, engineLock(workspace), async () => ({
      repository,
      workspace,
      settings,
      run: created,
      place,
      maxRuntimeSec: options.maxRuntimeSec,
      notices: {
        first: [`run: ${created.rootSlug}`, notice],
        last: [...notices, ...(force ? [] : stoppedTwins(repository, goal, mask))],
      },
      admit: async ({ roles }) => ({ created: { ...created, calledRole: calledRole(goal, roles) } }),
      onRecorded: () => void (place === "background" || letOthersStart()),
    }));
  } finally {
    await letOthersStart();
  }
}

async function planRun(caller: Caller, repository: Repository, settings: Settings, options: GoalOptions) {
  const { goal, ref, includeChanges, from, review = false } = options;
  const contexts = (options.context ?? []).map((file) => readContext(caller, file));
  const { base, notices } = await chooseBase(repository, { ref, includeChanges, copy: settings.copy });
  const earlier = from === undefined ? null : await followUp(caller, repository, from, base.commit);
  const context = [...contexts, earlier?.context].filter(Boolean).join("\n\n");

  const refs = await listRefs(repository.git, "refs/orchestrate", "refs/heads/orch", "refs/remotes/*/orch/*/_result");
  const used = new Set([...refs.keys()].map((one) => /(?:^refs\/orchestrate|\/orch)\/([^/]+)/.exec(one)?.[1]));
  for (const name of await namesOnRemote(repository, settings)) used.add(name);
  const folder = runsFolder(repository.root);
  const rootSlug = freeSlug(options.name ?? slugOf(goal), (slug) => used.has(slug) || existsSync(join(folder, slug)));

  const plan = { goal, rootSlug, baseBranch: base.ref, ...(context && { notes: context }), tasks: [] };
  const commit = earlier?.commit ?? base.commit;
  const created = runCreated({ rootSlug, base, plan, commit, planner: "agent", context, review });
  return { created, notices: earlier ? [...notices, earlier.notice] : notices };
}

function readContext({ cwd }: Caller, file: string): string {
  const text = readText(resolve(cwd, file), BOUNDS.contextBytes);
  if (text === null) throw new UserError(`--context: ${file} does not exist.`, "Give the path of a text file.");
  if (text.includes("\0")) throw new UserError(`--context: ${file} is not UTF-8 text.`, "Save it as UTF-8.");
  return text.replaceAll("\r\n", "\n").trim();
}

/** Held from looking for a live run until the new one is live, so that two kickoffs at one instant give one run. */
async function excludeOtherKickoffs({ root, env }: Repository): Promise<() => Promise<void>> {
  mkdirSync(stateFolder(env), { recursive: true });
  const retries = { retries: 3000, factor: 1, minTimeout: 100, maxTimeout: 100 };
  // Losing it after a suspend can at worst double a run that was asked for twice.
  const unlock = await lock(join(stateFolder(env), `kickoff-${shortHash(root)}`), {
    realpath: false,
    stale: 5000,
    retries,
    onCompromised: () => {},
  });
  let released: Promise<void> | undefined;
  return () => (released ??= unlock().catch(() => {}));
}

async function liveRun(caller: Caller, { root }: Repository, goal: string, name: string | undefined, mask: Mask) {
  const isLive = (workspace: Workspace) => liveOwner(ownerFile(workspace)) !== null;
  const isOpen = ({ state }: Tree) => mask(state.goal).trim() === mask(goal).trim() && state.root.phase !== "ended";
  for (const own of listWorkspaces(root).filter(({ path }) => basename(path).startsWith(name ?? ""))) {
    const mayBeLive = (tree: Tree) => (isLive(own) || isHosted(tree.state)) && isOpen(tree);
    if (!unlessDamaged(() => mayBeLive(loadRun(own).tree))) continue;
    const run = await readRun(caller, own.path);
    if (isLive(run.workspace) && isOpen(run.tree)) return run;
  }
  return undefined;
}

/** Someone who repeats a kickoff after a crash or a pause may not know that the first run can go on. */
function stoppedTwins({ root }: Repository, goal: string, mask: Mask): string[] {
  return listWorkspaces(root)
    .filter(({ path }) => basename(path).startsWith(slugOf(goal)))
    .flatMap((workspace) => {
      const state = unlessDamaged(() => loadRun(workspace).tree.state);
      if (!state || isFinished(state) || mask(state.goal).trim() !== mask(goal).trim()) return [];
      const slug = state.rootSlug;
      return `${slug} has this goal too, and stopped before its end. \`orchestrate resume ${slug}\` carries it on; \`orchestrate kill ${slug} -y\` ends it.`;
    });
}
