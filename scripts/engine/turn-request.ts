import type { TurnRequest } from "../backends/contract.ts";
import type { Briefing } from "../briefs/parts.ts";
import { promptsFor } from "../briefs/prompt.ts";
import { mergeRefOf } from "../briefs/task-brief.ts";
import { AUDIT } from "../model/names.ts";
import { formatPlan } from "../model/plan.ts";
import { roleOf } from "../model/role.ts";
import { setupOf, stepTimeoutSec } from "../model/run-rules.ts";
import { isPlannerType, isReadonly } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { isSteered, steersDue } from "../model/steering.ts";
import { findingsAndNotes } from "../proof/grade.ts";
import { BOUNDS } from "../util/bounds.ts";
import { must } from "../util/errors.ts";
import { baseBranch, notify, type EngineContext, type RecordContext } from "./context.ts";
import { lineUpOf, programOf } from "./outages.ts";

/** Made from the state alone, so that an engine which takes the turn over asks for the same. */
export function turnRequest(run: EngineContext, row: TaskState, diff?: Briefing["diff"]): TurnRequest {
  const { tree, settings, workspace } = run;
  const { vault } = run.record;
  const turn = must(row.turn, "turn");
  const agent = must(row.agent, "agent");
  const isPlanner = isPlannerType(agent.type);
  const briefing: Briefing = {
    ...run,
    workspacePath: workspace.path,
    readHandoff: (id) => workspace.readHandoff(id),
    ...(row.name === AUDIT && { findings: findingsAndNotes(tree).findings, diff }),
  };

  const branches = baseBranch(tree);
  const named = [
    tree.parent(row),
    ...(isPlanner ? tree.children(row.name) : []),
    ...row.dependsOn.flatMap((id) => tree.find(id) ?? []),
  ];
  for (const { branch, commit } of named) if (commit && branch !== row.branch) branches[branch] = commit;
  const mergeRef = row.repair && mergeRefOf(tree.state.rootSlug, row);
  if (row.repair && mergeRef) branches[mergeRef] = row.repair.commit;

  return {
    task: row.name,
    agent: { ...agent },
    number: turn.number,
    ...vault.opened(promptsFor(briefing, row)),
    isRedirected: !isPlanner && (!!row.next?.edited || steersDue(tree, row).length > 0),
    branch: row.branch,
    start: must(turn.start, "starting commit"),
    branches,
    mergeRef,
    plan: isPlanner ? planToEdit(run, row) : null,
    ...(row.program && { program: row.program }),
    model: modelFor(run, row),
    ...(isSteered(row) && { isUrgent: true }),
    role: roleOf(run, row)?.name ?? null,
    ...(agent.type === "worker" && !isReadonly(tree, row, run.roles) && { words: wordsOf(row) }),
    timeoutSec: row.spec.timeoutSec ?? settings.limits.timeoutSec,
    setup: {
      line: vault.opened(setupOf(tree, settings)),
      timeoutSec: stepTimeoutSec(row, settings),
      acceptedCommit: must(tree.parent(row).commit, "result"),
    },
    hooks: settings.hooks,
    logFolder: workspace.turnFolder(row.name, turn.number),
  };
}

const wordsOf = ({ spec }: TaskState) => ({
  pathsAllowed: spec.pathsAllowed ?? [],
  text: [spec.scopedGoal, spec.brief, ...(spec.acceptance ?? [])].join("\n"),
});

const REFUSED_PLAN = "refused-plan.json";

/** Sealed like a goal, and not masked like other logs, since the plan's lines must still work when it has been mended. */
export function keepRefusedPlan({ workspace, record: { vault } }: RecordContext, row: TaskState, text: string): void {
  const { goal: sealed } = vault.sealed({ goal: vault.withoutPlaceholders(text) });
  workspace.fs.write(`${workspace.turnFolder(row.name, row.turns)}/${REFUSED_PLAN}`, sealed);
}

/** A planner gets its invalid plan back, so that it can mend it and need not write it again. */
function planToEdit({ tree, workspace, record }: EngineContext, row: TaskState): string {
  const scope = tree.scope(row.name);
  const file = `${workspace.turnFolder(row.name, row.turns - 1)}/${REFUSED_PLAN}`;
  const refused = row.next?.reason === "invalid-plan" ? workspace.fs.readText(file) : null;
  return refused && refused.length < BOUNDS.planBytes
    ? record.vault.opened(refused)
    : formatPlan(record.vault.opened(scope.given ?? scope.plan));
}

/** A model's name goes only to the agent that it was chosen for. A fallback uses its own default. */
export function modelFor(run: EngineContext, row: TaskState): TurnRequest["model"] {
  const { models } = run.settings;
  const { type } = must(row.agent, "agent");
  const { main, verifier } = lineUpOf(run);
  const program = programOf(run, row);
  const isItsAgent = program === ((type === "verifier" && verifier) || main);
  const id = isItsAgent ? models[type === "subplanner" ? "planner" : type] : undefined;
  const usual = id ? ({ id, source: "default" } as const) : null;
  if (program !== main) return usual;
  if (models.retry && row.type === "worker" && row.attemptsLeft <= 0) return { id: models.retry, source: "default" };
  if (row.spec.model) return { id: row.spec.model, source: "task" };
  const role = roleOf(run, row);
  const wanted = role?.model === "fast" ? models.fast : role?.model === "inherit" ? undefined : role?.model;
  if (wanted && (run.catalog?.has(wanted) ?? true)) return { id: wanted, source: "role" };
  if (wanted) notify(run, `role ${role?.name}: the model ${wanted} is not available, so the default is used`);
  return usual;
}
