// One kind of work, done a step at a time. Each has a lane of its own, so that none can hold up another.
import { setTimeout as sleep } from "node:timers/promises";
import { faultOf, isPassingFault, type Fault } from "./faults.ts";

export interface LaneOptions {
  /** True if there may be more to do. */
  step(): Promise<boolean>;
  onFault(fault: Fault, inARow: number): void;
  /** There is no time left for backing off. */
  isUrgent(): boolean;
  closed: AbortSignal;
  /** Also looks for work this often. */
  everyMs: number | undefined;
}

const MAX_BACKOFF_MS = 15_000;
const URGENT_BACKOFF_MS = 500;
const SETUP_RETRY_MS = 60_000;

export class Lane {
  /** Why the last step failed. */
  fault: Fault | null = null;
  /** When a step last got something done. */
  movedAt = 0;
  /** Resolves when the lane first runs out of work, or fails. */
  readonly tried: Promise<void>;
  readonly #options: LaneOptions;
  #isDue = true;
  #isWorking = false;
  #pause = new AbortController();

  constructor(options: LaneOptions) {
    this.#options = options;
    this.tried = new Promise((resolve) => queueMicrotask(() => void this.#work(resolve)));
  }

  /** Has nothing to do, or nothing that can work until a person steps in. */
  get isAtRest(): boolean {
    return !this.#isWorking && !this.#isDue && !this.isRetrying;
  }

  get isRetrying(): boolean {
    return !!this.fault && isPassingFault(this.fault);
  }

  /** A lane that is backing off goes on doing so. */
  wake(): void {
    if (!this.fault) this.hurry();
  }

  hurry(): void {
    this.#isDue = true;
    this.#pause.abort();
  }

  async #work(onTried: () => void): Promise<void> {
    const { closed, everyMs = 3_600_000 } = this.#options;
    let failures = 0;
    while (!closed.aborted) {
      let pauseMs = everyMs;
      this.#isDue = false;
      this.#isWorking = true;
      try {
        const hasMoved = await this.#options.step();
        this.fault = null;
        failures = 0;
        if (hasMoved) {
          this.movedAt = Date.now();
          continue;
        }
      } catch (error) {
        if (closed.aborted) break;
        this.fault = faultOf(error);
        this.#isDue = false;
        this.#options.onFault(this.fault, ++failures);
        const mostMs = this.#options.isUrgent() ? URGENT_BACKOFF_MS : MAX_BACKOFF_MS;
        const backoffMs = Math.min(500 * 2 ** failures, mostMs, everyMs);
        pauseMs = isPassingFault(this.fault) ? backoffMs : SETUP_RETRY_MS;
      }
      this.#isWorking = false;
      onTried();
      this.#pause = new AbortController();
      if (!this.#isDue) await sleep(pauseMs, null, { signal: this.#pause.signal, ref: false }).catch(() => {});
    }
    onTried();
  }
}

/** The promise's value, or undefined if it takes longer than `ms`. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  const over = new AbortController();
  return Promise.race([promise, sleep(ms, undefined, { signal: over.signal })]).finally(() => over.abort());
}
