import type { Event } from "../model/events.ts";
import { agentTypeFor, isPlannerType, needsNewAgent } from "../model/schedule.ts";
import type { Stop, TaskState } from "../model/schemas/state.ts";
import { costStop, formatCost, totalUsage } from "../model/usage.ts";
import type { EngineContext } from "./context.ts";

function spent({ liveUsage }: EngineContext, rows: readonly TaskState[]): number {
  const live = rows.reduce((sum, row) => sum + (liveUsage.get(row.name)?.costUsd ?? 0), 0);
  return (totalUsage(rows).costUsd ?? 0) + live;
}

const pause = (what: string, flag: string): Stop => ({ reason: "limit", message: `${what} Raise ${flag} to go on.` });

export function costLimit(run: EngineContext): Stop | null {
  const { maxCostUsd } = run.settings.limits;
  return maxCostUsd === undefined ? null : costStop(spent(run, run.tree.rows), maxCostUsd);
}

/** The limit that a turn for `row` would pass, if any. */
export function limitOn(run: EngineContext, row: TaskState): Stop | null {
  const { maxAgents, maxPlannerTurns } = run.settings.limits;
  if (needsNewAgent(row) && run.tree.rows.reduce((sum, { agents }) => sum + agents, 0) >= maxAgents) {
    return pause(`The run has started its ${maxAgents} agents, and ${row.name} needs another.`, "--max-agents");
  }
  if (isPlannerType(agentTypeFor(row)) && (row.scope?.plannerTurns ?? 0) >= maxPlannerTurns) {
    return pause(`The planner ${row.name} has had its ${maxPlannerTurns} turns.`, "--max-planner-turns");
  }
  return costLimit(run);
}

/** Ends the task, at or above `row`, whose own budget is spent. */
export function budgetEnding(run: EngineContext, row: TaskState): Event[] {
  for (const owner of run.tree.lineage(row)) {
    const { budgetUsd } = owner.spec;
    if (budgetUsd === undefined || owner.phase === "ended") continue;
    const cost = spent(run, [owner, ...run.tree.descendants(owner.name)]);
    if (cost < budgetUsd) continue;
    const note = `spent ${formatCost(cost)} of its budgetUsd of ${formatCost(budgetUsd)}`;
    return [
      { type: "task_ended", task: owner.name, ending: "error", note, failureMode: "cap-hit" },
      { type: "attention", message: `${owner.name}: ${note}` },
    ];
  }
  return [];
}

export function hasCostLimit({ settings, tree }: EngineContext, row: TaskState): boolean {
  return settings.limits.maxCostUsd !== undefined || tree.lineage(row).some(({ spec }) => spec.budgetUsd !== undefined);
}
