// Where a run's time went. Each moment counts once, for the first of these that was going on, so the parts add up to
// the whole: an agent, a check, `setup`, or nothing. The part of the checks is thus time in which no agent worked.
import type { Recorded } from "../model/events.ts";
import type { Step } from "../model/schemas/state.ts";

type Work = "agents" | "checks" | "setup";

export interface TimePart {
  part: Work | "waiting";
  ms: number;
  /** The parts' add up to 100. */
  percent: number;
  /** How long it went on in all, also beside a part that comes before it. */
  busyMs: number;
  /** Of the checks alone: their `ms`, by what the oldest one was for. */
  purposes: Partial<Record<Step["purpose"], number>>;
}

interface Totals {
  clockMs: number;
  own: Record<TimePart["part"], number>;
  busy: Record<Work, number>;
  purposes: TimePart["purposes"];
}

export class TimeSplit {
  readonly #agents = new Set<string>();
  /** Tasks whose clone is being prepared. */
  readonly #preparing = new Set<string>();
  readonly #setups = new Set<number>();
  readonly #checks = new Map<number, Step["purpose"]>();
  readonly #totals: Totals = {
    clockMs: 0,
    own: { agents: 0, setup: 0, checks: 0, waiting: 0 },
    busy: { agents: 0, setup: 0, checks: 0 },
    purposes: {},
  };

  /** `clockMs` is the run's clock at the event. */
  add(event: Recorded, clockMs: number): void {
    this.#count(this.#totals, clockMs);
    switch (event.type) {
      case "turn_started":
        this.#agents.delete(event.task);
        return void this.#preparing.add(event.task);
      case "agent_started":
        this.#preparing.delete(event.task);
        return void this.#agents.add(event.task);
      case "turn_ended":
        this.#preparing.delete(event.task);
        return void this.#agents.delete(event.task);
      case "step_started": {
        const { id, isSetup, purpose } = event.step;
        if (isSetup) return void this.#setups.add(id);
        return void this.#checks.set(id, purpose);
      }
      case "step_ended":
        this.#setups.delete(event.id);
        return void this.#checks.delete(event.id);
      // A cloud agent outlives its engine, and a step does not.
      case "run_resumed":
        this.#setups.clear();
        return this.#checks.clear();
      default:
    }
  }

  parts(clockMs: number): TimePart[] {
    const totals = structuredClone(this.#totals);
    this.#count(totals, clockMs);
    let [sumMs, sumPercent] = [0, 0];
    return (["agents", "setup", "checks", "waiting"] as const).map((part) => {
      const ms = totals.own[part];
      sumMs += ms;
      const percent = Math.round((100 * sumMs) / Math.max(totals.clockMs, 1)) - sumPercent;
      sumPercent += percent;
      const busyMs = part === "waiting" ? ms : totals.busy[part];
      return { part, ms, percent, busyMs, purposes: part === "checks" ? totals.purposes : {} };
    });
  }

  #count(totals: Totals, clockMs: number): void {
    const ms = clockMs - totals.clockMs;
    if (ms <= 0) return;
    totals.clockMs = clockMs;
    const counts = {
      agents: this.#agents.size,
      checks: this.#checks.size,
      setup: this.#setups.size + this.#preparing.size,
    };
    const going = (["agents", "checks", "setup"] as const).filter((work) => counts[work] > 0);
    for (const work of going) totals.busy[work] += ms;
    totals.own[going[0] ?? "waiting"] += ms;
    const [purpose] = this.#checks.values();
    if (going[0] === "checks" && purpose) totals.purposes[purpose] = (totals.purposes[purpose] ?? 0) + ms;
  }
}
