// Temporal's packages are optional, so this file loads them and types the little of them that is used.
// __tests__/fleet runs all of it against the real ones.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import manifest from "../../../package.json" with { type: "json" };
import { stateFolder } from "../../store/state-folder.ts";
import { errorCode, must, UserError } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";
import { shellWord } from "../../util/text.ts";
import type { ConnectionOptions } from "./address.ts";

export interface Connection {
  close(): Promise<void>;
  withAbortSignal<T>(signal: AbortSignal, call: () => Promise<T>): Promise<T>;
  withDeadline<T>(deadlineMs: number, call: () => Promise<T>): Promise<T>;
  workflowService: {
    describeTaskQueue(request: object): Promise<{ pollers: { identity: string }[] }>;
    describeActivityExecution(
      request: object,
    ): Promise<{ runId: string; info?: { runState: number } | null; longPollToken?: Uint8Array }>;
  };
}

interface Description {
  status: string;
  runState?: string;
  hasHeartbeatDetails: boolean;
  hasResult: boolean;
  attempt: number;
  hasLastFailure: boolean;
  getLastFailure(): Promise<Error | undefined>;
  getHeartbeatDetails(): Promise<unknown>;
  getResult(): Promise<unknown>;
  getOutcomeFailure(): Promise<Error | undefined>;
}

export interface ActivityClient {
  start(type: string, options: object): Promise<unknown>;
  getHandle(id: string): {
    describe(options: object): Promise<Description>;
    result(): Promise<unknown>;
    cancel(reason: string): Promise<void>;
  };
}

export interface ActivityContext {
  info: { activityId: string; attempt: number; heartbeatTimeoutMs: number; heartbeatDetails: unknown };
  cancellationSignal: AbortSignal;
  cancellationDetails?: { cancelRequested: boolean; workerShutdown: boolean };
  heartbeat(details: unknown): void;
}

export interface Worker {
  run(): Promise<void>;
  shutdown(): void;
  getState(): string;
}

export interface Packages {
  client: {
    Connection: { lazy(options: ConnectionOptions & { interceptors: [] }): Connection };
    Client: new (options: { connection: Connection; namespace: string }) => { activity: ActivityClient };
    ActivityNotFoundError: new () => Error;
    ActivityExecutionAlreadyStartedError: new () => Error;
  };
  worker: {
    Runtime: { install(options: object): unknown };
    DefaultLogger: new (level: string, write: (entry: { message: string }) => void) => object;
    NativeConnection: { connect(options: ConnectionOptions): Promise<{ close(): Promise<void> }> };
    Worker: { create(options: object): Promise<Worker> };
  };
}

const require = createRequire(import.meta.url);

/** Works however this program was installed, and outlasts its upgrades. In a clone, npm will not add an optional peer. */
const ownPrefix = (env: Env) => join(stateFolder(env), "packages");

function find(name: string, env: Env): string | null {
  try {
    return require.resolve(name, { paths: [dirname(fileURLToPath(import.meta.url)), ownPrefix(env)] });
  } catch (error) {
    if (errorCode(error) === "MODULE_NOT_FOUND") return null;
    throw error;
  }
}

/** Throws a UserError that names all of the missing ones. */
export function requirePackages(env: Env, ...names: (keyof Packages)[]): void {
  const missing = names.map((name) => `@temporalio/${name}` as const).filter((name) => !find(name, env));
  if (missing.length === 0) return;
  const specs = missing.map((name) => shellWord(`${name}@${manifest.peerDependencies[name]}`));
  throw new UserError(
    `A fleet needs ${missing.join(" and ")}, which orchestrate does not install by itself.`,
    `Run: npm install --prefix ${shellWord(ownPrefix(env))} ${specs.join(" ")}`,
  );
}

export function loadPackage<Name extends keyof Packages>(name: Name, env: Env): Packages[Name] {
  requirePackages(env, name);
  return require(must(find(`@temporalio/${name}`, env), name)) as Packages[Name];
}
