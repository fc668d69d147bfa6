// A turn's time limit and its watchdog. Both start when the agent does, so `setup` does not count.
import type { CancelTimer, Clock } from "../util/clock.ts";

interface TurnTimersOptions {
  clock: Clock;
  stuckAfterMs: number;
  onTimeout: () => void;
  onStuck: () => void;
}

export class TurnTimers {
  readonly #options: TurnTimersOptions;
  #cancelLimit: CancelTimer | undefined;
  #cancelWatchdog: CancelTimer | undefined;

  constructor(options: TurnTimersOptions) {
    this.#options = options;
  }

  start(deadlineMs: number): void {
    const { clock, stuckAfterMs, onTimeout, onStuck } = this.#options;
    this.#cancelLimit ??= clock.after(deadlineMs - clock.now(), onTimeout);
    this.#cancelWatchdog ??= clock.after(stuckAfterMs, onStuck);
  }

  sawActivity(): void {
    const { clock, stuckAfterMs, onStuck } = this.#options;
    this.#cancelWatchdog?.();
    this.#cancelWatchdog &&= clock.after(stuckAfterMs, onStuck);
  }

  stop(): void {
    this.#cancelLimit?.();
    this.#cancelWatchdog?.();
    this.#cancelWatchdog = undefined;
  }
}
