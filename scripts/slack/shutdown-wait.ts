// How long a run that has stopped waits for its thread. Slack's rates are waited for; its faults and its slowness
// draw on one small allowance, so that an answer now and then cannot keep a run alive.

/** Enough for 30 tasks and the kickoff, if every message is out of date when the run stops. */
const LIMIT_MS = 45_000;
const HASTY_LIMIT_MS = 7000;
/** With the wait at a run's start, this must stay under 15 seconds. */
const ALLOWANCE_MS = 9000;
const STALL_MS = 6000;
const KEPT_FOR_CLOSING_MS = 6000;

export class ShutdownWait {
  readonly #since = Date.now();
  readonly #end: number;
  #lookedAt = this.#since;
  #lostMs = 0;

  constructor({ isHasty }: { isHasty: boolean }) {
    this.#end = this.#since + (isHasty ? HASTY_LIMIT_MS : LIMIT_MS);
  }

  /** The closing message must go now, ahead of the tasks' messages. */
  get isShort(): boolean {
    return this.#leftMs < KEPT_FOR_CLOSING_MS;
  }

  /** Asked many times a second. `movedAt` is when something last got done. */
  goesOn({ isTroubled, movedAt }: { isTroubled: boolean; movedAt: number }): boolean {
    const now = Date.now();
    if (isTroubled) this.#lostMs += now - this.#lookedAt;
    this.#lookedAt = now;
    return this.#leftMs > 0 && now < Math.max(this.#since, movedAt) + STALL_MS;
  }

  get #leftMs(): number {
    return Math.min(this.#end - Date.now(), ALLOWANCE_MS - this.#lostMs);
  }
}
