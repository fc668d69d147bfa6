// Whether a budget can be expected to cover one more turn.
import type { Stop, TaskState, Usage } from "../model/schemas/state.ts";
import { formatCost, formatSpend, spendOf } from "../model/usage.ts";

/** What a turn is taken to cost until one of its kind has finished. */
const FIRST_GUESS_USD = 2;

/** The mean cost of a turn, for each type of task that has finished one. */
export type TurnCosts = Partial<Record<TaskState["type"], number>>;

export function turnCosts(rows: readonly TaskState[]): TurnCosts {
  const sums = new Map<TaskState["type"], { usd: number; turns: number }>();
  for (const { type, resultStatus, usage, turns, turn } of rows) {
    // A turn that was refused or cut short says little of what a whole one costs.
    if (resultStatus !== "finished") continue;
    const sum = sums.get(type) ?? { usd: 0, turns: 0 };
    sums.set(type, { usd: sum.usd + (spendOf(usage) ?? 0), turns: sum.turns + Math.max(turns - (turn ? 1 : 0), 1) });
  }
  return Object.fromEntries([...sums].map(([type, { usd, turns }]) => [type, usd / turns]));
}

export interface Ledger {
  /** Those that share the budget. */
  rows: readonly TaskState[];
  /** What each turn in progress has reported, by task. */
  live: ReadonlyMap<string, Usage>;
  costs: TurnCosts;
}

/** `wait` means that the turns in progress must first show what they cost. `short` means that none is in progress. */
export function roomFor(next: TaskState, limitUsd: number, { rows, live, costs }: Ledger): "enough" | "wait" | "short" {
  const expected = ({ type }: TaskState) => costs[type] ?? Math.max(FIRST_GUESS_USD, ...Object.values(costs));
  let [needed, isBusy] = [expected(next), false];
  for (const row of rows) {
    needed += spendOf(row.usage) ?? 0;
    if (!row.turn) continue;
    const soFar = live.get(row.name);
    needed += Math.max(expected(row), (soFar && spendOf(soFar)) ?? 0);
    isBusy = true;
  }
  // A sum of dimes is not exact.
  if (needed <= limitUsd + 1e-9) return "enough";
  if (isBusy) return "wait";
  // A guess may hold turns back, but a small budget must get its first one.
  return costs[next.type] === undefined ? "enough" : "short";
}

/** The pause at `limitUsd`. Its new limit has room for two turns of each task that is left, the planners and an audit. */
export function costPause(rows: readonly TaskState[], spent: Usage, limitUsd: number, next?: TaskState): Stop {
  const [spentUsd, costs] = [spendOf(spent) ?? 0, turnCosts(rows)];
  // A turn that the limit cut short has cost something too, and may be the only one so far.
  const meanUsd =
    spentUsd /
    Math.max(
      rows.reduce((sum, { turns }) => sum + turns, 0),
      1,
    );
  const turnUsd = ({ type }: TaskState) => costs[type] ?? Math.max(FIRST_GUESS_USD, meanUsd, ...Object.values(costs));
  const left = rows.filter(({ phase }) => phase !== "ended").map(turnUsd);
  const neededUsd = 2 * left.reduce((sum, usd) => sum + usd, Math.max(0, ...left));
  const expected = next ? `, and its next turn is expected to cost ${formatCost(turnUsd(next))}` : "";
  return {
    reason: "limit",
    message: `The run has spent ${formatSpend(spent)} of its ${formatCost(limitUsd)}${expected}.`,
    flags: `--max-cost-usd ${Math.ceil(spentUsd + Math.max(limitUsd, neededUsd))}`,
  };
}

export const isSpent = (spent: Usage, limitUsd: number): boolean => (spendOf(spent) ?? 0) >= limitUsd;
