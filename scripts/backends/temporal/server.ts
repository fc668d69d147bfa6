// The calls that an engine makes to Temporal. A turn is one standalone activity, so there is no workflow.
import { setTimeout as sleep } from "node:timers/promises";
import type { Ticket } from "../../model/schemas/turn.ts";
import { millisecondsIn } from "../../util/bounds.ts";
import { errorMessage, UserError } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";
import { oneLine } from "../../util/text.ts";
import type { TemporalAddress } from "./address.ts";
import { ACTIVITY, MAX_TRIES } from "./protocol.ts";
import { loadPackage, type ActivityClient, type Connection, type Packages } from "./sdk.ts";

const CALL_LIMIT_MS = 15_000;
const ACTIVITY_QUEUE = 2;
const CANCEL_REQUESTED = 3;
/** The server answers a long poll before this, with or without news. */
const LONG_POLL_MS = 60_000;
const LOOK_AGAIN_MS = 1000;
/** gRPC's codes for a wrong argument, no permission, an unknown call and no credentials. Asking again does not help. */
const REFUSALS = [3, 7, 12, 16];

/** How many tries have ended without an answer, and why the last of them did. */
export type Loss = { tries: number; why: string };

export type Sighting = { heartbeat: unknown; lost: Loss | null } & (
  | { state: "queued" | "running" }
  | { state: "answered"; receipt: unknown }
  | { state: "failed"; why: string }
);

function causesOf(error: unknown): unknown[] {
  const cause = typeof error === "object" && error !== null && "cause" in error ? error.cause : undefined;
  return cause ? [error, ...causesOf(cause)] : [error];
}

/** The SDK's own messages are general, and the last cause has the facts. */
export const reasonOf = (error: unknown): string => oneLine(errorMessage(causesOf(error).at(-1)), 600);

export const isRefusal = (error: unknown): boolean =>
  causesOf(error).some((cause) => REFUSALS.includes((cause as { code?: number }).code ?? 0));

const whyLost = (failure: Error): string =>
  "timeoutType" in failure ? "it went silent, so it has died or lost its network" : reasonOf(failure);

export class Server {
  readonly address: string;
  readonly #sdk: Packages["client"];
  /** How long a runner may be silent before its turn goes to another. */
  readonly #deadAfterMs: number;
  readonly #namespace: string;
  readonly #connection: Connection;
  readonly #activities: ActivityClient;

  constructor({ connection, namespace }: TemporalAddress, env: Env) {
    this.#sdk = loadPackage("client", env);
    this.#deadAfterMs = millisecondsIn(env, "ORCHESTRATE_RUNNER_SILENCE_MS", 60_000);
    this.address = connection.address;
    this.#namespace = namespace;
    try {
      // The SDK's own retries would turn a refused connection into a late "deadline exceeded". Our callers ask again.
      this.#connection = this.#sdk.Connection.lazy({ ...connection, interceptors: [] });
    } catch (error) {
      throw new UserError(`The settings for Temporal are not usable: ${reasonOf(error)}`, "Check TEMPORAL_TLS_*.");
    }
    this.#activities = new this.#sdk.Client({ connection: this.#connection, namespace }).activity;
  }

  /** The runners that have polled `queue` in the last few minutes. Throws a UserError if no turn could work. */
  async check(queue: string): Promise<string[]> {
    const request = { namespace: this.#namespace, taskQueue: { name: queue }, taskQueueType: ACTIVITY_QUEUE };
    const describeQueue = () => this.#connection.workflowService.describeTaskQueue(request);
    const { pollers } = await this.#call(describeQueue).catch((error: unknown) => {
      throw new UserError(
        `Temporal at ${this.address}, namespace ${this.#namespace}, cannot be used: ${reasonOf(error)}`,
        "Check the address, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS_*. A server without TLS on another machine needs TEMPORAL_TLS=false. `temporal server start-dev` runs a server for trials.",
      );
    });
    await this.look("orchestrate-probe").catch((error: unknown) => {
      throw new UserError(
        `Temporal at ${this.address} does not offer standalone activities: ${reasonOf(error)}`,
        "Use server 1.31 or later, with activity.enableStandalone set for the namespace.",
      );
    });
    return pollers.map(({ identity }) => identity).sort();
  }

  /** Does nothing if the server knows `id`, whether it runs or has ended. */
  async submit(id: string, queue: string, ticket: Ticket): Promise<void> {
    const options = {
      id,
      taskQueue: queue,
      args: [ticket],
      idConflictPolicy: "USE_EXISTING",
      idReusePolicy: "REJECT_DUPLICATE",
      heartbeatTimeout: this.#deadAfterMs,
      // The engine keeps the turn's real time limit. This one ends a turn whose engine never comes back.
      startToCloseTimeout: "7 days",
      retry: { maximumAttempts: MAX_TRIES, initialInterval: "1s", backoffCoefficient: 2 },
    };
    await this.#call(() => this.#activities.start(ACTIVITY, options)).catch((error: unknown) => {
      if (!(error instanceof this.#sdk.ActivityExecutionAlreadyStartedError)) throw error;
    });
  }

  /** Null if the server has never heard of `id`, or has forgotten it. */
  async look(id: string): Promise<Sighting | null> {
    const wanted = { includeOutcome: true, includeHeartbeatDetails: true, includeLastFailure: true };
    const found = await this.#call(() => this.#activities.getHandle(id).describe(wanted)).catch((error: unknown) => {
      if (!(error instanceof this.#sdk.ActivityNotFoundError)) throw error;
    });
    if (!found) return null;
    const heartbeat = found.hasHeartbeatDetails ? await found.getHeartbeatDetails() : null;
    const failure = found.attempt > 1 && found.hasLastFailure ? await found.getLastFailure() : undefined;
    const facts = { heartbeat, lost: failure ? { tries: found.attempt - 1, why: whyLost(failure) } : null };
    if (found.hasResult) return { state: "answered", receipt: await found.getResult(), ...facts };
    if (found.status === "RUNNING") return { state: found.runState === "SCHEDULED" ? "queued" : "running", ...facts };
    return { state: "failed", why: reasonOf((await found.getOutcomeFailure()) ?? found.status), ...facts };
  }

  /** Resolves when `id` has ended, or when that cannot be waited for any longer. */
  async ending(id: string, signal: AbortSignal): Promise<void> {
    await this.#connection.withAbortSignal(signal, () => this.#activities.getHandle(id).result()).catch(() => {});
  }

  /**
   * For a runner: true once the activity's cancel has been asked for, and false after `signal`. Temporal itself says so
   * only in answer to a heartbeat, and its cloud bills those, but not descriptions.
   */
  async cancelOf(activityId: string, signal: AbortSignal): Promise<boolean> {
    const connection = this.#connection;
    for (let after = {}; !signal.aborted;) {
      const request = { namespace: this.#namespace, activityId, ...after };
      const describe = () =>
        connection.withAbortSignal(signal, () => connection.workflowService.describeActivityExecution(request));
      const found = await connection.withDeadline(Date.now() + LONG_POLL_MS, describe).catch(() => null);
      if (found?.info?.runState === CANCEL_REQUESTED) return true;
      // With the token, the next call returns only when the activity has changed.
      const hasToken = found?.longPollToken?.length;
      after = hasToken ? { runId: found.runId, longPollToken: found.longPollToken } : {};
      if (!hasToken) await sleep(LOOK_AGAIN_MS, null, { signal }).catch(() => {});
    }
    return false;
  }

  cancel(id: string): Promise<void> {
    return this.#call(() => this.#activities.getHandle(id).cancel("the engine ended the turn"));
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  #call<T>(call: () => Promise<T>): Promise<T> {
    return this.#connection.withDeadline(Date.now() + CALL_LIMIT_MS, call);
  }
}
