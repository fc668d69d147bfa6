// The account allows only so many agents at once, and idle ones may count until they are archived.
import type { Service } from "./service.ts";

export class AgentQuota {
  /** Counts the agents archived so far, so that a refused turn can tell whether another try is worth it. */
  freed = 0;
  readonly #service: Service;
  readonly #inTurn = new Set<string>();
  /** Agents that are archived, or on their way there. */
  readonly #archived = new Map<string, Promise<void>>();

  constructor(service: Service) {
    this.#service = service;
  }

  get turnsInProgress(): number {
    return this.#inTurn.size;
  }

  /** Runs a turn, during which its agent is not archived. */
  async hold<T>(agentId: string, turn: () => Promise<T>): Promise<T> {
    this.#inTurn.add(agentId);
    try {
      await this.#archived.get(agentId)?.catch(() => {});
      this.#archived.delete(agentId);
      return await turn();
    } finally {
      this.#inTurn.delete(agentId);
    }
  }

  archive(agentId: string): Promise<void> {
    const archiving = this.#archived.get(agentId) ?? this.#archiveNow(agentId);
    this.#archived.set(agentId, archiving);
    return archiving;
  }

  /** One that cannot be archived still counts, and the turn that wanted it queues. */
  async makeRoom(idleAgentIds: string[]): Promise<void> {
    await Promise.allSettled(idleAgentIds.filter((id) => !this.#inTurn.has(id)).map((id) => this.archive(id)));
  }

  async #archiveNow(agentId: string): Promise<void> {
    try {
      await this.#service.archive(agentId);
      this.freed++;
    } catch (error) {
      this.#archived.delete(agentId);
      throw error;
    }
  }
}
