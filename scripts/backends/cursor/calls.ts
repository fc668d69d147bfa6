// What the SDK leaves to its caller: deadlines, retries, and the pace of requests.
import { setTimeout as sleep } from "node:timers/promises";
import type { RateLimitError } from "@cursor/sdk";
import pLimit from "p-limit";
import pRetry from "p-retry";
import { millisecondsIn } from "../../util/bounds.ts";
import type { Env } from "../../util/secrets.ts";
import { failureOf, isPassing, TurnError } from "./errors.ts";
import { routeRequests } from "./network.ts";
import { Pace } from "./pace.ts";

const MAX_AT_ONCE = 32;
const RETRIES = 4;
/** A longer wait goes back to the engine, which shows it and frees the slot. */
const MAX_RETRY_AFTER_MS = 60_000;

/** Ends early, and quietly, when `signal` aborts. */
export const pause = (ms: number, signal?: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});

/** Each has a rate of its own. */
export type Endpoint =
  | "me"
  | "models"
  | "create"
  | "followUp"
  | "listAgents"
  | "listRuns"
  | "getRun"
  | "cancel"
  | "archive"
  | "unarchive"
  | "usage"
  | "artifacts"
  | "download";

export class Calls {
  readonly pollMs: number;
  readonly #deadlineMs: number;
  readonly #backoffMs: number;
  readonly #windowMs: number;
  readonly #paces = new Map<Endpoint, Pace>();
  readonly #limit = pLimit(MAX_AT_ONCE);

  constructor(env: Env) {
    this.pollMs = millisecondsIn(env, "ORCHESTRATE_CURSOR_POLL_MS", 60_000);
    // Creating an agent has been seen to take over 40 s.
    this.#deadlineMs = millisecondsIn(env, "ORCHESTRATE_CURSOR_DEADLINE_MS", 120_000);
    this.#backoffMs = millisecondsIn(env, "ORCHESTRATE_BACKOFF_MS", 1000);
    this.#windowMs = millisecondsIn(env, "ORCHESTRATE_CURSOR_WINDOW_MS", 60_000);
    routeRequests(env, this.#deadlineMs);
  }

  /** The time between polls of each of `liveRuns`. Polls get half of a limited rate, so that a run's end need not queue. */
  pollGapMs(liveRuns: number): number {
    const spacingMs = Math.max(this.#paceOf("getRun").spacingMs, this.#paceOf("usage").spacingMs);
    return Math.max(this.pollMs, 2 * liveRuns * spacingMs);
  }

  /** The wait before one more look at something that was not ready `tries` times. */
  growingMs(tries: number): number {
    return Math.min(this.#backoffMs * 2 ** tries, this.pollMs);
  }

  /** One try, which throws a network failure at its deadline. `signal` ends only the wait for the endpoint's rate. */
  async once<T>(endpoint: Endpoint, act: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const pace = this.#paceOf(endpoint);
    for (let waitMs; (waitMs = pace.take(Date.now())) > 0; await pause(waitMs, signal)) {
      if (signal?.aborted) throw new TurnError({ class: "rate-limit", detail: "Cursor's rate allows no request yet" });
    }
    return this.#limit(async () => {
      const startedAt = Date.now();
      try {
        return await act();
      } catch (error) {
        const { class: kind, retryAfterMs } = failureOf(error);
        if (kind === "rate-limit")
          pace.refused(Date.now(), { limit: (error as RateLimitError).rateLimit?.limit, retryAfterMs });
        // The SDK has several words for a request that network.ts has ended.
        if (Date.now() - startedAt < this.#deadlineMs) throw error;
        throw new TurnError({ class: "network", detail: `Cursor gave no answer in ${this.#deadlineMs / 1000} s` });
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
  call<T>(endpoint: Endpoint, act: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.retrying(() => this.once(endpoint, act, signal), signal);
  }

  #paceOf(endpoint: Endpoint): Pace {
    const pace = this.#paces.get(endpoint) ?? new Pace(this.#windowMs);
    this.#paces.set(endpoint, pace);
    return pace;
  }
}
