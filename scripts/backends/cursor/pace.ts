// Cursor limits the requests to each endpoint, and publishes no figure for these. So an endpoint has no limit here until
// it has refused a request, and from then on all that use it keep to the limit that it gave.

/** Cursor's default for its other APIs. */
const DEFAULT_LIMIT = 20;

export class Pace {
  readonly #windowMs: number;
  #limit = Infinity;
  #closedUntil = 0;
  /** When each request of the last window was sent. */
  #sent: number[] = [];

  constructor(windowMs: number) {
    this.#windowMs = windowMs;
  }

  /** The time that one request stands for; 0 while there is no limit. */
  get spacingMs(): number {
    return this.#windowMs / this.#limit;
  }

  /** 0 if a request may go now, which is then counted. Otherwise, how long to wait before asking again. */
  take(now: number): number {
    this.#sent = this.#sent.filter((at) => at > now - this.#windowMs);
    const oldest = this.#sent[this.#sent.length - this.#limit];
    const waitMs = Math.max(this.#closedUntil, oldest === undefined ? 0 : oldest + this.#windowMs) - now;
    if (waitMs > 0) return waitMs;
    this.#sent.push(now);
    return 0;
  }

  refused(
    now: number,
    { limit, retryAfterMs = 0 }: { limit?: number | undefined; retryAfterMs?: number | undefined },
  ): void {
    this.#limit = limit || DEFAULT_LIMIT;
    // A longer wait goes back to the engine with its one request.
    this.#closedUntil = Math.max(this.#closedUntil, now + Math.min(retryAfterMs, this.#windowMs));
  }
}
