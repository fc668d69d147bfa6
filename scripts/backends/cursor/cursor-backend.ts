// Turns as Cursor cloud agents. They outlive the engine, which runs on this machine together with the checks.
import type { ModelCatalog } from "../../model/plan-rules.ts";
import type { Usage } from "../../model/schemas/state.ts";
import { NO_USAGE, usageSince } from "../../model/usage.ts";
import { UserError } from "../../util/errors.ts";
import type { AgentRef, Backend, BackendParts, TurnContext, TurnRequest, TurnResult } from "../contract.ts";
import { checkRemote } from "../remote-preflight.ts";
import { AgentQuota } from "./agent-quota.ts";
import { saveArtifacts } from "./artifacts.ts";
import { Branches } from "./branches.ts";
import { CloudTurn, type Cloud } from "./cloud-turn.ts";
import { cloudIdOf, sessionOf } from "./identity.ts";
import { catalogOf, selectModel } from "./models.ts";
import { PushBatcher } from "./push-batcher.ts";
import { Service } from "./service.ts";

const ENGINE_IS_HERE =
  "The engine and the checks run on this machine: while it is off, agents finish their turns and no more start. --host cloud moves the engine to a cloud agent.";

export class CursorBackend implements Backend {
  readonly #cloud: Cloud;

  constructor(parts: BackendParts) {
    const { repository, run } = parts;
    const { root, remote } = repository;
    if (!remote) {
      throw new UserError(
        `${root} has no remote, and cloud agents work from one.`,
        "Add one with `git remote add origin <url>`, give --repo <url>, or use --backend local.",
      );
    }
    const service = new Service(parts.keys);
    const quota = new AgentQuota(service);
    const branches = new Branches(repository, run.base.ref, new PushBatcher(() => quota.turnsInProgress));
    this.#cloud = { ...parts, service, quota, branches, repoUrl: remote.address };
  }

  async preflight(): Promise<string[]> {
    const { settings, service, repoUrl } = this.#cloud;
    const { keyName, isPersonal } = await service.account();
    const [models, notices] = await Promise.all([service.models(), checkRemote(this.#cloud, repoUrl)]);
    for (const kind of ["planner", "worker", "verifier", "retry"] as const) {
      const selection = settings.models[kind] && selectModel(models, settings.models[kind]);
      if (selection && "error" in selection)
        throw new UserError(`The ${kind} model: ${selection.error}`, "`orchestrate models` lists the choices.");
    }
    const warning = `The key "${keyName}" is not a personal one, so its agents may lack your access to the repository.`;
    return [
      `agent: Cursor cloud agents, on ${repoUrl}`,
      ...(settings.host === "cloud" ? [] : [ENGINE_IS_HERE]),
      ...(isPersonal ? [] : [warning]),
      ...notices,
    ];
  }

  async listModels(): Promise<ModelCatalog> {
    return catalogOf(await this.#cloud.service.models());
  }

  startTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult> {
    return new CloudTurn(this.#cloud, request, context).take({ isInherited: false });
  }

  attachTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult> {
    return new CloudTurn(this.#cloud, request, context).take({ isInherited: true });
  }

  async releaseAgent(ref: AgentRef): Promise<{ notice?: string; usage?: Usage }> {
    const { service, quota, run } = this.#cloud;
    const agentId = cloudIdOf(run.id, ref);
    const session = sessionOf(ref.agent);
    // Archiving is not known to stop a run, and one whose end we never read may be live.
    if (!session?.after) {
      const newest = await service.retrying(() => service.newestRun(agentId));
      if (!newest) return {};
      await service.cancel(agentId, newest.id);
    }
    await quota.archive(agentId);
    // Cost and artifacts lag behind the run.
    const [total, leftBehind] = await Promise.all([
      service.usage(agentId, { isLast: true }),
      session && saveArtifacts(this.#cloud, { agentId, task: ref.task, turn: session.turn }),
    ]);
    const usage = usageSince(session?.after ?? session?.before ?? NO_USAGE, total ?? NO_USAGE);
    return { ...(Object.values(usage).some(Boolean) && { usage }), ...(leftBehind && { notice: leftBehind }) };
  }

  async close(): Promise<void> {}
}
