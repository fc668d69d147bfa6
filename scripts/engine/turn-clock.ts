// A turn's time limit and its watchdog. Both start when the agent does, so `setup` does not count.
import { millisecondsIn, timerMs } from "../util/bounds.ts";

const STUCK_AFTER_MS = millisecondsIn(process.env, "ORCHESTRATE_TOOL_CALL_IDLE_MS", 30 * 60_000);

export class TurnClock {
  readonly #handlers: { onTimeout(): void; onStuck(silentMs: number): void };
  #limit: NodeJS.Timeout | undefined;
  #watchdog: NodeJS.Timeout | undefined;

  constructor(handlers: { onTimeout(): void; onStuck(silentMs: number): void }) {
    this.#handlers = handlers;
  }

  start(deadlineMs: number): void {
    this.#limit ??= setTimeout(() => this.#handlers.onTimeout(), timerMs(deadlineMs - Date.now()));
    this.#watchdog ??= setTimeout(() => this.#handlers.onStuck(STUCK_AFTER_MS), STUCK_AFTER_MS);
  }

  heard(): void {
    this.#watchdog?.refresh();
  }

  stop(): void {
    clearTimeout(this.#limit);
    clearTimeout(this.#watchdog);
    this.#watchdog = undefined;
  }
}
