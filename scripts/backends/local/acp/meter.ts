// A turn's usage. Agents give cost as the running total of a session, so each turn needs the total of the last.
import { dirname } from "node:path";
import type { PromptResponse, SessionUpdate, UsageUpdate } from "@agentclientprotocol/sdk";
import type { Usage } from "../../../model/schemas/state.ts";
import { addUsage, NO_USAGE, spendOf } from "../../../model/usage.ts";
import { OwnFolder } from "../../../process/own-folder.ts";
import { readJson } from "../../../store/files.ts";
import { priced } from "../../prices.ts";
import type { DriverTurn } from "../driver.ts";
import { modelOf, type Session } from "./session.ts";

interface Reading {
  session: string;
  totalUsd: number;
}

/** Not yet in the stable protocol, but agents send it with their answer. */
interface Tokens {
  inputTokens: number;
  outputTokens: number;
  cachedReadTokens?: number | null;
  cachedWriteTokens?: number | null;
}

export class Meter {
  readonly #turn: DriverTurn;
  /** Beside the clone, since a session is only ever reopened in the clone where it began. */
  readonly #file: string;
  #reading: Reading = { session: "", totalUsd: 0 };
  #usage = NO_USAGE;
  #model: string | undefined;
  /** What the turn's model calls have read, going by the size of the context. A call follows each round of tools. */
  readonly #read = { context: 0, fresh: 0, cached: 0, isNewCall: true };

  constructor(turn: DriverTurn) {
    this.#turn = turn;
    this.#file = `${turn.cwd}.cost.json`;
  }

  start(session: Session): void {
    this.#model = modelOf(session, this.#turn);
    const last = session.isReopened ? readJson<Reading>(this.#file) : null;
    this.#reading = last?.session === session.id ? last : { session: session.id, totalUsd: 0 };
  }

  hear(update: SessionUpdate): void {
    if (update.sessionUpdate === "tool_call") this.#read.isNewCall = true;
    if (update.sessionUpdate !== "usage_update") return;
    this.#countContext(update);
    this.#countCost(update);
  }

  #countContext({ used }: UsageUpdate): void {
    const read = this.#read;
    read.fresh += Math.max(used - read.context, 0);
    if (read.isNewCall) read.cached += Math.min(used, read.context);
    read.context = used;
    read.isNewCall = false;
  }

  #countCost({ cost }: UsageUpdate): void {
    if (cost?.currency !== "USD" || cost.amount < 0) return;
    const { totalUsd } = this.#reading;
    // A total that falls has started again from nothing, as Claude's does after it is killed.
    const costUsd = cost.amount < totalUsd ? cost.amount : cost.amount - totalUsd;
    const { estimatedUsd: _replaced, ...reported } = this.#usage;
    this.#report(addUsage(reported, { ...NO_USAGE, costUsd }));
    this.#reading.totalUsd = cost.amount;
  }

  countTokens({ usage }: PromptResponse & { usage?: Tokens | null }): void {
    if (!usage) return;
    const [cacheReadTokens, cacheWriteTokens] = [usage.cachedReadTokens ?? 0, usage.cachedWriteTokens ?? 0];
    const inputTokens = usage.inputTokens + cacheReadTokens + cacheWriteTokens;
    const tokens = { inputTokens, outputTokens: usage.outputTokens, cacheReadTokens, cacheWriteTokens };
    this.#report(priced({ costUsd: this.#usage.costUsd, ...tokens }, this.#model));
  }

  /** The total is saved no sooner, so that if the engine dies in a turn, the next one is charged for both. */
  finish(): Usage {
    if (this.#usage.costUsd !== null)
      new OwnFolder(dirname(this.#file)).write(this.#file, JSON.stringify(this.#reading), { flush: true });
    return this.#usage;
  }

  /** For a turn that failed or was killed. Agents tell their cost at the end, so it may have only the context to go by. */
  finishEarly(): Usage {
    const usage = this.finish();
    if (spendOf(usage) !== null) return usage;
    const { fresh, cached } = this.#read;
    const { estimatedUsd } = priced({ ...NO_USAGE, inputTokens: fresh + cached, cacheReadTokens: cached }, this.#model);
    return estimatedUsd ? { ...usage, estimatedUsd } : usage;
  }

  #report(usage: Usage): void {
    this.#usage = usage;
    this.#turn.onUsage(this.#usage);
  }
}
