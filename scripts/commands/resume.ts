import type { Repository } from "../git/repository.ts";
import { UserError } from "../model/errors.ts";
import { ROOT } from "../model/names.ts";
import { shellWord } from "../model/text.ts";
import type { Tree } from "../model/tree.ts";
import { reportReady } from "../process/background.ts";
import { loadRun, replayJournal } from "../store/load.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import { RunRecord } from "../store/record.ts";
import { readSavedSettings, saveSettings } from "../store/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import { printOutcome } from "./outcome.ts";
import { say } from "./output.ts";
import type { RunFlags } from "./program/run-flags.ts";
import { wait } from "./wait.ts";
import { drive, ownRun, type DriveOptions } from "./wiring/drive.ts";
import { locateRun } from "./wiring/open-repository.ts";
import { readRootPlan } from "./wiring/plan-run.ts";
import { requestOrFail } from "./wiring/send-request.ts";
import { resolveSettings } from "./wiring/settings.ts";
import { prepareSite, type ReadySite } from "./wiring/site.ts";

export async function resume(run: string | undefined, flags: RunFlags): Promise<void> {
  const { workspace, repository } = await locateRun(run, flags.repo);
  // An engine that listens to Slack stays up through a review.
  if (liveOwner(ownerFile(workspace))?.kind === "engine" && loadRun(workspace).tree.state.stop?.reason === "review") {
    if ((await requestOrFail(workspace, { type: "approve", by: "resume" })).isLive) {
      say("Approved. The engine that waited for it goes on, with the settings that it started with.");
      return wait(workspace.path, flags);
    }
  }
  const release = await ownRun(workspace);
  try {
    const tree = replayJournal(workspace);
    if (!tree)
      throw new UserError(
        `${workspace.path} has no events.jsonl to resume from.`,
        `Start it with \`orchestrate run ${shellWord(workspace.path)}\`.`,
      );
    await carryOn({ workspace, repository, tree }, flags, () => ({
      maxRuntimeSec: flags.maxRuntimeSec,
      onUnderWay: reportReady,
    }));
  } finally {
    release();
  }
}

/** Runs a run that has begun, and prints its outcome. The caller holds its lock. */
export async function carryOn(
  run: { workspace: Workspace; repository: Repository; tree: Tree },
  flags: RunFlags,
  optionsFor: (site: ReadySite) => DriveOptions,
): Promise<void> {
  const { workspace, repository, tree } = run;
  const { state } = tree;
  const saved = readSavedSettings(workspace);
  const { settings, notice } = await resolveSettings(repository, flags, saved);
  if (saved && saved.backend !== settings.backend && tree.rows.some(({ agent }) => agent)) {
    throw new UserError(
      `The run has agents on the ${saved.backend} backend.`,
      "Leave out --backend, or `orchestrate kill` their tasks first.",
    );
  }
  const site = await prepareSite({ repository, workspace, settings, run: { ...state, plan: tree.scope(ROOT).plan } });
  // With an agent at work on it, the last good plan stays in force. Otherwise the user is waiting to hear of a mistake.
  const isReviewed = state.stop?.reason === "review";
  if (isReviewed || (state.planner === "caller" && tree.scope(ROOT).file.current)) {
    readRootPlan(workspace, { maxDepth: settings.limits.maxDepth, roles: site.roles, catalog: site.catalog });
  }

  workspace.create();
  saveSettings(workspace, settings);
  const record = new RunRecord(workspace, tree, site.mask);
  // A run that has reached its end only needs that end recorded, and a planner that has succeeded has no more to say.
  const isDone =
    tree.root.phase === "ended" &&
    state.stop &&
    (state.status === "running" || (state.status === "succeeded" && state.planner === "agent"));
  if (isReviewed) record.write({ type: "plan_approved", by: "resume" });
  if (!isDone) {
    say(site.mask([notice, ...site.notices].join("\n")));
    record.write({ type: "run_resumed" });
  }
  await drive(site, record, optionsFor(site));
  await printOutcome(run, flags);
}
