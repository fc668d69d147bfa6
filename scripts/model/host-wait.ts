import type { Stop } from "./schemas/state.ts";
import { isAndonRaised, type Tree } from "./tree.ts";
import { costStop, totalUsage } from "./usage.ts";

const PATIENCE_MS = 4 * 3600_000;

/** Null while a cloud host should stay. A run that is paused already keeps its own reason. */
export function whyHostLeaves({ state, rows }: Tree, quietMs: number, maxCostUsd: number | undefined): Stop | null {
  const isWaiting = (state.status === "paused" || isAndonRaised(state)) && rows.every(({ turn }) => !turn);
  if (!isWaiting) return null;
  if (quietMs > PATIENCE_MS)
    return { reason: "andon", message: "Andon has been raised for four hours, so the host has left." };
  return costStop(totalUsage(rows).costUsd ?? 0, maxCostUsd);
}
