import type { Stop, TaskState, Usage } from "./schemas/state.ts";

export const NO_USAGE: Usage = Object.freeze({ costUsd: null, inputTokens: null, outputTokens: null });

const add = (a: number | null, b: number | null) => (a === null && b === null ? null : (a ?? 0) + (b ?? 0));

export function addUsage(a: Usage, b: Usage): Usage {
  const costUsd = add(a.costUsd, b.costUsd);
  return {
    // Rounded, so that ten dimes reach a limit of one dollar.
    costUsd: costUsd === null ? null : Math.round(costUsd * 1e9) / 1e9,
    inputTokens: add(a.inputTokens, b.inputTokens),
    outputTokens: add(a.outputTokens, b.outputTokens),
  };
}

/** What `total` holds beyond `reported`. */
export function usageSince(reported: Usage, total: Usage): Usage {
  const more = (key: keyof Usage) => (total[key] === null ? null : Math.max(total[key] - (reported[key] ?? 0), 0));
  return { costUsd: more("costUsd"), inputTokens: more("inputTokens"), outputTokens: more("outputTokens") };
}

export const totalUsage = (rows: readonly TaskState[]): Usage =>
  rows.reduce((sum, row) => addUsage(sum, row.usage), NO_USAGE);

export function formatCost(costUsd: number | null): string {
  if (costUsd === null) return "unknown";
  return `$${costUsd.toFixed(costUsd > 0 && costUsd < 0.01 ? 4 : 2)}`;
}

export function costStop(spentUsd: number, maxCostUsd: number | undefined): Stop | null {
  if (maxCostUsd === undefined || spentUsd < maxCostUsd) return null;
  const spent = `The run has spent ${formatCost(spentUsd)} of its ${formatCost(maxCostUsd)}.`;
  return { reason: "limit", message: `${spent} Raise --max-cost-usd to go on.` };
}

export function formatTokens({ inputTokens, outputTokens }: Usage): string {
  if (inputTokens === null && outputTokens === null) return "unknown";
  return `${inputTokens ?? "unknown"} in / ${outputTokens ?? "unknown"} out`;
}

/** A sum that leaves out agents which reported no cost is only a lower bound, and says so. */
export function formatTotalCost(rows: readonly TaskState[]): string {
  const { costUsd } = totalUsage(rows);
  const partial = costUsd !== null && rows.some((row) => row.resultStatus !== null && row.usage.costUsd === null);
  return partial ? `${formatCost(costUsd)} + unknown` : formatCost(costUsd);
}
