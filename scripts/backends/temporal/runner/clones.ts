// One repository's clones on a runner, lent to the agents of any run. The local backend does the work in them.
import type { Clone } from "../../../git/clone.ts";
import type { AgentRef, Backend, TurnContext, TurnRequest, TurnResult } from "../../contract.ts";
import type { Driver } from "../../local/driver.ts";

export interface RunnerClonesOptions {
  driver: Driver;
  localBackend(driver: Driver): Backend;
  /** How many agents may keep their clone between turns. No engine says when one has had its last. */
  maxIdle: number;
  say(line: string): void;
}

/** Runs beside the agent, in its clone, and ends on the signal. */
export type Watcher = (clone: Clone, signal: AbortSignal) => Promise<void>;

export class RunnerClones {
  readonly #options: RunnerClonesOptions;
  readonly #backend: Backend;
  /** The longest idle first. */
  readonly #idle = new Map<string, { ref: AgentRef; turn: number }>();
  readonly #watchers = new Map<number, Watcher>();
  #agents = 0;

  constructor(options: RunnerClonesOptions) {
    const { driver } = options;
    this.#options = options;
    this.#backend = options.localBackend({
      ...driver,
      run: async (turn) => {
        const over = new AbortController();
        const watching = this.#watchers.get(turn.request.agent.number)?.(turn.clone, over.signal);
        try {
          return await driver.run(turn);
        } finally {
          over.abort();
          await watching;
        }
      },
    });
  }

  async work(runId: string, request: TurnRequest, context: TurnContext, watcher: Watcher | null): Promise<TurnResult> {
    const key = `${runId}/${request.task}/${request.agent.number}`;
    const last = this.#idle.get(key);
    this.#idle.delete(key);
    // If a turn ran elsewhere in between, the conversation that is kept here has missed it.
    const carriesOn = last?.turn === request.number - 1;
    if (last && !carriesOn) await this.#release(last.ref);
    // The local backend tells agents apart by task and number, which two runs may share, so they are numbered afresh.
    const agent = { ...request.agent, number: carriesOn ? last.ref.agent.number : ++this.#agents };
    const ref = { task: request.task, agent };
    if (watcher) this.#watchers.set(agent.number, watcher);
    try {
      const result = await this.#backend.startTurn({ ...request, agent }, context);
      const rival = this.#idle.get(key);
      // A turn that its engine ended may be followed by one that redirects the agent.
      const isKept = (!context.signal.aborted || context.signal.reason === "cancel") && !rival;
      if (isKept) this.#idle.set(key, { ref, turn: request.number });
      else await this.#release(ref);
      return result;
    } catch (error) {
      await this.#release(ref);
      throw error;
    } finally {
      this.#watchers.delete(agent.number);
      await this.trim(this.#options.maxIdle);
    }
  }

  async trim(maxIdle: number): Promise<void> {
    for (const [key, { ref }] of this.#idle) {
      if (this.#idle.size <= maxIdle) return;
      this.#idle.delete(key);
      await this.#release(ref);
    }
  }

  async #release(ref: AgentRef): Promise<void> {
    const { notice } = await this.#backend.releaseAgent(ref);
    if (notice) this.#options.say(`${ref.task}: ${notice}`);
  }
}
