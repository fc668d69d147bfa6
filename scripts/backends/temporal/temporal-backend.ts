// Turns as Temporal activities, which runners take; see protocol.ts.
import { deleteRefs, listRefs } from "../../git/branches.ts";
import { deleteRemoteBranches } from "../../git/carrier.ts";
import { fetchedRefOf, pusherFor } from "../../git/pusher.ts";
import { complaintIn } from "../../git/remote.ts";
import { errorMessage } from "../../util/errors.ts";
import { listSome, shellWord } from "../../util/text.ts";
import type { AgentRef, Backend, BackendParts, TurnContext, TurnRequest, TurnResult } from "../contract.ts";
import { checkRemote } from "../remote-preflight.ts";
import { queueOf, temporalAddressOf } from "./address.ts";
import { FleetTurn, type Fleet } from "./fleet-turn.ts";
import { agentPrefix } from "./protocol.ts";
import { Server } from "./server.ts";
import { Waiting } from "./waiting.ts";

export class TemporalBackend implements Backend {
  readonly #fleet: Fleet;

  constructor(parts: BackendParts) {
    const { repository, settings, keys } = parts;
    const queue = queueOf(repository, settings.temporal);
    const server = new Server(temporalAddressOf(settings.temporal.address, keys), keys);
    const runnerCommand = `\`orchestrate runner --temporal ${server.address} --repo ${shellWord(queue.repoUrl)}\``;
    const waiting = new Waiting({ queue: queue.name, runnerCommand });
    this.#fleet = { ...parts, server, queue, waiting, runnerCommand };
  }

  async preflight(): Promise<string[]> {
    const { server, queue, runnerCommand } = this.#fleet;
    const [runners, notices] = await Promise.all([server.check(queue.name), checkRemote(this.#fleet, queue.repoUrl)]);
    return [
      `fleet: Temporal at ${server.address}, task queue ${queue.name}. Each runner chooses its own agent.`,
      runners.length > 0
        ? `runners seen lately: ${listSome(runners, 10)}`
        : `No runner is polling, and turns will wait for one. Start one with ${runnerCommand}.`,
      "Checks and measurements run the agents' code on this machine.",
      ...notices,
    ];
  }

  async listModels(): Promise<null> {
    return null;
  }

  startTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult> {
    return new FleetTurn(this.#fleet, request, context).follow();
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
