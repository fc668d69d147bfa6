import type { TaskState, Usage } from "./schemas/state.ts";

export const NO_USAGE: Usage = Object.freeze({ costUsd: null, inputTokens: null, outputTokens: null });

const add = (a: number | null, b: number | null) => (a === null && b === null ? null : (a ?? 0) + (b ?? 0));

/** So that ten dimes reach a limit of one dollar. */
const rounded = (usd: number) => Math.round(usd * 1e9) / 1e9;

const estimate = (usd: number) => rounded(usd) !== 0 && { estimatedUsd: rounded(usd) };

export function addUsage(a: Usage, b: Usage): Usage {
  const costUsd = add(a.costUsd, b.costUsd);
  return {
    costUsd: costUsd === null ? null : rounded(costUsd),
    inputTokens: add(a.inputTokens, b.inputTokens),
    outputTokens: add(a.outputTokens, b.outputTokens),
    ...estimate((a.estimatedUsd ?? 0) + (b.estimatedUsd ?? 0)),
  };
}

/** What `total` holds beyond `reported`. A cost that comes late takes back the estimate that stood in for it. */
export function usageSince(reported: Usage, total: Usage): Usage {
  const more = (key: Exclude<keyof Usage, "estimatedUsd">) =>
    total[key] === null ? null : Math.max(total[key] - (reported[key] ?? 0), 0);
  return {
    costUsd: more("costUsd"),
    inputTokens: more("inputTokens"),
    outputTokens: more("outputTokens"),
    ...(spendOf(total) !== null && estimate((total.estimatedUsd ?? 0) - (reported.estimatedUsd ?? 0))),
  };
}

/** What counts against a limit: the reported cost and the estimate. Null if there is neither. */
export const spendOf = ({ costUsd, estimatedUsd }: Usage): number | null =>
  estimatedUsd === undefined ? costUsd : rounded((costUsd ?? 0) + estimatedUsd);

export const totalUsage = (rows: readonly TaskState[]): Usage =>
  rows.reduce((sum, { usage }) => (usage === NO_USAGE ? sum : addUsage(sum, usage)), NO_USAGE);

export function formatCost(costUsd: number | null): string {
  if (costUsd === null) return "unknown";
  return `$${costUsd.toFixed(costUsd > 0 && costUsd < 0.01 ? 4 : 2)}`;
}

export const formatSpend = (usage: Usage): string =>
  formatCost(spendOf(usage)) + (usage.estimatedUsd ? " (estimate)" : "");

export function formatTokens({ inputTokens, outputTokens }: Usage): string {
  if (inputTokens === null && outputTokens === null) return "unknown";
  return `${inputTokens ?? "unknown"} in / ${outputTokens ?? "unknown"} out`;
}

/** A sum that leaves out agents which reported no cost is only a lower bound, and says so. */
export function formatTotalCost(rows: readonly TaskState[]): string {
  const total = totalUsage(rows);
  const partial =
    spendOf(total) !== null && rows.some((row) => row.resultStatus !== null && spendOf(row.usage) === null);
  return formatSpend(total) + (partial ? " + unknown" : "");
}
