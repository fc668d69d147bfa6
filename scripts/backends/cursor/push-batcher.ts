// Slots come free one at a time, and a push for each would start the project's CI, and count against the server's rate
// limit, once for every task. So in a busy run a turn waits a moment for others to share its push.

const TURNS_A_PUSH = 8;
const FREE_PUSHES = 4;
const MAX_WAIT_MS = 2000;
/** Time for the turn that takes a freed slot to arrive. */
const LINGER_MS = 150;

export class PushBatcher {
  readonly #turnsInProgress: () => number;
  readonly #waiting: (() => void)[] = [];
  /** Each turn adds one, and each push takes TURNS_A_PUSH. */
  #credit = FREE_PUSHES * TURNS_A_PUSH;
  #waitedMs = 0;

  constructor(turnsInProgress: () => number) {
    this.#turnsInProgress = turnsInProgress;
  }

  /** Resolves for all the turns of a batch at once. */
  join(): Promise<void> {
    this.#credit++;
    return new Promise((resolve) => {
      if (this.#waiting.push(resolve) === 1) this.#lookAfter(this.#credit >= TURNS_A_PUSH ? 0 : LINGER_MS);
    });
  }

  #lookAfter(ms: number): void {
    this.#waitedMs += ms;
    setTimeout(() => {
      const mayGrow = this.#waiting.length < this.#turnsInProgress() && this.#waitedMs < MAX_WAIT_MS;
      if (mayGrow && this.#credit < TURNS_A_PUSH) return this.#lookAfter(LINGER_MS);
      this.#credit = Math.max(this.#credit - TURNS_A_PUSH, 0);
      this.#waitedMs = 0;
      for (const resolve of this.#waiting.splice(0)) resolve();
    }, ms);
  }
}
