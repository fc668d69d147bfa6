// A cloud host is a paid agent. So its engine counts what it spends, and waits for a person only for a time.
import { pause, timing } from "../../backends/cursor/calls.ts";
import { Service } from "../../backends/cursor/service.ts";
import type { LiveRun, Subscriber } from "../../engine/subscriber.ts";
import { whyHostLeaves } from "../../model/host-wait.ts";
import { hostAgentOf } from "../../store/remote-inbox.ts";
import { fetchRun } from "../../store/remote-run.ts";
import type { ReadySite } from "./site.ts";
import { ENGINE_ID } from "./this-engine.ts";

export function paidHost({ repository, settings, keys }: ReadySite): Subscriber {
  const stopped = new AbortController();
  let agentId: string | undefined;
  let lastNewsAt = Date.now();

  async function countSpend(run: LiveRun): Promise<void> {
    if (!agentId) {
      const remote = await fetchRun(repository, run.tree.state.rootSlug);
      if (remote?.lease?.engine === ENGINE_ID) agentId = (await hostAgentOf(repository, remote))?.agentId;
    }
    if (!agentId) return;
    const total = await new Service(keys.CURSOR_API_KEY).usage(agentId);
    if (total && !stopped.signal.aborted) run.request({ type: "host_usage", agentId, total });
  }

  async function keepWatch(run: LiveRun): Promise<void> {
    while (!stopped.signal.aborted) {
      // Each reading is a total, so the next makes up for one that fails.
      await countSpend(run).catch(() => {});
      const stop = whyHostLeaves(run.tree, Date.now() - lastNewsAt, settings.limits.maxCostUsd);
      if (stop) return run.halt(stop);
      await pause(timing.pollMs, stopped.signal);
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
