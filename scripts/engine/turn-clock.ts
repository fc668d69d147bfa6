// A turn's time limit and its watchdog. Both start when the agent does, so `setup` does not count.
import { timerMs } from "../process/shell.ts";

const STUCK_AFTER_MS = 30 * 60_000;

function stuckAfterMs(): number {
  const set = Number(process.env.ORCHESTRATE_TOOL_CALL_IDLE_MS);
  return set > 0 ? set : STUCK_AFTER_MS;
}

export class TurnClock {
  readonly #handlers: { onTimeout(): void; onStuck(silentMs: number): void };
  #limit: NodeJS.Timeout | undefined;
  #watchdog: NodeJS.Timeout | undefined;

  constructor(handlers: { onTimeout(): void; onStuck(silentMs: number): void }) {
    this.#handlers = handlers;
  }

  start(deadlineMs: number): void {
    this.#limit ??= setTimeout(() => this.#handlers.onTimeout(), timerMs(deadlineMs - Date.now()));
    this.#watchdog ??= setTimeout(() => this.#handlers.onStuck(stuckAfterMs()), timerMs(stuckAfterMs()));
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
