// What the SDK leaves to its caller: deadlines, retries and a cap on requests at once.
import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import pRetry from "p-retry";
import { millisecondsIn } from "../../util/timers.ts";
import { failureOf, isPassing, TurnError } from "./errors.ts";

const MAX_AT_ONCE = 32;
const RETRIES = 4;
/** A longer wait goes back to the engine, which shows it and frees the slot. */
const MAX_RETRY_AFTER_MS = 60_000;

export const timing = {
  /** Creating an agent has been seen to take over 40 s. */
  deadlineMs: millisecondsIn("ORCHESTRATE_CURSOR_DEADLINE_MS", 120_000),
  pollMs: millisecondsIn("ORCHESTRATE_CURSOR_POLL_MS", 60_000),
  backoffMs: millisecondsIn("ORCHESTRATE_BACKOFF_MS", 1000),
};

/** Ends early, and quietly, when `signal` aborts. */
export const pause = (ms: number, signal?: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});

/** The wait before one more look at something that was not ready `tries` times. */
export const growingMs = (tries: number): number => Math.min(timing.backoffMs * 2 ** tries, timing.pollMs);

// The SDK takes no signal, and a request that hangs would keep the process alive. So fetch learns of the deadline of
// the call that it serves. Requests from elsewhere in the program pass through unchanged.
const deadlines = new AsyncLocalStorage<AbortSignal>();
const plainFetch = globalThis.fetch;
globalThis.fetch = (input, init) => {
  const signal = init?.signal ?? deadlines.getStore();
  return plainFetch(input, signal ? { ...init, signal } : init);
};

const limit = pLimit(MAX_AT_ONCE);

/** One try, which throws a network failure at its deadline. */
export function once<T>(act: () => Promise<T>): Promise<T> {
  return limit(async () => {
    const controller = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_resolve, reject) => {
      timer = setTimeout(() => {
        reject(new TurnError({ class: "network", detail: `Cursor gave no answer in ${timing.deadlineMs / 1000} s` }));
        controller.abort();
      }, timing.deadlineMs);
    });
    try {
      return await Promise.race([deadlines.run(controller.signal, act), late]);
    } finally {
      clearTimeout(timer);
    }
  });
}

/** Repeats `attempt` after passing faults. `signal` ends the waits, but never a try, whose effect must be known. */
export function retrying<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  return pRetry(attempt, {
    retries: RETRIES,
    minTimeout: 0,
    async shouldRetry({ error, attemptNumber }) {
      const { retryAfterMs = 0 } = failureOf(error);
      if (!isPassing(error) || retryAfterMs > MAX_RETRY_AFTER_MS) return false;
      await pause(Math.max(retryAfterMs, growingMs(attemptNumber - 1)) * (1 + Math.random() / 4), signal);
      return !signal?.aborted;
    },
  });
}

/** For a request that does no harm when it is made twice. */
export const call = <T>(act: () => Promise<T>, signal?: AbortSignal): Promise<T> => retrying(() => once(act), signal);
