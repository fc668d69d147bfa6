// Cursor's Cloud Agents API, through its SDK.
import { Agent, Cursor, type ModelListItem, type ModelSelection, type Run, type SDKAgent } from "@cursor/sdk";
import type { Usage } from "../../model/schemas/state.ts";
import { errorMessage, UserError } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";
import { priced } from "../prices.ts";
import { Calls } from "./calls.ts";
import { failureOf, hasCode, KEY_CURE, TurnError } from "./errors.ts";

export interface RunView {
  run: Run;
  /** Null while the run is live. */
  ending: "finished" | "cancelled" | "error" | "expired" | null;
}

export interface NewAgent {
  name: string;
  repoUrl: string;
  branch: string;
}

export interface Message {
  text: string;
  model: ModelSelection | null;
}

interface UsageOptions {
  pricedAs?: { model: string | undefined };
  isLast?: true;
  signal?: AbortSignal;
}

export class Service extends Calls {
  readonly #address: string;
  readonly key: { apiKey: string };
  readonly #cloud: { apiKey: string; runtime: "cloud" };
  #models: Promise<ModelListItem[]> | undefined;

  /** The key is always passed, since the SDK would otherwise look for another login on this machine. */
  constructor(keys: Env) {
    super(keys);
    this.#address = keys.CURSOR_BACKEND_URL || "https://api.cursor.com";
    const apiKey = keys.CURSOR_API_KEY;
    if (!apiKey?.trim()) throw new UserError("CURSOR_API_KEY is not set.", KEY_CURE);
    this.key = { apiKey: apiKey.trim() };
    this.#cloud = { ...this.key, runtime: "cloud" };
  }

  /** Throws a UserError if the key does not work. */
  async account(): Promise<{ keyName: string; isPersonal: boolean }> {
    const me = await this.call("me", () => Cursor.me(this.key)).catch(explain("check CURSOR_API_KEY"));
    return { keyName: me.apiKeyName, isPersonal: me.userId !== undefined || me.userEmail !== undefined };
  }

  models(): Promise<ModelListItem[]> {
    return (this.#models ??= this.call("models", () => Cursor.models.list(this.key)).catch(
      explain("list the account's models"),
    ));
  }

  /** One try. The model goes with the message, because `Agent.create` would list the models again for each agent. */
  create(agentId: string, { name, repoUrl, branch }: NewAgent, message: Message, signal: AbortSignal): Promise<Run> {
    const cloud = { repos: [{ url: repoUrl, startingRef: branch }], workOnCurrentBranch: true, autoCreatePR: false };
    return this.once(
      "create",
      async () => send(await Agent.create({ ...this.key, agentId, name, cloud }), message),
      signal,
    );
  }

  /** One try: nothing on the server stops a follow-up from running twice. */
  followUp(agentId: string, message: Message, signal?: AbortSignal): Promise<Run> {
    return this.once("followUp", async () => send(await Agent.resume(agentId, this.key), message), signal);
  }

  /** One try. Null if there is no such agent. */
  async newestRun(agentId: string): Promise<Run | null> {
    const page = await this.once("listRuns", () => Agent.listRuns(agentId, { ...this.#cloud, limit: 1 })).catch(
      ifMissing,
    );
    return page?.items[0] ?? null;
  }

  read(agentId: string, runId: string, signal?: AbortSignal): Promise<RunView> {
    return this.call(
      "getRun",
      async () => {
        const run = await Agent.getRun(runId, { ...this.#cloud, agentId });
        if (run.status !== "error") return { run, ending: run.status === "running" ? null : run.status };
        // The SDK says "error" for every status that it does not know, and some of those are live.
        const raw = await this.#rawStatus(agentId, runId);
        return { run, ending: raw === "ERROR" ? "error" : raw === "EXPIRED" ? "expired" : null };
      },
      signal,
    );
  }

  /** False if the run had ended already, or never was. */
  async cancel(agentId: string, runId: string): Promise<boolean> {
    try {
      await this.call("cancel", () => Agent.cancelRun(runId, { ...this.#cloud, agentId }));
      return true;
    } catch (error) {
      return hasCode(error, "run_not_cancellable") ? false : (ifMissing(error) ?? false);
    }
  }

  async archive(agentId: string): Promise<void> {
    await this.call("archive", () => Agent.archive(agentId, this.key)).catch(ifMissing);
  }

  /** One try. */
  unarchive(agentId: string): Promise<void> {
    return this.once("unarchive", () => Agent.unarchive(agentId, this.key));
  }

  /**
   * For all of the agent's runs. Null if the service will not say. With `pricedAs`, tokens whose cost is not known yet
   * get an estimate. It is one try unless `isLast`, since a later reading makes up for one that fails.
   */
  async usage(agentId: string, { pricedAs, isLast, signal }: UsageOptions): Promise<Usage | null> {
    const read = () => this.once("usage", () => Agent.getUsage(agentId, this.key), signal);
    const total = await (isLast ? this.retrying(read) : read()).catch(() => null);
    if (!total) return null;
    const { outputTokens, cacheReadTokens, cacheWriteTokens } = total.usage;
    const inputTokens = total.usage.inputTokens + cacheReadTokens + cacheWriteTokens;
    const usage = { costUsd: total.cost ? total.cost.chargedCents / 100 : null, inputTokens, outputTokens };
    return pricedAs ? priced({ ...usage, cacheReadTokens, cacheWriteTokens }, pricedAs.model) : usage;
  }

  listArtifacts(agentId: string): ReturnType<SDKAgent["listArtifacts"]> {
    return this.call("artifacts", async () => (await Agent.resume(agentId, this.key)).listArtifacts());
  }

  download(agentId: string, path: string): Promise<Buffer> {
    return this.call("download", async () => (await Agent.resume(agentId, this.key)).downloadArtifact(path));
  }

  async #rawStatus(agentId: string, runId: string): Promise<unknown> {
    const headers = { authorization: `Bearer ${this.key.apiKey}` };
    try {
      const response = await fetch(`${this.#address}/v1/agents/${agentId}/runs/${runId}`, { headers });
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      return ((await response.json()) as { status?: unknown }).status;
    } catch (error) {
      // The SDK read this same address a moment ago, and will name any lasting fault on the next try.
      throw new TurnError({ class: "network", detail: `the run's status could not be read: ${errorMessage(error)}` });
    }
  }
}

/** Ends the stream that each sent run opens, and which would otherwise keep the process alive. */
const closers = new WeakMap<Run, () => void>();

async function send(agent: SDKAgent, { text, model }: Message): Promise<Run> {
  const run = await agent.send(text, model ? { model } : {});
  closers.set(run, () => agent.close());
  return run;
}

/** The way to stop the run's stream, or null if there is none and the stream must not be opened. */
export function streamCloser(run: Run): (() => void) | null {
  // For a run that this process did not send, the SDK has such a method but does not promise it.
  const { abortClientStream } = run as { abortClientStream?: () => void };
  return closers.get(run) ?? abortClientStream?.bind(run) ?? null;
}

function ifMissing(error: unknown): null {
  if (hasCode(error, "agent_not_found", "run_not_found", "not_found")) return null;
  throw error;
}

export function explain(purpose: string) {
  return (error: unknown): never => {
    const { detail, cure } = failureOf(error);
    throw new UserError(`Could not ${purpose}: ${detail}`, cure ?? "Check the network, and try again.");
  };
}

/** Stops a run from any machine; with no id, the agent's newest. False if it had ended. Throws a UserError if Cursor refuses. */
export async function cancelCloudRun(service: Service, agentId: string, runId: string | null): Promise<boolean> {
  const cancel = async () => {
    const id = runId ?? (await service.newestRun(agentId))?.id;
    return id !== undefined && service.cancel(agentId, id);
  };
  return cancel().catch(explain(`cancel the run of ${agentId}`));
}
