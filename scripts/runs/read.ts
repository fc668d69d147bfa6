// Finds and reads runs, and changes nothing. `status` waits for all that this file imports, so the rest is loaded on demand.
import { basename } from "node:path";
import { capabilitiesOf } from "../backends/registry.ts";
import { isFollowed } from "../model/follow.ts";
import { isAccepted, isFinished, type Tree } from "../model/tree.ts";
import { isHosted } from "../remote/lease.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { recall } from "../slack/memos.ts";
import { catchUp, hasRecord, isPluginWorkspace, loadRun, tailJournal } from "../store/load.ts";
import { hasFollower, hasOwner } from "../store/lock.ts";
import { checkoutRoot, findWorkspace, listWorkspaces, type Workspace } from "../store/workspace.ts";
import { errorMessage, EXIT, UserError } from "../util/errors.ts";
import type { RunSource } from "../views/run-source.ts";
import { callingTask, type Caller } from "./caller.ts";

export interface ReadRun {
  workspace: Workspace;
  tree: Tree;
}

const remote = () => import("./read-remote.ts");

/**
 * A plan that has not run yet is shown with all its tasks pending. For a run that has gone on elsewhere, the
 * workspace is a copy that stays current for as long as this process runs.
 */
export async function readRun(caller: Caller, run: string | undefined): Promise<ReadRun> {
  const found = await findAndRead(caller, run);
  const { path } = found.workspace;
  // Its plan alone would look like a run that has not begun.
  if (path === caller.env.ORCHESTRATE_WORKSPACE && callingTask(caller) && !hasRecord(found.workspace))
    throw new UserError(
      "The sandbox hides a run's state from its agents.",
      `Its plans and handoffs are in ${path}.`,
      EXIT.failed,
    );
  await noticeDeadEngine(caller, found);
  return found;
}

/** An engine that has ended since the tree was read must not seem to have died in mid-run, so its last events are added. */
export function isLiveOrCaughtUp({ workspace, tree }: ReadRun): boolean {
  const isLive = hasOwner(workspace);
  if (!isLive && tree.state.status === "running") catchUp(workspace, tree);
  return isLive;
}

/** As `tailJournal`, for a caller that stops once the engine is gone. */
export async function* tailRun(caller: Caller, run: ReadRun): ReturnType<typeof tailJournal> {
  for await (const step of tailJournal(run.workspace, run.tree)) {
    if (!step.isLive) await noticeDeadEngine(caller, run);
    yield step;
  }
}

/** Its Slack thread would go on saying "running", or "following". */
export async function noticeDeadEngine(caller: Caller, { workspace, tree: { state } }: ReadRun): Promise<void> {
  const lostFollower = () => isFollowed(state) && recall(state, "thread") && !hasFollower(workspace);
  if ((recall(state, "listener") === undefined && !lostFollower()) || hasOwner(workspace)) return;
  await (await import("./engine-gone.ts")).tellThreadEngineIsGone(caller, workspace);
}

/** For a reader of handoffs alone, which an agent in the sandbox can see. */
export async function findAndRead(caller: Caller, run: string | undefined): Promise<ReadRun> {
  let found: Workspace;
  try {
    found = await findWorkspace(run, caller.cwd);
  } catch (notHere) {
    return read(caller, await (await remote()).copyOfAbsentRun(caller, run, notHere));
  }
  const here = await read(caller, found);
  const { state } = here.tree;
  const isPushed =
    isHosted(state) || state.settings?.push || (state.settings && capabilitiesOf(state.settings).needsRemote);
  const mayHaveMoved = copyFacts(found) || (isPushed && !isFinished(state) && !hasOwner(found));
  const workspace = mayHaveMoved ? await (await remote()).freshest(caller, found, state.rootSlug) : null;
  return workspace ? read(caller, workspace) : here;
}

async function read({ onNotice }: Caller, workspace: Workspace): Promise<ReadRun> {
  if (!hasRecord(workspace)) return { workspace, tree: (await import("./plan-file.ts")).previewPlan(workspace) };
  const { tree, warning } = isPluginWorkspace(workspace)
    ? (await import("./cursor-plugin/workspace.ts")).loadPluginRun(workspace)
    : loadRun(workspace);
  if (warning) onNotice(warning);
  return { workspace, tree };
}

/** For a view. It needs no key. */
export async function openSource(caller: Caller, run: string | undefined): Promise<RunSource> {
  const [views, settings] = await Promise.all([import("../views/run-source.ts"), import("../store/settings.ts")]);
  const { workspace, tree } = await readRun(caller, run);
  return new views.RunSource({ workspace, tree, mask: settings.maskOfRun(workspace, tree, caller.env) }, caller);
}

/** This checkout's runs, the latest first. */
export function listRuns(caller: Caller) {
  const describe = async (own: Workspace) => {
    const common = { rootSlug: basename(own.path), workspace: own.path, live: hasOwner(own) };
    try {
      // A pushed run may go on without its workspace here.
      const { workspace, tree } = await readRun(caller, own.path);
      const live = isLiveOrCaughtUp({ workspace, tree });
      const following = hasFollower(own);
      return { ...common, rootSlug: tree.state.rootSlug, live, ...(following && { following }), ...listedRun(tree) };
    } catch (error) {
      // One damaged workspace must not hide the others.
      return { ...common, ...unreadableRun(errorMessage(error)) };
    }
  };
  return Promise.all(listWorkspaces(checkoutRoot(caller.cwd)).map(describe));
}

export function listedRun({ state: { status, goal, tasks, updatedAt, result, startedBy } }: Tree) {
  const accepted = tasks.filter(isAccepted).length;
  return { status, goal, tasks: tasks.length, accepted, updatedAt, result, startedBy: startedBy ?? null };
}

export const unreadableRun = (why: string) =>
  ({ status: "unreadable", goal: why, tasks: 0, accepted: 0, updatedAt: "", result: null, startedBy: null }) as const;
