import type { Repository } from "../git/repository.ts";
import { ROOT } from "../model/names.ts";
import type { State } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { reportReady } from "../process/background.ts";
import type { Taking } from "../remote/claim-run.ts";
import { hostTicket, isHosted } from "../remote/lease.ts";
import type { RemoteRun } from "../remote/remote-run.ts";
import { drive, ownRun, type DriveOptions } from "../runs/drive.ts";
import { prepareSite, type RunEnvironment } from "../runs/environment.ts";
import { readRootPlan } from "../runs/from-plan.ts";
import { readRun } from "../runs/read.ts";
import { requestOrFail } from "../runs/requests.ts";
import { resolveSettings } from "../runs/settings.ts";
import { replayJournal } from "../store/load.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import { RunRecord } from "../store/record.ts";
import { readSavedSettings, saveSettings } from "../store/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import { printOutcome } from "./outcome.ts";
import { say } from "./output.ts";
import type { RunFlags } from "./program/run-flags.ts";
import { wait } from "./wait.ts";
import { findRun, noJournal, type Found } from "./wiring/find-run.ts";
import { isShared } from "./wiring/sharing.ts";

export interface ResumeFlags extends RunFlags {
  host?: Settings["host"];
  takeOver?: boolean;
}

const takeUp = () => import("../remote/claim-run.ts");

export async function resume(run: string | undefined, flags: ResumeFlags): Promise<void> {
  const found = await findRun(run, flags.repo);
  const { workspace, repository, remote, kept } = found;
  const approved = flags.takeOver || hostTicket() ? null : await approveAtLiveEngine(found);
  if (approved) {
    say("Approved. The engine that waited for it goes on, with the settings that it started with.");
    return wait(approved.path, flags);
  }
  const taking = { repository, workspace, takesOver: !!flags.takeOver };
  if (remote) {
    await (await takeUp()).requireFree(taking, remote);
    workspace.create();
  }
  const release = await ownRun(workspace);
  try {
    if (remote) await (await takeUp()).catchUp(taking, remote);
    if (kept && !workspace.hasRun) {
      await (await takeUp()).restore(taking, kept);
      say(`${workspace.path} was gone, and has been restored from the run's state branch, less its logs.`);
    }
    const options = { maxRuntimeSec: flags.maxRuntimeSec, onUnderWay: reportReady };
    await carryOn({ workspace, repository, tree: readTree(workspace) }, flags, () => options);
  } finally {
    release();
  }
}

/** An engine that listens to Slack, or is a cloud host's, stays up through a review. Returns where to follow it. */
async function approveAtLiveEngine({ workspace, repository, remote }: Found): Promise<Workspace | null> {
  const mayBeHosted = remote ? remote.lease?.beats : readSavedSettings(workspace)?.backend === "cursor";
  if (!mayBeHosted && !liveOwner(ownerFile(workspace))) return null;
  const run = await readRun(remote?.slug ?? workspace.path, repository.root);
  if (liveOwner(ownerFile(run.workspace))?.kind !== "engine" || run.tree.state.stop?.reason !== "review") return null;
  return (await requestOrFail(run.workspace, { type: "approve", by: "resume" })).isLive ? run.workspace : null;
}

function readTree(workspace: Workspace): Tree {
  const tree = replayJournal(workspace);
  if (!tree) throw noJournal(workspace);
  return tree;
}

/** Runs a run that has begun, and prints its outcome. The caller holds its lock. */
export async function carryOn(
  run: { workspace: Workspace; repository: Repository; tree: Tree },
  flags: ResumeFlags,
  optionsFor: (site: RunEnvironment) => DriveOptions,
): Promise<void> {
  const { workspace, repository } = run;
  const taking = { repository, workspace, takesOver: !!flags.takeOver };
  const remote = await followRemote(taking, run.tree.state);
  let tree = remote ? readTree(workspace) : run.tree;
  const { site, notices } = await prepare(taking, tree, flags);
  // Last of all that can refuse, so that a run is not taken from its engine by one that cannot run it.
  if (remote || workspace.wasRestored) await (await takeUp()).requireWhole(taking, tree, site.settings);
  if (remote) {
    await (await takeUp()).claim(taking, tree.state, remote);
    tree = readTree(workspace);
  }

  workspace.create();
  saveSettings(workspace, site.settings);
  const record = new RunRecord(workspace, tree, site.mask);
  const goesOn = !hasStoppedForGood(tree);
  if (goesOn) {
    if (tree.state.stop?.reason === "review") record.write({ type: "plan_approved", by: "resume" });
    say(site.mask(notices.join("\n")));
    if (flags.host === "cloud") return handToHost(site, record);
    record.write({ type: "run_resumed" });
  }
  await drive(site, record, optionsFor(site));
  await printOutcome({ workspace, repository, tree }, flags);
}

/** Brings the workspace up to the remote, if the run is there and may have gone on without it. */
async function followRemote(taking: Taking, state: State): Promise<RemoteRun | null> {
  const saved = readSavedSettings(taking.workspace);
  if (!taking.repository.remote || !(isHosted(state) || (saved && isShared(saved)))) return null;
  const { catchUp, remoteSideOf } = await takeUp();
  const remote = await remoteSideOf(taking, state);
  if (remote) await catchUp(taking, remote);
  return remote;
}

async function prepare({ workspace, repository }: Taking, tree: Tree, flags: ResumeFlags) {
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
  if (state.stop?.reason === "review" || (state.planner === "caller" && tree.scope(ROOT).file.current)) {
    readRootPlan(workspace, { maxDepth: settings.limits.maxDepth, roles: site.roles, catalog: site.catalog });
  }
  const notices = [notice, ...site.notices];
  if (flags.host === "cloud") notices.push(...(await import("../runs/hosting/hand-over.ts")).hostingNotices(site));
  else if (isHosted(state) && !hostTicket())
    notices.push("host: this machine, so the checks run here. `resume --host cloud` hands the run back.");
  return { site, notices };
}

/** Such a run only needs its end recorded and published. */
function hasStoppedForGood({ root, state }: Tree): boolean {
  const { stop, status, planner } = state;
  // A host that restarts its engine must not approve a plan, or pass a limit, in a person's place.
  if (stop && hostTicket()) return stop.reason !== "interrupted" && stop.reason !== "backend";
  // A planner that has succeeded has no more to say.
  return root.phase === "ended" && !!stop && (status === "running" || (status === "succeeded" && planner === "agent"));
}

async function handToHost(site: RunEnvironment, record: RunRecord): Promise<void> {
  const { handedOver, handOver } = await import("../runs/hosting/hand-over.ts");
  const { rootSlug } = site.run;
  const host = await handOver(site, record).finally(() => site.backend.close());
  process.stdout.write(
    `${JSON.stringify({ rootSlug, status: "running", hostAgentId: host.agentId, hostUrl: host.url })}\n`,
  );
  say(handedOver(rootSlug));
}
