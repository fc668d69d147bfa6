import { promptsFor } from "../briefs/prompt.ts";
import { ROOT } from "../model/names.ts";
import { planChange } from "../model/plan-edit.ts";
import { replay } from "../model/reduce.ts";
import { layerSettings, withDefaults } from "../model/settings.ts";
import { loadRoles } from "../roles/load.ts";
import { readRootPlan } from "../runs/from-plan.ts";
import { findTask, readRun } from "../runs/read.ts";
import { maskFor, readConfig, readSavedSettings } from "../store/settings.ts";
import { checkoutRoot } from "../store/workspace.ts";
import { print } from "./output.ts";

export async function prompt(run: string, id: string): Promise<void> {
  const { workspace, tree } = await readRun(run);
  const root = checkoutRoot(workspace.path);
  const chosen = layerSettings(await readConfig(root), readSavedSettings(workspace) ?? {});
  const settings = withDefaults(chosen, chosen.backend ?? "local");
  const { roles } = await loadRoles(root);
  if (tree.state.planner === "caller") {
    // The file may have been edited since the plan last ran. This changes only the copy in memory.
    const edit = planChange(
      tree,
      ROOT,
      readRootPlan(workspace, { maxDepth: settings.limits.maxDepth, roles }),
      "person",
    );
    replay(
      edit.map((event) => ({ ...event, seq: 0, at: tree.state.updatedAt })),
      tree,
    );
  }
  const row = await findTask(tree, workspace, id);
  const readHandoff = (task: string) => workspace.readHandoff(task);
  const briefing = {
    tree,
    settings,
    roles,
    catalog: null,
    isRemote: settings.backend === "cursor",
    workspacePath: settings.backend === "local" ? workspace.path : null,
    readHandoff,
  };
  print(maskFor(root, settings)(promptsFor(briefing, row).prompt));
}
