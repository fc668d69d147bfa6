// Turns as Temporal activities, which runners take; see protocol.ts.
import { deleteRefs, listRefs } from "../../git/branches.ts";
import { deleteRemoteBranches } from "../../git/carrier.ts";
import { fetchedRefOf, pusherFor } from "../../git/pusher.ts";
import { complaintIn } from "../../git/remote.ts";
import type { State } from "../../model/schemas/state.ts";
import { errorMessage } from "../../util/errors.ts";
import { listSome } from "../../util/text.ts";
import type { AgentRef, Backend, TurnContext, TurnRequest, TurnResult } from "../contract.ts";
import { checkRemote } from "../remote-preflight.ts";
import { FleetTurn, type Fleet } from "./fleet-turn.ts";
import { agentPrefix } from "./protocol.ts";
import { runnerCommand, Waiting } from "./waiting.ts";

export interface TemporalBackendOptions extends Omit<Fleet, "waiting"> {
  base: State["base"];
  isNew: boolean;
  waitingFile: string;
}

export class TemporalBackend implements Backend {
  readonly isRemote = true;
  readonly #fleet: Fleet & TemporalBackendOptions;
  readonly #runnerCommand: string;

  constructor(options: TemporalBackendOptions) {
    const { server, queue, waitingFile: file, mask } = options;
    this.#runnerCommand = runnerCommand(server.address, queue.repoUrl);
    const waiting = new Waiting({ file, mask, queue: queue.name, runnerCommand: this.#runnerCommand });
    this.#fleet = { ...options, waiting };
  }

  async preflight(): Promise<string[]> {
    const { server, queue, repository, run, base, isNew } = this.#fleet;
    const [runners, notices] = await Promise.all([
      server.check(queue.name),
      checkRemote(repository, { rootSlug: run.rootSlug, base, isNew, repoUrl: queue.repoUrl }),
    ]);
    return [
      `fleet: Temporal at ${server.address}, task queue ${queue.name}. Each runner chooses its own agent.`,
      runners.length > 0
        ? `runners seen lately: ${listSome(runners, 10)}`
        : `No runner is polling, and turns will wait for one. Start one with ${this.#runnerCommand}.`,
      "Checks and measurements run the agents' code on this machine.",
      ...notices,
    ];
  }

  async listModels(): Promise<null> {
    return null;
  }

  startTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult> {
    return new FleetTurn(this.#fleet, request, context).tailJournal();
  }

  attachTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult> {
    return this.startTurn(request, context);
  }

  /** The agent's work is in the record by now, so the branches that carried it can go. */
  async releaseAgent(ref: AgentRef): Promise<{ notice?: string }> {
    const { repository, run } = this.#fleet;
    const prefix = agentPrefix(run.rootSlug, ref);
    try {
      await deleteRemoteBranches(repository, [...(await pusherFor(repository).list(prefix)).keys()]);
      await deleteRefs(repository.git, await listRefs(repository.git, fetchedRefOf(prefix)));
      return {};
    } catch (error) {
      return { notice: `the branches under ${prefix} could not be deleted: ${complaintIn(errorMessage(error))}` };
    }
  }

  close(): Promise<void> {
    return this.#fleet.server.close();
  }
}
