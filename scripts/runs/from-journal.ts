// Carries on a run that has begun: from its workspace, from the remote, or from this repository's state branch.
import { basename, join } from "node:path";
import type { Repository } from "../git/repository.ts";
import type { Event } from "../model/events.ts";
import { awaitedQuota } from "../model/line-up.ts";
import { ROOT } from "../model/names.ts";
import { keepsCommitsPrivate } from "../model/run-rules.ts";
import type { State } from "../model/schemas/state.ts";
import { soloListener, soloTasks } from "../model/solo.ts";
import { isAccepted, type Tree } from "../model/tree.ts";
import {
  catchUpWithRemote,
  claim,
  remoteSideOf,
  requireCommits,
  requireFree,
  restore,
  type Claimant,
} from "../remote/claim-run.ts";
import { hostTicket, isHosted } from "../remote/lease.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { keptRun, liveHolderOf, type RemoteRun } from "../remote/remote-run.ts";
import { loadRun, replayJournal, unlessDamaged } from "../store/load.ts";
import { hasEngine, hasOwner } from "../store/lock.ts";
import { maskFor } from "../store/settings.ts";
import { runsFolder, Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import { shellWord } from "../util/text.ts";
import { nameOf, type Caller } from "./caller.ts";
import { chooseRun } from "./choose.ts";
import { openRun, type RunHandle } from "./handle.ts";
import { engineLock, launch, type LaunchOptions, type Opening } from "./lifecycle.ts";
import { locateRun, repositoryFrom } from "./locate.ts";
import { readRootPlan } from "./plan-file.ts";
import { endQuotaWait } from "./quota-wait.ts";
import { findRemoteRun, isSlug } from "./read-remote.ts";
import { readRun, type ReadRun } from "./read.ts";
import { savedSettings } from "./records.ts";
import { sendRequest } from "./requests.ts";
import { requirePlanSecrets } from "./secrets.ts";
import { isShared, resolveSettings, resumeSettings } from "./settings.ts";
import { requirePublished } from "./unpublished.ts";

export interface ResumeOptions extends LaunchOptions {
  /** Take the run from a live engine on another machine. */
  takeOver?: boolean | undefined;
  /** Give the engine a process of its own, which outlives this one. */
  background?: boolean | undefined;
  /** Lines of `--check`, as the record shows them, that are to hold no longer. */
  dropCheck?: string[] | undefined;
}

interface FoundRun {
  workspace: Workspace;
  repository: Repository;
  /** Set if the run has yet to be brought here. */
  remote?: RemoteRun;
  /** Set if its workspace was deleted, and only this repository's state branch has it. */
  kept?: RemoteRun;
}

/** Resolves once the run is under way. */
export async function resumeRun(
  caller: Caller,
  run: string | undefined,
  options: ResumeOptions = {},
): Promise<RunHandle> {
  const isResumable = ({ workspace, tree }: ReadRun) =>
    !hasOwner(workspace) || tree.state.stop?.reason === "review" || !!awaitedQuota(tree.state);
  const found = await findRun(
    caller,
    await chooseRun(caller, run, { repo: options.repo, fits: isResumable }),
    options.repo,
  );
  const approved =
    options.takeOver || hostTicket(caller.env) ? null : await approveAtLiveEngine(caller, found, options);
  if (approved) {
    caller.onNotice("Approved. The engine that waited for it goes on, with the settings that it started with.");
    return openRun(caller, approved.path);
  }
  await endQuotaWait(caller, found.workspace);
  return launchFound(caller, found, options, async (opening, { state }) => {
    requireChecks(state, options.dropCheck);
    // A run that has stopped for good has no notices, and no need of an engine.
    const leaves = options.background && opening.place === "here" && opening.notices !== null;
    if (run !== undefined || state.status !== "cancelled")
      return leaves ? { ...opening, place: "background" } : opening;
    throw new UserError(
      `${state.rootSlug} was killed, and no other run here is unfinished.`,
      `To reopen it, name it: \`orchestrate resume ${state.rootSlug}\`.`,
    );
  });
}

function requireChecks({ settings }: State, lines: readonly string[] = []): void {
  const given = settings?.requiredChecks ?? [];
  const unknown = lines.find((line) => !given.includes(line));
  if (unknown === undefined) return;
  const others = "A check of orchestrate.json goes with --reload-config, and a plan's with an edit of plan.json.";
  throw new UserError(
    `--drop-check: the run has no --check ${shellWord(unknown)}.`,
    given.length > 0 ? `It has: ${given.map(shellWord).join(", ")}. ${others}` : others,
  );
}

/** Given the way in which `resume` would carry the run on, returns the way in which it is to go on. */
type Adapt = (opening: Opening, tree: Tree) => Promise<Opening>;

/** Resolves once the run is under way. */
export async function openJournal(
  caller: Caller,
  run: string | undefined,
  options: ResumeOptions,
  adapt: Adapt,
): Promise<RunHandle> {
  const { repo } = options;
  return launchFound(caller, await findRun(caller, await chooseRun(caller, run, { repo }), repo), options, adapt);
}

function launchFound(caller: Caller, found: FoundRun, options: ResumeOptions, adapt: Adapt): Promise<RunHandle> {
  const { workspace, repository, remote, kept } = found;
  const claimant = { ...caller, repository, workspace, takesOver: !!options.takeOver };
  const lock = engineLock(caller, workspace);
  return launch(caller, lock, async () => {
    if (remote) await requireFree(claimant, remote);
    await lock.take();
    if (remote) await catchUpWithRemote(claimant, remote);
    if (kept && !workspace.hasRun) {
      await restore(claimant, kept);
      caller.onNotice(`${workspace.path} was gone, and has been restored from the run's state branch, less its logs.`);
    }
    const { tree, ...opening } = await reopen(claimant, readTree(workspace), options);
    return adapt({ ...opening, maxRuntimeSec: options.maxRuntimeSec }, tree);
  });
}

/** For a run whose lock is held. */
export async function reopen(
  claimant: Claimant & Caller,
  read: Tree,
  options: ResumeOptions,
): Promise<Opening & { tree: Tree }> {
  const { settings: given = {}, reloadConfig: reloads = false } = options;
  const { workspace, repository } = claimant;
  const remote = await followRemote(claimant, read.state);
  let tree = remote ? readTree(workspace) : read;
  const { state } = tree;
  const saved = savedSettings(repository, workspace, tree);
  const isKept = (_line: string, at: number) => !options.dropCheck?.includes(state.settings?.requiredChecks[at] ?? "");
  const { settings, notice } = saved
    ? await resumeSettings(claimant, repository, given, {
        saved: { ...saved, requiredChecks: saved.requiredChecks.filter(isKept) },
        run: state,
        workspace,
        reloads,
      })
    : await resolveSettings(claimant, repository, given);
  if (!saved && keepsCommitsPrivate(settings))
    await requirePublished(repository, { base: state.base, plan: tree.scope(ROOT).plan });
  if (saved && saved.backend !== settings.backend && tree.rows.some(({ agent }) => agent)) {
    throw new UserError(
      `The run has agents on the ${saved.backend} backend.`,
      `Give --backend ${saved.backend}, or \`orchestrate kill\` their tasks first.`,
    );
  }
  const isHost = !!hostTicket(repository.env);
  const place = given.host === "cloud" ? "cloud" : "here";
  const comesBack = place === "here" && isHosted(state) && !isHost;
  const last = comesBack
    ? ["host: this machine, so the checks run here. `resume --host cloud` hands the run back."]
    : [];
  return {
    tree,
    workspace,
    repository,
    settings,
    run: { ...state, plan: tree.scope(ROOT).plan },
    place,
    notices: hasStoppedForGood(tree, isHost) ? null : { first: [notice], last },
    async admit({ roles, catalog, engine }) {
      if (state.stop?.reason === "review" || (state.planner === "caller" && tree.scope(ROOT).file.current))
        readRootPlan(workspace, { maxDepth: settings.limits.maxDepth, roles, catalog });
      if (!hasStoppedForGood(tree, isHost)) requirePlanSecrets(claimant, tree, place);
      if (remote || workspace.wasRestored) await requireCommits(claimant, tree);
      if (remote) {
        await claim(claimant, engine, state, remote);
        tree = readTree(workspace);
      }
      if (hasStoppedForGood(tree, isHost)) return { tree };
      const by = nameOf(claimant);
      const approved: Event[] = tree.state.stop?.reason === "review" ? [{ type: "plan_approved", by }] : [];
      const takenFrom = claimant.takesOver && remote && liveHolderOf(remote);
      // The engine in the background says who resumed it, and the team need not hear that twice.
      const isTold = !isHost && (!options.background || takenFrom);
      const resumed: Event = { type: "run_resumed", ...(isTold && { by }), ...(takenFrom && { takenFrom }) };
      const told = newsOfDroppedChecks(tree, options.dropCheck ?? [], by);
      return { tree, events: () => [...approved, ...told, resumed] };
    },
  };
}

/** An agent may have given up over such a check, or asked about it, and would not go on by itself. */
function newsOfDroppedChecks(tree: Tree, lines: readonly string[], by: string): Event[] {
  const { planner, solo, settings } = tree.state;
  const dropped = lines.filter((line) => settings?.requiredChecks.includes(line));
  const hasListener = solo ? !isAccepted(soloTasks(tree).at(-1)) : planner === "agent";
  if (dropped.length === 0 || !hasListener) return [];
  const { task, events } = solo ? soloListener(tree) : { task: ROOT, events: [] };
  const text = `I have taken back these checks, which were wrong and need not pass:\n${dropped.join("\n")}`;
  return [...events, { type: "news_added", task, news: { kind: "steer", subject: by, text, urgent: true } }];
}

async function findRun(caller: Caller, run: string | undefined, repo: string | undefined): Promise<FoundRun> {
  let notHere: unknown;
  const here = await locateRun(caller, run, { repo }).catch((error: unknown) => void (notHere = error));
  const copy = here && copyFacts(here.workspace);
  if (copy) return findRun(caller, copy.slug, copy.root);
  if (here?.workspace.hasRun) return here;

  // A clone has the run's plan.json, and nothing more of its workspace, if the user committed that.
  const slug = here ? basename(here.workspace.path) : run;
  const repository = here?.repository ?? (await repositoryFrom(caller, repo).catch(() => null));
  if (!repository) throw notHere;
  const workspaceOf = (found: RemoteRun) =>
    here?.workspace ?? new Workspace(join(runsFolder(repository.root), found.slug));
  try {
    const { remote } = await findRemoteRun(slug, async () => repository, here ? noJournal(here.workspace) : notHere);
    return { repository, workspace: workspaceOf(remote), remote };
  } catch (error) {
    const kept = slug && isSlug(slug) && (await keptRun(repository, slug));
    if (!kept) throw error;
    return { repository, workspace: workspaceOf(kept), kept };
  }
}

/** An engine that listens to Slack, or is a cloud host's, stays up through a review. Returns where to follow it. */
async function approveAtLiveEngine(
  caller: Caller,
  { workspace, repository, remote }: FoundRun,
  { settings: given = {}, reloadConfig, dropCheck }: ResumeOptions,
): Promise<Workspace | null> {
  const mayBeHosted = remote ? remote.lease?.beats : unlessDamaged(() => isHosted(loadRun(workspace).tree.state));
  if (!mayBeHosted && !hasOwner(workspace)) return null;
  const run = await readRun({ ...caller, cwd: repository.root }, remote?.slug ?? workspace.path);
  if (!hasEngine(run.workspace) || run.tree.state.stop?.reason !== "review") return null;
  if (reloadConfig || dropCheck) {
    const next = "Approve the plan with a plain `orchestrate resume`, or stop that engine first.";
    throw new UserError(
      `The run's engine is live, and cannot ${dropCheck ? "drop a check" : "take orchestrate.json again"}.`,
      next,
    );
  }
  const inForce = run.tree.state.settings?.requiredChecks.map(maskFor(repository, null)) ?? [];
  if (given.requiredChecks?.map(maskFor(repository, null)).some((line) => !inForce.includes(line))) {
    const next = 'Add it to "checks" in plan.json, then approve the plan with `orchestrate resume`.';
    throw new UserError("The run's engine is live, and cannot take a new --check.", next);
  }
  return (await sendRequest(caller, run.workspace, { type: "approve", by: nameOf(caller) })).isLive
    ? run.workspace
    : null;
}

/** Brings the workspace up to the remote, if the run is there and may have gone on without it. */
async function followRemote(claimant: Claimant, state: State): Promise<RemoteRun | null> {
  const saved = state.settings;
  if (!claimant.repository.remote || !(isHosted(state) || (saved && isShared(saved)))) return null;
  const remote = await remoteSideOf(claimant, state);
  if (remote) await catchUpWithRemote(claimant, remote);
  return remote;
}

/** Such a run only needs its end recorded and published. */
function hasStoppedForGood({ root, state }: Tree, isHost: boolean): boolean {
  const { stop, status, planner } = state;
  // A host that restarts its engine must not approve a plan, or pass a limit, in a person's place.
  if (stop && isHost) return stop.reason !== "interrupted" && stop.reason !== "backend";
  // A planner that has succeeded has no more to say.
  return root.phase === "ended" && !!stop && (status === "running" || (status === "succeeded" && planner === "agent"));
}

function readTree(workspace: Workspace): Tree {
  const tree = replayJournal(workspace);
  if (!tree) throw noJournal(workspace);
  return tree;
}

const noJournal = ({ path }: Workspace): UserError =>
  new UserError(`${path} has no events.jsonl to resume from.`, `Start it with \`orchestrate run ${shellWord(path)}\`.`);
