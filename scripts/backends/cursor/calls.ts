// What the SDK leaves to its caller: deadlines, retries and a cap on requests at once.
import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import pRetry from "p-retry";
import { millisecondsIn } from "../../util/bounds.ts";
import type { Env } from "../../util/secrets.ts";
import { failureOf, isPassing, TurnError } from "./errors.ts";

const MAX_AT_ONCE = 32;
const RETRIES = 4;
/** A longer wait goes back to the engine, which shows it and frees the slot. */
const MAX_RETRY_AFTER_MS = 60_000;

/** Ends early, and quietly, when `signal` aborts. */
export const pause = (ms: number, signal?: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});

// The SDK takes no signal, and a request that hangs would keep the process alive. So fetch learns of the deadline of
// the call that it serves. Requests from elsewhere in the program pass through unchanged.
const deadlines = new AsyncLocalStorage<AbortSignal>();
const plainFetch = globalThis.fetch;
globalThis.fetch = (input, init) => {
  const signal = init?.signal ?? deadlines.getStore();
  return plainFetch(input, signal ? { ...init, signal } : init);
};

export class Calls {
  readonly pollMs: number;
  readonly #deadlineMs: number;
  readonly #backoffMs: number;
  readonly #limit = pLimit(MAX_AT_ONCE);

  constructor(env: Env) {
    this.pollMs = millisecondsIn(env, "ORCHESTRATE_CURSOR_POLL_MS", 60_000);
    // Creating an agent has been seen to take over 40 s.
    this.#deadlineMs = millisecondsIn(env, "ORCHESTRATE_CURSOR_DEADLINE_MS", 120_000);
    this.#backoffMs = millisecondsIn(env, "ORCHESTRATE_BACKOFF_MS", 1000);
  }

  /** The wait before one more look at something that was not ready `tries` times. */
  growingMs(tries: number): number {
    return Math.min(this.#backoffMs * 2 ** tries, this.pollMs);
  }

  /** One try, which throws a network failure at its deadline. */
  once<T>(act: () => Promise<T>): Promise<T> {
    return this.#limit(async () => {
      const controller = new AbortController();
      let timer: NodeJS.Timeout | undefined;
      const late = new Promise<never>((_resolve, reject) => {
        timer = setTimeout(() => {
          reject(new TurnError({ class: "network", detail: `Cursor gave no answer in ${this.#deadlineMs / 1000} s` }));
          controller.abort();
        }, this.#deadlineMs);
      });
      try {
        return await Promise.race([deadlines.run(controller.signal, act), late]);
      } finally {
        clearTimeout(timer);
      }
    });
  }

  /** Repeats `attempt` after passing faults. `signal` ends the waits, but never a try, whose effect must be known. */
  retrying<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return pRetry(attempt, {
      retries: RETRIES,
      minTimeout: 0,
      shouldRetry: async ({ error, attemptNumber }) => {
        const { retryAfterMs = 0 } = failureOf(error);
        if (!isPassing(error) || retryAfterMs > MAX_RETRY_AFTER_MS) return false;
        await pause(Math.max(retryAfterMs, this.growingMs(attemptNumber - 1)) * (1 + Math.random() / 4), signal);
        return !signal?.aborted;
      },
    });
  }

  /** For a request that does no harm when it is made twice. */
  call<T>(act: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.retrying(() => this.once(act), signal);
  }
}
