import { existsSync, realpathSync } from "node:fs";
import type { Repository } from "../git/repository.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { Settings } from "../model/settings.ts";
import { chooseBase } from "../runs/base.ts";
import { drive, ownRun, type DriveOptions } from "../runs/drive.ts";
import { prepareSite, type RunEnvironment } from "../runs/environment.ts";
import { firstTasks, readRootPlan, requireFreeSlug, runOfPlan, type Opening } from "../runs/from-plan.ts";
import { locateRun } from "../runs/locate.ts";
import { resolveSettings } from "../runs/settings.ts";
import { isPluginWorkspace, replayJournal } from "../store/load.ts";
import { RunRecord } from "../store/record.ts";
import { saveSettings } from "../store/settings.ts";
import { checkoutRoot, type Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import type { Mask } from "../util/secrets.ts";
import { printOutcome } from "./outcome.ts";
import { say } from "./output.ts";
import type { RunFlags } from "./program/run-flags.ts";
import { carryOn } from "./resume.ts";

const CLOUD_RUNTIME_SEC = 3600;

export async function run(name: string, flags: RunFlags): Promise<void> {
  const { workspace, repository } = await locateRun(name, flags.repo, flags);
  if (realpathSync(workspace.path) === repository.root) {
    throw new UserError(
      "A run fills its folder with files of its own, so that cannot be the repository's top.",
      "Move plan.json to .orchestrate/<name>/.",
    );
  }
  // Cloud agents go on without the engine, so the caller can be told at once and call again. Local ones cannot.
  const optionsFor = ({ backend }: RunEnvironment): DriveOptions => ({
    maxRuntimeSec: flags.maxRuntimeSec ?? (backend.isRemote ? CLOUD_RUNTIME_SEC : undefined),
    stopsForDecisions: backend.isRemote && !flags.exitOnAllDone,
  });
  const release = await ownRun(workspace);
  try {
    const tree = replayJournal(workspace);
    await (tree
      ? carryOn({ workspace, repository, tree }, flags, optionsFor)
      : begin(workspace, repository, flags, optionsFor));
  } finally {
    release();
  }
}

async function begin(
  workspace: Workspace,
  repository: Repository,
  flags: RunFlags,
  optionsFor: (site: RunEnvironment) => DriveOptions,
): Promise<void> {
  const { settings, notice } = await resolveSettings(repository, flags, null);
  if (checkoutRoot(realpathSync(workspace.path)) !== repository.root) settings.repo = repository.root;
  const { maxDepth } = settings.limits;
  const plan = readRootPlan(workspace, { maxDepth });
  const given = { workspace, repository, settings, plan, flags };
  const opening = isPluginWorkspace(workspace)
    ? await (await import("../runs/cursor-plugin/takeover.ts")).planTakeover(given)
    : await planFirstRun(given);
  const { created, notices } = opening;
  await requireFreeSlug(repository, created.rootSlug);
  const site = await prepareSite({ repository, workspace, settings, run: created });
  // A warning about a role's file may be the cause of the next error.
  say(site.mask([notice, ...site.notices].join("\n")));
  // Again, now that the roles and the account's models are known.
  readRootPlan(workspace, { maxDepth, roles: site.roles, catalog: site.catalog });

  say(site.mask(notices.join("\n")));
  workspace.create();
  saveSettings(workspace, settings);
  const record = opening.record(site.mask);
  await drive(site, record, optionsFor(site));
  await printOutcome({ workspace, repository, tree: record.tree }, flags);
}

async function planFirstRun(given: {
  workspace: Workspace;
  repository: Repository;
  settings: Settings;
  plan: Plan;
  flags: RunFlags;
}): Promise<Opening> {
  const { workspace, repository, settings, plan, flags } = given;
  if (existsSync(workspace.file("state.json"))) {
    throw new UserError(
      `${workspace.path} has run before, and its events.jsonl is missing.`,
      "Restore it with `orchestrate pull`, or move state.json away to run the plan from its start.",
    );
  }
  const { base, notices } = await chooseBase(repository, { ref: flags.ref ?? plan.baseBranch, copy: settings.copy });
  const created = runOfPlan(workspace, plan, base);
  const record = (mask: Mask) => RunRecord.create(workspace, created, mask, (tree) => firstTasks(tree, plan));
  return { created, notices, record };
}
