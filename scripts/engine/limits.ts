import type { Event } from "../model/events.ts";
import { AUDIT } from "../model/names.ts";
import { agentTypeFor, isPlannerType, needsNewAgent } from "../model/schedule.ts";
import type { Stop, TaskState, Usage } from "../model/schemas/state.ts";
import { ceilingOf } from "../model/settings.ts";
import { addUsage, formatCost, formatSpend, spendOf, totalUsage } from "../model/usage.ts";
import { costPause, isSpent, roomFor, turnCosts } from "./budget.ts";
import type { EngineContext } from "./context.ts";
import { stopRun } from "./outcomes.ts";

function spent({ liveUsage }: EngineContext, rows: readonly TaskState[]): Usage {
  return rows.reduce((sum, { name }) => {
    const live = liveUsage.get(name);
    return live ? addUsage(sum, live) : sum;
  }, totalUsage(rows));
}

const pause = (what: string, flag: string, limit: number): Stop => ({
  reason: "limit",
  message: what,
  flags: `${flag} ${limit}`,
});

export function costLimit(run: EngineContext): Stop | null {
  const [usage, ceiling] = [spent(run, run.tree.rows), ceilingOf(run.settings.limits)];
  if (!isSpent(usage, ceiling)) return null;
  return costPause(run.tree.rows, usage, ceiling);
}

/** The limit that a turn for `row` would pass, if any. With `wait`, that depends on the turns in progress. */
export function limitOn(run: EngineContext, row: TaskState): Stop | "wait" | null {
  const { limits } = run.settings;
  const { rows } = run.tree;
  const isCounted = ({ name }: TaskState) => name !== AUDIT;
  const agents =
    needsNewAgent(row) && isCounted(row) ? rows.filter(isCounted).reduce((sum, one) => sum + one.agents, 0) : 0;
  if (agents >= limits.maxAgents) {
    const what = `The run has started its ${limits.maxAgents} agents, and ${row.name} needs another.`;
    return pause(what, "--max-agents", agents + Math.max(agents, rows.filter(({ phase }) => phase !== "ended").length));
  }
  const turns = isPlannerType(agentTypeFor(row)) ? (row.scope?.plannerTurns ?? 0) : 0;
  if (turns >= limits.maxPlannerTurns)
    return pause(
      `The planner ${row.name} has had its ${limits.maxPlannerTurns} turns.`,
      "--max-planner-turns",
      turns * 2,
    );

  const reached = costLimit(run);
  if (reached) return reached;
  const [ceiling, costs] = [ceilingOf(limits), turnCosts(rows)];
  const room = roomFor(row, ceiling, { rows, live: run.liveUsage, costs });
  if (room === "short") return costPause(rows, spent(run, rows), ceiling, row);
  return room === "wait" ? room : null;
}

/** The open tasks, at or above `row`, that have a budget of their own. */
const budgetsOver = ({ tree }: EngineContext, row: TaskState) =>
  tree.lineage(row).flatMap((owner) => {
    const { budgetUsd } = owner.spec;
    if (budgetUsd === undefined || owner.phase === "ended") return [];
    return { task: owner.name, budgetUsd, rows: [owner, ...tree.descendants(owner.name)] };
  });

/** Ends the task, at or above `row`, whose own budget is spent. */
export function budgetEnding(run: EngineContext, row: TaskState): Event[] {
  for (const { task, budgetUsd, rows } of budgetsOver(run, row)) {
    const usage = spent(run, rows);
    if (!isSpent(usage, budgetUsd)) continue;
    const note = `spent ${formatSpend(usage)} of its budgetUsd of ${formatCost(budgetUsd)}`;
    return [
      { type: "task_ended", task, ending: "error", note, failureMode: "cap-hit" },
      { type: "attention", message: `${task}: ${note}`, about: { kind: "ending", id: task } },
    ];
  }
  return [];
}

/** A task's budget holds turns back too, but a forecast alone never fails the task. */
export const waitsForBudget = (run: EngineContext, row: TaskState): boolean =>
  budgetsOver(run, row).some(
    ({ budgetUsd, rows }) => roomFor(row, budgetUsd, { rows, live: run.liveUsage, costs: turnCosts(rows) }) === "wait",
  );

/** A limit that someone chose is a promise, which cannot be kept for an agent that finishes a turn with no report. */
export function unmeteredPause(run: EngineContext, row: TaskState, usage: Usage): Event[] {
  const { maxCostUsd } = run.settings.limits;
  if (spendOf(usage) !== null || maxCostUsd === "none") return [];
  if (maxCostUsd === undefined && budgetsOver(run, row).length === 0) return [];
  const limit = maxCostUsd === undefined ? "a budgetUsd" : "the cost limit";
  const message = `The agent of ${row.name} reported neither its cost nor its tokens, so ${limit} cannot hold it. Use an agent that does, or go on with no limit.`;
  return stopRun(run, { reason: "limit", message, flags: "--max-cost-usd none" });
}
