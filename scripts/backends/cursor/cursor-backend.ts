// Turns as Cursor cloud agents. They outlive the engine, which runs on this machine together with the checks.
import type { ModelListItem } from "@cursor/sdk";
import { remoteAddress } from "../../git/address.ts";
import type { ModelCatalog } from "../../model/plan-rules.ts";
import type { Usage } from "../../model/schemas/state.ts";
import { NO_USAGE, usageSince } from "../../model/usage.ts";
import { UserError } from "../../util/errors.ts";
import type { AgentRef, Backend, BackendParts, TurnContext, TurnRequest, TurnResult } from "../contract.ts";
import { checkRemote } from "../remote-preflight.ts";
import { AgentQuota } from "./agent-quota.ts";
import { Branches } from "./branches.ts";
import { CloudTurn } from "./cloud-turn.ts";
import { agentIdOf, sessionOf } from "./identity.ts";
import { catalogOf, selectModel } from "./models.ts";
import { PushBatcher } from "./push-batcher.ts";
import { Service } from "./service.ts";

const ENGINE_IS_HERE =
  "The engine and the checks run on this machine: while it is off, agents finish their turns and no more start. --host cloud moves the engine to a cloud agent.";

export class CursorBackend implements Backend {
  readonly #parts: BackendParts;
  readonly #repoUrl: string;
  readonly #service: Service;
  readonly #quota: AgentQuota;
  readonly #branches: Branches;
  #models: Promise<ModelListItem[]> | undefined;

  constructor(parts: BackendParts) {
    const { root, remote } = parts.repository;
    if (!remote) {
      throw new UserError(
        `${root} has no remote, and cloud agents work from one.`,
        "Add one with `git remote add origin <url>`, give --repo <url>, or use --backend local.",
      );
    }
    this.#parts = parts;
    this.#repoUrl = remoteAddress(root, remote.url);
    this.#service = new Service(parts.keys);
    this.#quota = new AgentQuota(this.#service);
    const batcher = new PushBatcher(() => this.#quota.turnsInProgress);
    this.#branches = new Branches(parts.repository, parts.run.base.ref, batcher);
  }

  async preflight(): Promise<string[]> {
    const { settings } = this.#parts;
    const { keyName, isPersonal } = await this.#service.account();
    const [models, notices] = await Promise.all([this.#listed(), checkRemote(this.#parts, this.#repoUrl)]);
    for (const kind of ["planner", "worker", "verifier"] as const) {
      const selection = settings.models[kind] && selectModel(models, settings.models[kind]);
      if (selection && "error" in selection)
        throw new UserError(`The model of ${kind}s: ${selection.error}`, "`orchestrate models` lists the choices.");
    }
    const warning = `The key "${keyName}" is not a personal one, so its agents may lack your access to the repository.`;
    return [
      `agent: Cursor cloud agents, on ${this.#repoUrl}`,
      ...(settings.host === "cloud" ? [] : [ENGINE_IS_HERE]),
      ...(isPersonal ? [] : [warning]),
      ...notices,
    ];
  }

  async listModels(): Promise<ModelCatalog> {
    return catalogOf(await this.#listed());
  }

  startTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult> {
    return this.#take(request, context, false);
  }

  attachTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult> {
    return this.#take(request, context, true);
  }

  async releaseAgent(ref: AgentRef): Promise<{ usage?: Usage }> {
    const service = this.#service;
    const agentId = ref.agent.id ?? agentIdOf(this.#parts.run.id, ref);
    const session = sessionOf(ref.agent);
    // Archiving is not known to stop a run, and one whose end we never read may be live.
    if (!session?.after) {
      const newest = await service.retrying(() => service.newestRun(agentId));
      if (!newest) return {};
      await service.cancel(agentId, newest.id);
    }
    await this.#quota.archive(agentId);
    // Cost lags behind the run.
    const total = await service.usage(agentId);
    const usage = usageSince(session?.after ?? session?.before ?? NO_USAGE, total ?? NO_USAGE);
    return Object.values(usage).some(Boolean) ? { usage } : {};
  }

  async close(): Promise<void> {}

  #listed(): Promise<ModelListItem[]> {
    return (this.#models ??= this.#service.models());
  }

  #take(request: TurnRequest, context: TurnContext, isInherited: boolean): Promise<TurnResult> {
    const { run } = this.#parts;
    const catchUpPrompt = (branch: string) => this.#parts.render("catch-up", { branch });
    // An agent that Cursor's plugin started has an id that is not ours.
    const agentId = request.agent.id ?? agentIdOf(run.id, request);
    const parts = { service: this.#service, quota: this.#quota, branches: this.#branches };
    return this.#quota.hold(agentId, async () => {
      const cloud = {
        ...parts,
        models: await this.#listed(),
        rootSlug: run.rootSlug,
        repoUrl: this.#repoUrl,
        catchUpPrompt,
      };
      return new CloudTurn(cloud, agentId, request, context).take(isInherited);
    });
  }
}
