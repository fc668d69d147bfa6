// A plan.json that a person wrote: reading it, checking it, and showing what it would do.
import { statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { capabilitiesOf, completeSettings } from "../backends/registry.ts";
import { expandCopy } from "../clones/copy-list.ts";
import { openRepository } from "../git/repository.ts";
import type { RunCreated } from "../model/events.ts";
import { ROOT, WORKSPACES } from "../model/names.ts";
import { planChange } from "../model/plan-edit.ts";
import type { PlanContext } from "../model/plan-rules.ts";
import { parsePlan } from "../model/plan.ts";
import { preview } from "../model/reduce.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { State } from "../model/schemas/state.ts";
import { layerSettings } from "../model/settings.ts";
import { runCreated } from "../model/task-state.ts";
import type { Tree } from "../model/tree.ts";
import { findingsAndNotes } from "../proof/grade.ts";
import { loadRoles } from "../roles/load.ts";
import { readText } from "../store/files.ts";
import { maskOfRun, readConfig } from "../store/settings.ts";
import { checkoutRoot, findTask, findWorkspace, type Workspace } from "../store/workspace.ts";
import { BOUNDS } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { slugOf } from "../util/slug.ts";
import { plural } from "../util/text.ts";
import type { Caller } from "./caller.ts";

export const invalidPlan = (errors: string[]): UserError =>
  new UserError(
    `the plan has ${plural(errors.length, "error")}:\n${errors.join("\n")}`,
    "Mend the file, and run this command again.",
  );

export function readRootPlan(workspace: Workspace, context: Omit<PlanContext, "scope">): Plan {
  const file = workspace.planFile(ROOT);
  const text = readText(file, BOUNDS.planBytes);
  if (text === null)
    throw new UserError(`${file} does not exist.`, "Write a plan there, or start with `orchestrate kickoff`.");
  const parsed = parsePlan(text, file, { ...context, scope: ROOT, slug: slugOf(basename(workspace.path)) });
  if (!parsed.ok) throw invalidPlan(parsed.errors);
  return parsed.value;
}

export const runOfPlan = (workspace: Workspace, plan: Plan, base: State["base"]): RunCreated =>
  runCreated({ rootSlug: plan.rootSlug ?? slugOf(basename(workspace.path)), base, plan });

/** The run as it would begin, in memory only. */
export function previewPlan(workspace: Workspace): Tree {
  const plan = readRootPlan(workspace, { maxDepth: Infinity });
  const [ref, at] = [plan.baseBranch ?? "HEAD", new Date().toISOString()];
  const tree = preview([runOfPlan(workspace, plan, { ref, commit: ref, head: ref })], at);
  return preview(planChange(tree, ROOT, plan, "person"), at, tree);
}

/** `plan` is a file, a workspace's path or a slug. */
export async function validatePlan({ cwd, env, onNotice }: Caller, plan: string) {
  const isFile = plan.endsWith(".json") || statSync(resolve(cwd, plan), { throwIfNoEntry: false })?.isFile();
  const file = isFile ? plan : (await findWorkspace(plan, cwd)).planFile(ROOT);
  const path = resolve(cwd, file);
  const text = readText(path, BOUNDS.planBytes);
  if (text === null) throw new UserError(`${file} does not exist.`, "Give the path of a plan.json.");

  const root = checkoutRoot(dirname(path));
  const isSubplan = basename(dirname(path)) === "plans" && path.includes(`/${WORKSPACES}/`);
  const slug = slugOf(basename(isSubplan ? dirname(dirname(path)) : dirname(path)));
  const { roles, warnings } = await loadRoles({ root, env });
  for (const warning of warnings) onNotice(warning);
  const { settings } = completeSettings(await readConfig(root));
  const { maxDepth } = settings.limits;
  // Git is started only if there is something to copy.
  const copy = settings.copy.length > 0 ? await expandCopy(await openRepository(root, env), settings.copy) : [];
  const bans = { ...settings, copy };
  return {
    file,
    ...parsePlan(text, file, { scope: isSubplan ? basename(file, ".json") : ROOT, slug, maxDepth, roles, bans }),
  };
}

/** The prompt that a task would be given now. */
export async function promptFor(
  { env }: Caller,
  { workspace, tree }: { workspace: Workspace; tree: Tree },
  id: string,
): Promise<string> {
  const checkout = { root: checkoutRoot(workspace.path), env };
  const { settings } = completeSettings(layerSettings(await readConfig(checkout.root), tree.state.settings ?? {}));
  const { roles } = await loadRoles(checkout);
  if (tree.state.planner === "caller") {
    // The file may have been edited since the plan last ran. This changes only the copy in memory.
    const plan = readRootPlan(workspace, { maxDepth: settings.limits.maxDepth, roles });
    preview(planChange(tree, ROOT, plan, "person"), tree.state.updatedAt, tree);
  }
  const readHandoff = (task: string) => workspace.readHandoff(task);
  const place = { capabilities: capabilitiesOf(settings), workspacePath: workspace.path, readHandoff };
  const { promptsFor } = await import("../briefs/prompt.ts");
  const { prompt } = promptsFor(
    { tree, settings, roles, catalog: null, ...place, findings: findingsAndNotes(tree).findings },
    await findTask(tree, workspace, id),
  );
  return maskOfRun(workspace, tree, env)(prompt);
}
