// A runner's side of Temporal: a worker for each repository, with one set of slots between them.
import { AsyncLocalStorage } from "node:async_hooks";
import pLimit, { type LimitFunction } from "p-limit";
import type { Heartbeat, Receipt } from "../../../model/schemas/turn.ts";
import { NO_USAGE } from "../../../model/usage.ts";
import { errorMessage } from "../../../util/errors.ts";
import type { Env } from "../../../util/secrets.ts";
import type { TemporalAddress } from "../address.ts";
import { ACTIVITY, isMessage, PROTOCOL } from "../protocol.ts";
import { loadPackage, type ActivityContext, type Worker } from "../sdk.ts";
import type { Server } from "../server.ts";
import { gapBefore } from "./reporter.ts";
import { takeTry, type Halt, type ServedRepository } from "./take-try.ts";

/** How often a try looks whether a heartbeat is due. */
const TICK_MS = 500;
const WARN_EVERY_MS = 30_000;

export interface RunnerOptions {
  address: TemporalAddress;
  server: Server;
  name: string;
  slots: number;
  repositories: ServedRepository[];
  /** Hands the turns in progress to other runners, and stops. */
  signal: AbortSignal;
  env: Env;
  say(line: string): void;
}

export async function serve(options: RunnerOptions): Promise<void> {
  const { address, name, slots, repositories, signal } = options;
  const sdk = loadPackage("worker", options.env);
  const logger = new sdk.DefaultLogger("WARN", sparingly(options));
  const logging = { filter: { core: "WARN", other: "WARN" }, forward: {} };
  sdk.Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
  const connection = await sdk.NativeConnection.connect(address.connection);
  const limit = pLimit(slots);
  const current = new AsyncLocalStorage<ActivityContext>();
  // The context's own accessor is in a third package, which a strict package manager would not let us import.
  const passContext = (context: ActivityContext) => ({
    inbound: { execute: (input: unknown, next: (input: unknown) => unknown) => current.run(context, next, input) },
  });

  const workers: Worker[] = [];
  for (const served of repositories) {
    const take = (ticket: unknown) => takeActivity({ ...options, served, limit }, current.getStore()!, ticket);
    const worker = await sdk.Worker.create({
      connection,
      namespace: address.namespace,
      taskQueue: served.queue.name,
      identity: name,
      activities: { [ACTIVITY]: take },
      interceptors: { activity: [passContext] },
      maxConcurrentActivityTaskExecutions: slots,
      maxConcurrentActivityTaskPolls: 1,
      maxHeartbeatThrottleInterval: TICK_MS,
    });
    workers.push(worker);
  }
  const stop = () => workers.filter((worker) => worker.getState() === "RUNNING").forEach((worker) => worker.shutdown());
  // One that fails takes the others with it, so that whatever restarts the runner notices.
  const running = workers.map((worker) => worker.run().finally(stop));
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();
  else options.say(`runner ${name} is taking turns, ${slots} at a time. Ctrl-C hands them to other runners.`);
  await Promise.allSettled(running);
  await connection.close();
  await Promise.all(running);
}

/** While the server is away, the SDK warns of every call that it repeats. */
function sparingly(options: RunnerOptions): (entry: { message: string }) => void {
  let saidAt = 0;
  return ({ message }) => {
    if (message === "Activity failed" || Date.now() - saidAt < WARN_EVERY_MS) return;
    saidAt = Date.now();
    options.say(`Temporal at ${options.address.connection.address}: ${message}`);
  };
}

type Runner = RunnerOptions & { served: ServedRepository; limit: LimitFunction };

async function takeActivity(runner: Runner, context: ActivityContext, ticket: unknown): Promise<Receipt> {
  const { name, served, limit } = runner;
  if (!isMessage("Ticket", ticket))
    throw new Error(`${name} speaks version ${PROTOCOL} of the protocol. Give it the engine's version of orchestrate`);
  const [, slug, , task, , turn] = ticket.prefix.split("/");
  const say = (line: string) => runner.say(`${slug}: ${task}, turn ${turn}: ${line}`);

  const halt = new AbortController();
  const { signal } = halt;
  const onCancel = () => {
    const why = context.cancellationDetails;
    halt.abort((why?.cancelRequested ? "cancel" : why?.workerShutdown ? "leave" : "replaced") satisfies Halt);
  };
  context.cancellationSignal.addEventListener("abort", onCancel);
  if (context.cancellationSignal.aborted) onCancel();
  const over = new AbortController();
  void runner.server.cancelOf(context.info.activityId, over.signal).then((isCancelled) => {
    if (isCancelled) halt.abort("cancel" satisfies Halt);
  });

  // Until this try has news, the last one's is repeated, so that what it spent is not forgotten.
  const { heartbeatDetails } = context.info;
  const inherited = isMessage("Heartbeat", heartbeatDetails) ? heartbeatDetails : null;
  let read = () => inherited;
  let last = { sent: inherited, at: Date.now() };
  const beat = (sent: Heartbeat | null) => {
    last = { sent, at: Date.now() };
    context.heartbeat(sent);
  };
  const timer = setInterval(() => {
    const latest = read();
    if (Date.now() - last.at >= gapBefore(latest, last.sent, context.info.heartbeatTimeoutMs)) beat(latest);
  }, TICK_MS);
  try {
    return await takeTry({
      served,
      ticket,
      runner: name,
      number: context.info.attempt,
      earlier: inherited?.usage ?? NO_USAGE,
      signal,
      onHeartbeat: (source) => void (read = source),
      inSlot: (work) => inSlot(limit, signal, work),
      say,
    });
  } catch (error) {
    const message = served.mask(errorMessage(error));
    say(`given back: ${message}`);
    beat(read());
    throw new Error(`on ${name}: ${message}`);
  } finally {
    clearInterval(timer);
    over.abort();
  }
}

/** A try that is halted while it waits for a slot does not wait on. */
function inSlot<T>(limit: LimitFunction, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  return new Promise((resolve) => {
    let working: Promise<T> | undefined;
    const begin = () => {
      resolve((working ??= work()));
      return working.catch(() => {});
    };
    if (signal.aborted) return void begin();
    signal.addEventListener("abort", () => void begin());
    void limit(begin);
  });
}
