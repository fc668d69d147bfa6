// One turn on a cloud agent: find or send its run, follow it, and read what came of it.
import type { ModelListItem, Run } from "@cursor/sdk";
import type { Failure } from "../../model/failure.ts";
import { ROOT } from "../../model/names.ts";
import { addUsage, NO_USAGE, usageSince } from "../../model/usage.ts";
import { errorMessage, isDiskFull } from "../../util/errors.ts";
import { keepEnd } from "../../util/text.ts";
import type { BackendParts, TurnContext, TurnRequest, TurnResult } from "../contract.ts";
import type { AgentQuota } from "./agent-quota.ts";
import { saveArtifacts } from "./artifacts.ts";
import { workBranchOf, type Branches } from "./branches.ts";
import { failureOf, TurnError } from "./errors.ts";
import { agentUrl, cloudIdOf, sessionOf, type Session } from "./identity.ts";
import { selectModel } from "./models.ts";
import { obtainRun } from "./opening.ts";
import type { Message, RunView, Service } from "./service.ts";
import { watchRun } from "./watching.ts";

/** What all turns of a run share. */
export interface Cloud extends BackendParts {
  service: Service;
  quota: AgentQuota;
  branches: Branches;
  repoUrl: string;
}

const MAX_NAME_CHARS = 100;

export class CloudTurn {
  readonly #cloud: Cloud;
  readonly #agentId: string;
  readonly #request: TurnRequest;
  readonly #context: TurnContext;
  readonly #earlier: Session | null;
  #isStale = false;

  constructor(cloud: Cloud, request: TurnRequest, context: TurnContext) {
    this.#cloud = cloud;
    this.#agentId = cloudIdOf(cloud.run.id, request);
    this.#request = request;
    this.#context = context;
    this.#earlier = sessionOf(request.agent);
  }

  /** `isInherited`: an earlier engine recorded this turn. */
  take({ isInherited }: { isInherited: boolean }): Promise<TurnResult> {
    const { quota, service } = this.#cloud;
    return quota.hold(this.#agentId, async () => this.#take(await service.models(), isInherited));
  }

  async #take(models: ModelListItem[], isInherited: boolean): Promise<TurnResult> {
    const { signal } = this.#context;
    const nothing = { commit: null, usage: NO_USAGE };
    try {
      const run = await this.#findOrSend(models, isInherited);
      if (run) return await this.#follow(run);
    } catch (error) {
      if (isDiskFull(error)) throw error;
      if (!signal.aborted) return { kind: "failed", failure: failureOf(error), ...nothing };
      if (signal.reason === "cancel")
        this.#notice(`its agent may still be at work, at ${agentUrl(this.#agentId)}: ${errorMessage(error)}`);
    }
    return signal.reason === "detach" ? { kind: "detached" } : { kind: "interrupted", ...nothing };
  }

  async #findOrSend(models: ModelListItem[], isInherited: boolean): Promise<Run | null> {
    const { service, branches, run, repoUrl } = this.#cloud;
    const { signal } = this.#context;
    const [request, earlier, agentId] = [this.#request, this.#earlier, this.#agentId];
    // A try that failed on our side may have left a run that answers this turn too. Not so for a planner: each of its
    // prompts holds the news up to that moment, and asking it again changes nothing. Nor does that run know of a steer.
    const interrupts = request.isRedirected ?? false;
    const takesOver = request.plan === null && !interrupts;
    if (earlier && (earlier.turn === request.number || (takesOver && !earlier.after)))
      return (await service.read(agentId, earlier.runId)).run;

    const name = keepEnd(run.rootSlug + (request.task === ROOT ? "-root" : `/${request.task}`), MAX_NAME_CHARS - 1);
    // Tells an agent whose clone is older than its branch how to catch up.
    const catchUp = request.plan === null ? `${this.#cloud.render("catch-up", { branch: request.branch })}\n` : "";
    const message = (text: string): Message => {
      const model = request.model && selectModel(models, request.model.id);
      if (model && "error" in model) throw new TurnError({ class: "model", detail: model.error });
      return { text, model };
    };
    const wasTried = request.number > (earlier?.turn ?? 0) + 1;
    this.#isStale = wasTried && !earlier;
    const opening = {
      agentId,
      earlierRunId: earlier?.runId ?? null,
      maybeSent: isInherited || (takesOver && wasTried),
      interrupts,
      prepare: () => {
        this.#isStale = false;
        return branches.publish(request, (notice) => this.#context.onNotice(notice));
      },
      create: () =>
        service.create(agentId, { name, repoUrl, branch: workBranchOf(request) }, message(request.prompt), signal),
      followUp: () => service.followUp(agentId, message(catchUp + (request.followUp ?? request.prompt)), signal),
    };
    return obtainRun(this.#cloud, opening, this.#context);
  }

  async #follow(run: Run): Promise<TurnResult> {
    const { service, quota } = this.#cloud;
    const { task, number, logFolder } = this.#request;
    const [earlier, context] = [this.#earlier, this.#context];
    const isSameRun = earlier?.runId === run.id;
    const before = (isSameRun ? null : earlier?.after) ?? earlier?.before ?? NO_USAGE;
    const followsBlank = (isSameRun ? earlier.followsBlank : earlier?.isBlank) ?? false;
    const isStale = isSameRun ? earlier.isStale : this.#isStale;
    const session = { turn: number, runId: run.id, before, after: null, isStale, followsBlank, isBlank: false };
    this.#save(session);

    const pricedAs = { model: this.#request.model?.id };
    const { signal } = context;
    const usageNow = async () =>
      usageSince(before, (await service.usage(run.agentId, { pricedAs, signal })) ?? NO_USAGE);
    const onPoll = async () => context.onUsage(await usageNow());
    const pollGapMs = () => service.pollGapMs(quota.turnsInProgress);
    const view = await watchRun({ service, context, logFolder, onPoll, pollGapMs }, run);
    if (!view) return { kind: "detached" };

    const [commit, usage, leftBehind] = await Promise.all([
      this.#collect(view.run, isStale),
      usageNow(),
      saveArtifacts(this.#cloud, { agentId: run.agentId, task, turn: number, message: view.run.result, signal }),
    ]);
    if (leftBehind) this.#notice(leftBehind);
    const isBlank = view.ending === "error" && !view.run.error?.message;
    this.#save({ ...session, after: addUsage(before, usage), isBlank });

    const tools = view.usedTools !== undefined && { usedTools: view.usedTools };
    if (view.ending === "finished")
      return { kind: "finished", message: view.run.result ?? "", plan: null, commit, usage, ...tools };
    if (signal.reason === "cancel") return { kind: "interrupted", commit, usage };
    return { kind: "failed", failure: failureIn(view, followsBlank), commit, usage };
  }

  async #collect(run: Run, isStale: boolean): Promise<string | null> {
    const request = this.#request;
    const { branches } = this.#cloud;
    const reported = run.git?.branches.flatMap(({ branch }) => branch || []) ?? [];
    for (const name of reported) {
      if (name !== workBranchOf(request) && branches.isShared(name))
        this.#notice(`Cursor reports a push to ${name}, which is not this agent's. Nobody has checked those commits.`);
    }
    if (request.plan !== null) return null;
    const { commit, from } = await branches.collect(request, { reported, isStale });
    if (from !== request.branch) this.#notice(`its agent pushed to ${from}, so the work was taken from there`);
    return commit;
  }

  #save(session: Session): void {
    const [agentId, runId] = [this.#agentId, session.runId];
    this.#context.onStarted({ agentId, runId, url: agentUrl(agentId), session: JSON.stringify(session) });
  }

  #notice(message: string): void {
    this.#context.onNotice(`${this.#request.task}: ${message}`);
  }
}

function failureIn({ run, ending }: RunView, followsBlank: boolean): Failure {
  if (ending === "expired") return { class: "timeout", detail: "Cursor let the run expire" };
  if (ending === "cancelled")
    return { class: "crash", detail: "the run was cancelled from elsewhere", cure: "Someone stopped it on purpose." };
  if (run.error?.message) return failureOf(run.error);
  // Most often the machine was lost, so the same agent is asked once more before the task is blamed.
  return { class: followsBlank ? "crash" : "network", detail: "Cursor ended the run with an error, and gave no cause" };
}
