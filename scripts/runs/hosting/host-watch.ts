// A cloud host is a paid agent. So its engine counts what it spends, and waits for a person only for a time. It is also
// a model that may stop too soon, upon which Cursor puts its machine to sleep. So its engine calls it back.
import { pause } from "../../backends/cursor/calls.ts";
import { callBack } from "../../backends/cursor/host-agent.ts";
import { Service } from "../../backends/cursor/service.ts";
import { render } from "../../briefs/template.ts";
import { costPause, isSpent } from "../../engine/budget.ts";
import { requestIfAble, type LiveRun, type Subscriber } from "../../engine/subscriber.ts";
import type { Stop } from "../../model/schemas/state.ts";
import { ceilingOf } from "../../model/settings.ts";
import { isAndonRaised, type Tree } from "../../model/tree.ts";
import { totalUsage } from "../../model/usage.ts";
import { LAUNCHER } from "../../process/background.ts";
import { hostAgentOf } from "../../remote/inbox.ts";
import { fetchRun } from "../../remote/remote-run.ts";
import type { RunEnvironment } from "../environment.ts";

/** A host that has only just started may not be known yet, here or to the service. */
const MISSES_BEFORE_NOTICE = 3;
const NOT_COUNTED =
  "The cloud host's own spend is not being counted, as it cannot be read from Cursor. The run's cost and its limit leave it out until a reading succeeds; Cursor's dashboard shows it.";
/** Calls in a row after which the host had stopped again by the next look. */
const MAX_CALLS_BACK = 5;
const CALLED_BACK = "The cloud host's agent stopped while the run was going on, and was called back.";

export function hostWatch({ repository, settings, keys, engine }: RunEnvironment): Subscriber {
  const service = new Service(keys);
  const stopped = new AbortController();
  let agentId: string | undefined;
  let lastNewsAt = Date.now();

  /** False if it could not be read. */
  async function countSpend(run: LiveRun): Promise<boolean> {
    if (!agentId) {
      const remote = await fetchRun(repository, run.tree.state.rootSlug);
      if (remote?.lease?.engine === engine.engine) agentId = (await hostAgentOf(repository, remote))?.agentId;
    }
    if (!agentId) return false;
    const total = await service.usage(agentId, { pricedAs: { model: undefined } });
    if (total && !stopped.signal.aborted) run.request({ type: "host_usage", agentId, total });
    return total !== null;
  }

  let callsBack = 0;

  async function keepHostAtWork(run: LiveRun): Promise<void> {
    if (!agentId || stopped.signal.aborted) return;
    const prompt = render("host", { slug: run.tree.state.rootSlug, ticket: engine.engine, launcher: LAUNCHER });
    callsBack = (await callBack(service, agentId, prompt)) ? callsBack + 1 : 0;
    if (callsBack === 1 && !stopped.signal.aborted) tell(run, CALLED_BACK);
  }

  async function keepWatch(run: LiveRun): Promise<void> {
    for (let misses = 0; !stopped.signal.aborted;) {
      // Each reading is a total, so the next makes up for one that fails.
      misses = (await countSpend(run).catch(() => false)) ? 0 : misses + 1;
      // The engine records a notice only once, however often it is given.
      if (misses === MISSES_BEFORE_NOTICE && !stopped.signal.aborted) tell(run, NOT_COUNTED);
      const stop = whyHostLeaves(run.tree, Date.now() - lastNewsAt, ceilingOf(settings.limits));
      if (stop) return run.halt(stop);
      // The next look makes up for one that fails.
      if (callsBack < MAX_CALLS_BACK) await keepHostAtWork(run).catch(() => {});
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

const tell = (run: LiveRun, message: string) => requestIfAble(run, { type: "attention", message });

const PATIENCE_MS = 4 * 3600_000;

/** Null while a cloud host should stay. A run that is paused already keeps its own reason. */
export function whyHostLeaves({ state, rows }: Tree, quietMs: number, ceilingUsd: number): Stop | null {
  const isWaiting = (state.status === "paused" || isAndonRaised(state)) && rows.every(({ turn }) => !turn);
  if (!isWaiting) return null;
  if (quietMs > PATIENCE_MS)
    return { reason: "andon", message: "Andon has been raised for four hours, so the host has left." };
  const spent = totalUsage(rows);
  return isSpent(spent, ceilingUsd) ? costPause(rows, spent, ceilingUsd) : null;
}
