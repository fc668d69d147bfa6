// One turn as its engine sees it. Starting and taking over are the same: look, and submit what the server lacks.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { advance } from "../../git/history.ts";
import { WITHHELD_CURE } from "../../git/pusher.ts";
import type { Failure } from "../../model/failure.ts";
import type { Receipt, Ticket } from "../../model/schemas/turn.ts";
import { OwnFolder } from "../../process/own-folder.ts";
import { readJson } from "../../store/files.ts";
import { errorMessage } from "../../util/errors.ts";
import { stringifyMasked } from "../../util/secrets.ts";
import type { BackendParts, TurnContext, TurnRequest, TurnResult } from "../contract.ts";
import type { Queue } from "./address.ts";
import { unpackArtifacts } from "./artifacts.ts";
import { Mailbox, newKey, type Try } from "./mailbox.ts";
import { isMessage, PROTOCOL, requireMessage, turnPrefix, type Order } from "./protocol.ts";
import { Relay } from "./relay.ts";
import { isRefusal, reasonOf, type Server } from "./server.ts";
import type { Standing, Waiting } from "./waiting.ts";

const LOOK_EVERY_MS = 1000;
/** A turn that is being ended is given up when the server or the remote has failed for this long. */
const GIVE_UP_AFTER_MS = 60_000;

export interface Fleet extends BackendParts {
  server: Server;
  queue: Queue;
  waiting: Waiting;
  /** What a person types to start a runner for this queue. */
  runnerCommand: string;
}

/** The server or the remote is failing. The turn may well be running, so it is waited for and not replaced. */
class Outage extends Error {}

export class FleetTurn {
  readonly #fleet: Fleet;
  readonly #request: TurnRequest;
  readonly #context: TurnContext;
  readonly #id: string;
  readonly #mailbox: Mailbox;
  readonly #relay: Relay;
  readonly #over = new AbortController();
  #nap = new AbortController();
  #isAwaited = false;
  #isCancelSent = false;

  constructor(fleet: Fleet, request: TurnRequest, context: TurnContext) {
    this.#fleet = fleet;
    this.#request = request;
    this.#context = context;
    this.#id = `${fleet.run.rootSlug}/${request.task}/${request.number}/${fleet.run.id}`;
    this.#mailbox = new Mailbox(fleet.repository, turnPrefix(fleet.run.rootSlug, request));
    this.#relay = new Relay({ id: this.#id, request, context });
  }

  async follow(): Promise<TurnResult> {
    const { signal } = this.#context;
    signal.addEventListener("abort", () => this.#nap.abort(), { signal: this.#over.signal });
    let wellAt = Date.now();
    try {
      while (signal.reason !== "detach") {
        this.#nap = new AbortController();
        try {
          const result = await this.#step();
          if (result) return result;
          wellAt = Date.now();
        } catch (error) {
          if (!(error instanceof Outage)) throw error;
          this.#stand({ trouble: `${error.message}. Turns go on, and are taken up when it is back.` });
          if (signal.aborted && Date.now() - wellAt > GIVE_UP_AFTER_MS) return this.#giveUp(error);
        }
        await sleep(LOOK_EVERY_MS, null, { signal: this.#nap.signal }).catch(() => {});
      }
      return { kind: "detached" };
    } finally {
      this.#over.abort();
      this.#stand(null);
    }
  }

  /** Null while the turn goes on. */
  async #step(): Promise<TurnResult | null> {
    const { server } = this.#fleet;
    const isCancelled = () => this.#context.signal.reason === "cancel";
    const seen = await server.look(this.#id).catch((error: unknown) => this.#serverFailed(error));
    if (!seen) return isCancelled() ? this.#withoutAnswer(null) : this.#submit();

    this.#stand(seen.state === "queued" ? "queued" : "moving");
    if (seen.lost) this.#relay.hearOfLoss(seen.lost);
    if (seen.state === "answered") return this.#collect(requireMessage("Receipt", seen.receipt));
    if (seen.state === "failed") {
      const detail = `no runner could finish the turn: ${seen.why}`;
      const cure = "Look at what the runners print, then run it again.";
      return this.#withoutAnswer(isCancelled() ? null : { class: "crash", detail, cure });
    }
    if (isMessage("Heartbeat", seen.heartbeat)) this.#relay.hear(seen.heartbeat);
    if (!this.#isAwaited) void server.ending(this.#id, this.#over.signal).then(() => this.#nap.abort());
    this.#isAwaited = true;
    if (isCancelled() && !this.#isCancelSent) {
      await server.cancel(this.#id).catch((error: unknown) => this.#serverFailed(error));
      this.#isCancelSent = true;
    }
    return null;
  }

  #stand(standing: Standing | null): void {
    this.#context.onWaiting?.(this.#fleet.waiting.set(this.#id, standing, Date.now()));
  }

  async #submit(): Promise<TurnResult | null> {
    const { server, queue } = this.#fleet;
    const ticket = await this.#ticket();
    const pushed = await this.#mailbox.pushOrder(ticket.order);
    if (!pushed.ok) {
      const detail = `the turn could not be pushed to ${queue.repoUrl}: ${pushed.reason}`;
      if (pushed.kind === "withheld") return this.#failed({ class: "auth", detail, cure: WITHHELD_CURE });
      const cure = "A fleet needs the right to push to branches under orch/.";
      return this.#failed(pushed.kind === "refused" ? { class: "auth", detail, cure } : { class: "network", detail });
    }
    try {
      await server.submit(this.#id, queue.name, ticket);
    } catch (error) {
      if (!isRefusal(error)) this.#serverFailed(error);
      const cure = "Check that TEMPORAL_API_KEY or the client certificate may start activities in the namespace.";
      return this.#failed({ class: "auth", detail: `Temporal refused the turn: ${reasonOf(error)}`, cure });
    }
    this.#nap.abort();
    return null;
  }

  /** Kept, so that when a server has forgotten a finished turn, the next runner can open its answer and hand it in. */
  async #ticket(): Promise<Ticket> {
    const { logFolder, ...request } = this.#request;
    const file = join(logFolder, "ticket.json");
    const kept = readJson(file);
    if (kept) return requireMessage("Ticket", kept);
    const key = newKey();
    const commits = [request.start, request.setup.acceptedCommit, ...Object.values(request.branches)];
    const { run, settings } = this.#fleet;
    const told: Order = { runId: run.id, request, allowSecrets: settings.allowSecrets };
    const order = await this.#mailbox.seal(told, key, commits);
    const ticket: Ticket = { protocol: PROTOCOL, prefix: this.#mailbox.prefix, order, key };
    new OwnFolder(logFolder).write(file, JSON.stringify(ticket), { flush: true, mode: 0o600 });
    return ticket;
  }

  async #collect(receipt: Receipt): Promise<TurnResult> {
    if ("failure" in receipt) return this.#withoutAnswer(receipt.failure);
    await this.#fetch();
    const { result, heartbeat, artifacts } = requireMessage(
      "Answer",
      await this.#mailbox.open(receipt.answer, receipt.key),
    );
    this.#relay.hearLast(heartbeat, (line) => stringifyMasked(line, this.#fleet.mask));
    unpackArtifacts(this.#request.logFolder, artifacts);
    return { ...result, commit: await this.#kept(result.commit) };
  }

  /** The turn has ended with only what its last try had pushed. */
  async #withoutAnswer(failure: Failure | null): Promise<TurnResult> {
    const saved = { commit: await this.#kept((await this.#fetch()).work), usage: this.#relay.usage };
    return failure ? { kind: "failed", failure, ...saved } : { kind: "interrupted", ...saved };
  }

  async #kept(commit: string | null): Promise<string | null> {
    const { plan, start } = this.#request;
    return commit && plan === null ? advance(this.#fleet.repository.git, start, commit) : null;
  }

  #fetch(): Promise<Try> {
    return this.#mailbox.fetch().catch((error: unknown) => {
      throw new Outage(errorMessage(error));
    });
  }

  #failed(failure: Failure): TurnResult {
    return { kind: "failed", failure, commit: null, usage: this.#relay.usage };
  }

  #giveUp({ message }: Outage): TurnResult {
    const after = `Its activity, ${this.#id}, may still be running, but nothing that it does will land.`;
    this.#context.onNotice(`${this.#request.task}: its turn could not be seen to end: ${message}. ${after}`);
    return { kind: "interrupted", commit: null, usage: this.#relay.usage };
  }

  #serverFailed(error: unknown): never {
    throw new Outage(`Temporal at ${this.#fleet.server.address} is failing: ${reasonOf(error)}`);
  }
}
