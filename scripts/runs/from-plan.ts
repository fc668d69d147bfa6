// How a plan.json that someone wrote by hand becomes a run.
import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { invalidPlan } from "../commands/validate.ts";
import { listRefs, ownRefOf } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import type { Event, RunCreated } from "../model/events.ts";
import { branchOf, ROOT } from "../model/names.ts";
import { planChange } from "../model/plan-edit.ts";
import type { PlanContext } from "../model/plan-rules.ts";
import { parsePlan } from "../model/plan.ts";
import { replay } from "../model/reduce.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { State } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { readText } from "../store/files.ts";
import type { RunRecord } from "../store/record.ts";
import type { Workspace } from "../store/workspace.ts";
import { BOUNDS } from "../util/bounds.ts";
import { must, UserError } from "../util/errors.ts";
import type { Mask } from "../util/secrets.ts";
import { slugOf } from "../util/slug.ts";

/** A run that is ready to begin. */
export interface Opening {
  created: RunCreated;
  notices: string[];
  /** Starts its journal, with `more` as part of the first decision. */
  record(mask: Mask, ...more: Event[]): RunRecord;
}

export function readRootPlan(workspace: Workspace, context: Omit<PlanContext, "scope">): Plan {
  const file = workspace.planFile(ROOT);
  const text = readText(file, BOUNDS.planBytes);
  if (text === null)
    throw new UserError(`${file} does not exist.`, "Write a plan there, or start with `orchestrate kickoff`.");
  const parsed = parsePlan(text, file, { ...context, scope: ROOT });
  if (!parsed.ok) throw invalidPlan(parsed.errors);
  return parsed.value;
}

export function runOfPlan(workspace: Workspace, plan: Plan, base: State["base"]): RunCreated {
  const rootSlug = plan.rootSlug ?? slugOf(basename(workspace.path));
  const identity = { type: "run_created", version: 1, id: randomUUID(), rootSlug } as const;
  return {
    ...identity,
    base,
    commit: base.commit,
    plan,
    planner: "caller",
    calledRole: null,
    context: "",
    review: false,
  };
}

export async function requireFreeSlug({ git }: Repository, slug: string): Promise<void> {
  if ((await listRefs(git, ownRefOf(branchOf(slug, ROOT)))).size === 0) return;
  throw new UserError(
    `Another run has used the name "${slug}" in this repository.`,
    'Give the plan another "rootSlug".',
  );
}

export const firstTasks = (tree: Tree, plan: Plan): Event[] => planChange(tree, ROOT, plan, "person");

/** The run as it would begin, in memory only. */
export async function previewPlan(workspace: Workspace): Promise<Tree> {
  const plan = readRootPlan(workspace, { maxDepth: Infinity });
  const ref = plan.baseBranch ?? "HEAD";
  const stamp = { seq: 0, at: new Date().toISOString() };
  const tree = must(replay([{ ...runOfPlan(workspace, plan, { ref, commit: ref, head: ref }), ...stamp }]), "run");
  replay(
    firstTasks(tree, plan).map((event) => ({ ...event, ...stamp })),
    tree,
  );
  return tree;
}
