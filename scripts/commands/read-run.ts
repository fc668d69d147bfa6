import { basename } from "node:path";
import { EXIT, UserError } from "../model/errors.ts";
import type { Row } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { openRun } from "../store/load.ts";
import { findWorkspace, type Workspace } from "../store/workspace.ts";
import { say } from "./output.ts";

/** For commands that only read. A plan that has not run yet is shown with all its tasks pending. */
export async function readRun(run: string | undefined): Promise<{ workspace: Workspace; tree: Tree }> {
  const workspace = await findWorkspace(run);
  if (!workspace.hasRun)
    return { workspace, tree: await (await import("./wiring/plan-run.ts")).previewPlan(workspace) };
  const { tree, warning } = await openRun(workspace);
  if (warning) say(warning);
  return { workspace, tree };
}

export async function findTask(tree: Tree, workspace: Workspace, id: string): Promise<Row> {
  const row = tree.find(id);
  if (row) return row;
  const { suggest } = await import("../model/nearest.ts");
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
