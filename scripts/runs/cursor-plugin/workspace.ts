// Reads a workspace that Cursor's plugin wrote, without changing a byte of it.
import { statSync } from "node:fs";
import { ROOT } from "../../model/names.ts";
import { parsePlan } from "../../model/plan.ts";
import type { Tree } from "../../model/tree.ts";
import { readText } from "../../store/files.ts";
import type { Workspace } from "../../store/workspace.ts";
import { BOUNDS } from "../../util/bounds.ts";
import { UserError } from "../../util/errors.ts";
import { plural } from "../../util/text.ts";
import { parsePluginState, type PluginState } from "./state.ts";
import { pluginTree } from "./tree.ts";

const MAX_STATE_BYTES = 50_000_000;

export function readPluginState(workspace: Workspace): PluginState {
  const file = workspace.file("state.json");
  const parsed = parsePluginState(readText(file, MAX_STATE_BYTES) ?? "", file);
  if (parsed.ok) return parsed.value;
  throw new UserError(
    `state.json is neither ours nor as Cursor's plugin writes it; ${plural(parsed.errors.length, "error")}:\n${parsed.errors.join("\n")}`,
    "Mend the file, or move it away to run plan.json from its start.",
  );
}

/** The state holds every row, so it can be shown even if the plan is missing or wrong. */
export function loadPluginRun(workspace: Workspace): { tree: Tree; warning?: string } {
  const old = readPluginState(workspace);
  const file = workspace.planFile(ROOT);
  const text = readText(file, BOUNDS.planBytes);
  const plan = text === null ? null : parsePlan(text, file, { scope: ROOT, maxDepth: Infinity });
  const tree = pluginTree(old, plan?.ok ? plan.value : null, {
    at: statSync(workspace.file("state.json")).mtime.toISOString(),
    advice: "Cursor's plugin wrote this workspace.",
  });
  if (!plan || plan.ok) return { tree };
  return { tree, warning: `plan.json is invalid, so only state.json is shown:\n${plan.errors.join("\n")}` };
}
