// A run of a plan.json that its caller wrote. The same call carries it on.
import { existsSync, realpathSync } from "node:fs";
import { capabilitiesOf } from "../backends/registry.ts";
import type { Repository } from "../git/repository.ts";
import { ROOT } from "../model/names.ts";
import { planChange } from "../model/plan-edit.ts";
import { keepsCommitsPrivate } from "../model/run-rules.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { Tree } from "../model/tree.ts";
import { isPluginWorkspace, replayJournal } from "../store/load.ts";
import { findWorkspace, type Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import { chooseBase, requireFreeSlug } from "./base.ts";
import type { Caller } from "./caller.ts";
import { chooseRun } from "./choose.ts";
import type { RunIdentity } from "./environment.ts";
import { reopen } from "./from-journal.ts";
import { withGuesses } from "./guesses.ts";
import type { RunHandle } from "./handle.ts";
import { engineLock, launch, type LaunchOptions, type Opening } from "./lifecycle.ts";
import { locateRun } from "./locate.ts";
import { readRootPlan, runOfPlan } from "./plan-file.ts";
import { excludeOtherStarts } from "./run-names.ts";
import { resolveSettings } from "./settings.ts";
import { requirePublished } from "./unpublished.ts";

export interface PlanOptions extends LaunchOptions {
  /** The base, on the first run. By default the plan's `baseBranch`, else HEAD. */
  ref?: string | undefined;
  /** Where turns outlive the engine, finish all that can move before reporting a failure. */
  exitOnAllDone?: boolean | undefined;
}

const REMOTE_RUNTIME_SEC = 3600;

/** `run` is the workspace's path or slug. Resolves once the run is under way. */
export async function runPlan(caller: Caller, run: string, options: PlanOptions = {}): Promise<RunHandle> {
  const chosen = await chooseRun(caller, run, options);
  // A plan that is here is the one that is meant, even if a run in another worktree has its name.
  const here = await findWorkspace(run, caller.cwd).catch(() => null);
  const { workspace, repository } = await locateRun(caller, here ? run : chosen, { settings: {}, ...options });
  if (realpathSync(workspace.path) === repository.root) {
    throw new UserError(
      "A run fills its folder with files of its own, so that cannot be the repository's top.",
      "Move plan.json to .orchestrate/<name>/.",
    );
  }
  const lock = engineLock(caller, workspace);
  let letOthersStart: (() => Promise<void>) | undefined;
  return launch(caller, lock, async () => {
    await lock.take();
    const tree = replayJournal(workspace);
    if (!tree) letOthersStart = await excludeOtherStarts(repository);
    const opening = tree
      ? await reopen({ ...caller, repository, workspace, takesOver: false }, tree, options)
      : await firstOpening(caller, workspace, repository, options);
    // Turns that go on without the engine let the caller be told at once, and call again.
    const { outlivesEngine } = capabilitiesOf(opening.settings);
    const maxRuntimeSec = options.maxRuntimeSec ?? (outlivesEngine ? REMOTE_RUNTIME_SEC : undefined);
    const stopsForDecisions = outlivesEngine && !options.exitOnAllDone;
    return { ...opening, maxRuntimeSec, stopsForDecisions, onRecorded: () => void letOthersStart?.() };
  }).finally(() => letOthersStart?.());
}

async function firstOpening(
  caller: Caller,
  workspace: Workspace,
  repository: Repository,
  options: PlanOptions,
): Promise<Opening> {
  const { settings, notice } = await resolveSettings(caller, repository, options.settings);
  const { maxDepth } = settings.limits;
  const isUnderWay = isPluginWorkspace(workspace);
  const plan = readRootPlan(workspace, { maxDepth, ...(!isUnderWay && { bans: settings }) });
  const given = { workspace, repository, settings, plan, ref: options.ref, namesBackend: !!options.settings?.backend };
  const { created, notices, events } = isUnderWay
    ? await (await import("./cursor-plugin/takeover.ts")).planTakeover(given)
    : await planFirstRun(given);
  await requireFreeSlug(repository, created.rootSlug);
  if (keepsCommitsPrivate(settings)) await requirePublished(repository, { ...created, plan });
  const guessed = await withGuesses(caller, repository, settings, { commit: created.commit, plan });
  return {
    workspace,
    repository,
    settings: guessed.settings,
    run: created,
    place: "here",
    notices: { first: [notice], last: [...notices, ...guessed.notices] },
    async admit({ roles, catalog }) {
      readRootPlan(workspace, { maxDepth, roles, catalog });
      return { created, events };
    },
  };
}

async function planFirstRun({
  workspace,
  repository,
  plan,
  ref,
}: Omit<RunIdentity, "run"> & { plan: Plan; ref: string | undefined }) {
  if (existsSync(workspace.file("state.json"))) {
    throw new UserError(
      `${workspace.path} has run before, and its events.jsonl is missing.`,
      "Restore it with `orchestrate pull`, or move state.json away to run the plan from its start.",
    );
  }
  const { base, notices } = await chooseBase(repository, { ref: ref ?? plan.baseBranch });
  const created = runOfPlan(workspace, plan, base);
  const events = (tree: Tree) => planChange(tree, ROOT, plan, "person");
  return { created, notices, events };
}
