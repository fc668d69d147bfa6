// A cloud host is a paid agent. So its engine counts what it spends, and waits for a person only for a time.
import { pause } from "../../backends/cursor/calls.ts";
import { Service } from "../../backends/cursor/service.ts";
import type { LiveRun, Subscriber } from "../../engine/subscriber.ts";
import type { Stop } from "../../model/schemas/state.ts";
import { isAndonRaised, type Tree } from "../../model/tree.ts";
import { costStop, totalUsage } from "../../model/usage.ts";
import { hostAgentOf } from "../../remote/inbox.ts";
import { fetchRun } from "../../remote/remote-run.ts";
import type { RunEnvironment } from "../environment.ts";

export function hostWatch({ repository, settings, keys, engine }: RunEnvironment): Subscriber {
  const service = new Service(keys);
  const stopped = new AbortController();
  let agentId: string | undefined;
  let lastNewsAt = Date.now();

  async function countSpend(run: LiveRun): Promise<void> {
    if (!agentId) {
      const remote = await fetchRun(repository, run.tree.state.rootSlug);
      if (remote?.lease?.engine === engine.engine) agentId = (await hostAgentOf(repository, remote))?.agentId;
    }
    if (!agentId) return;
    const total = await service.usage(agentId);
    if (total && !stopped.signal.aborted) run.request({ type: "host_usage", agentId, total });
  }

  async function keepWatch(run: LiveRun): Promise<void> {
    while (!stopped.signal.aborted) {
      // Each reading is a total, so the next makes up for one that fails.
      await countSpend(run).catch(() => {});
      const stop = whyHostLeaves(run.tree, Date.now() - lastNewsAt, settings.limits.maxCostUsd);
      if (stop) return run.halt(stop);
      await pause(service.pollMs, stopped.signal);
    }
  }

  return {
    name: "the host's watch",
    takesAnswers: true,
    start: (run) => void keepWatch(run),
    onEvent({ type }) {
      if (type !== "usage_added" && type !== "memo_saved") lastNewsAt = Date.now();
    },
    stop: () => stopped.abort(),
  };
}

const PATIENCE_MS = 4 * 3600_000;

/** Null while a cloud host should stay. A run that is paused already keeps its own reason. */
export function whyHostLeaves({ state, rows }: Tree, quietMs: number, maxCostUsd: number | undefined): Stop | null {
  const isWaiting = (state.status === "paused" || isAndonRaised(state)) && rows.every(({ turn }) => !turn);
  if (!isWaiting) return null;
  if (quietMs > PATIENCE_MS)
    return { reason: "andon", message: "Andon has been raised for four hours, so the host has left." };
  return costStop(totalUsage(rows).costUsd ?? 0, maxCostUsd);
}
