import { basename } from "node:path";
import { say } from "../commands/output.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { isFinished, type Tree } from "../model/tree.ts";
import { describeLease, isHosted, standingOf, type Standing } from "../remote/lease.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { openRun } from "../store/load.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import { findWorkspace, type Workspace } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";

const remote = () => import("./read-remote.ts");

/**
 * For commands that only read. A plan that has not run yet is shown with all its tasks pending. For a run that is
 * hosted, or only on the remote, the workspace is a copy that stays current for as long as the command runs.
 */
export async function readRun(run: string | undefined, from = "."): Promise<{ workspace: Workspace; tree: Tree }> {
  let found: Workspace;
  try {
    found = await findWorkspace(run, from);
  } catch (notHere) {
    return read(await (await remote()).copyOfAbsentRun(run, from, notHere));
  }
  const here = await read(found);
  const { state } = here.tree;
  const mayHaveMoved = copyFacts(found) || (isHosted(state) && !isFinished(state) && !liveOwner(ownerFile(found)));
  const workspace = mayHaveMoved ? await (await remote()).freshest(found, state.rootSlug) : null;
  return workspace ? read(workspace) : here;
}

async function read(workspace: Workspace): Promise<{ workspace: Workspace; tree: Tree }> {
  if (!workspace.hasRun) return { workspace, tree: await (await import("./from-plan.ts")).previewPlan(workspace) };
  const { tree, warning } = await openRun(workspace);
  if (warning) say(warning);
  return { workspace, tree };
}

/** Where the engine of a run that was read through git is, for `status`. */
export function engineOf(workspace: Workspace): { text: string; standing: Standing; url: string | null } | null {
  const { lease, slug = "", hostUrl: url = null } = copyFacts(workspace) ?? {};
  const now = Date.now();
  return lease ? { text: describeLease(lease, { slug, url, now }), standing: standingOf(lease, now), url } : null;
}

export async function findTask(tree: Tree, workspace: Workspace, id: string): Promise<TaskState> {
  const row = tree.find(id);
  if (row) return row;
  const { suggest } = await import("../util/suggest.ts");
  const nearest = suggest(
    id,
    tree.rows.map(({ name }) => name),
  );
  throw new UserError(
    `${basename(workspace.path)} has no task "${id}". ${nearest}`,
    "`orchestrate tree` lists its tasks.",
    EXIT.failed,
  );
}
