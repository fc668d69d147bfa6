// A turn's usage. Agents give cost as the running total of a session, so each turn needs the total of the last.
import { dirname } from "node:path";
import type { PromptResponse, SessionUpdate, UsageUpdate } from "@agentclientprotocol/sdk";
import type { Usage } from "../../../model/schemas/state.ts";
import { addUsage, NO_USAGE, spendOf } from "../../../model/usage.ts";
import { OwnFolder } from "../../../process/own-folder.ts";
import { readJson } from "../../../store/files.ts";
import { priced } from "../../prices.ts";
import type { DriverTurn } from "../driver.ts";
import type { Profile } from "../profiles.ts";
import { estimateOf, saveReckoning, type Reckoning } from "../usage-file.ts";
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
  readonly #profile: Profile;
  /** Beside the clone, since a session is only ever reopened in the clone where it began. */
  readonly #file: string;
  #reading: Reading = { session: "", totalUsd: 0 };
  #usage = NO_USAGE;
  readonly #reckoning: Reckoning = { model: undefined, fresh: 0, cached: 0 };
  #context = 0;
  /** A model call follows each round of tools, and some agents give the context's size twice for one. */
  #isNewCall = true;

  constructor(turn: DriverTurn, profile: Profile) {
    this.#profile = profile;
    this.#turn = turn;
    this.#file = `${turn.cwd}.cost.json`;
  }

  start(session: Session): void {
    this.#reckoning.model = modelOf(session, this.#turn);
    const last = session.isReopened ? readJson<Reading>(this.#file) : null;
    this.#reading = last?.session === session.id ? last : { session: session.id, totalUsd: 0 };
  }

  hear(update: SessionUpdate): void {
    if (update.sessionUpdate === "tool_call") this.#isNewCall = true;
    if (update.sessionUpdate !== "usage_update") return;
    this.#countContext(update);
    this.#countCost(update);
  }

  #countContext({ used }: UsageUpdate): void {
    this.#reckoning.fresh += Math.max(used - this.#context, 0);
    if (this.#isNewCall) this.#reckoning.cached += Math.min(used, this.#context);
    this.#context = used;
    this.#isNewCall = false;
    if (!this.#profile.keepsTotalCost) saveReckoning(this.#turn.request, this.#reckoning);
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
    if (!usage || this.#profile.undercountsTokens) return;
    const [cacheReadTokens, cacheWriteTokens] = [usage.cachedReadTokens ?? 0, usage.cachedWriteTokens ?? 0];
    const inputTokens = usage.inputTokens + cacheReadTokens + cacheWriteTokens;
    const tokens = { inputTokens, outputTokens: usage.outputTokens, cacheReadTokens, cacheWriteTokens };
    this.#report(priced({ costUsd: this.#usage.costUsd, ...tokens }, this.#reckoning.model));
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
    return spendOf(usage) === null ? estimateOf(this.#reckoning) : usage;
  }

  #report(usage: Usage): void {
    this.#usage = usage;
    this.#turn.onUsage(this.#usage);
  }
}
