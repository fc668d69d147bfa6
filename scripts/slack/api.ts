// Slack's Web API at Slack's pace. The client's own retries are off: they would send a post twice when its answer is
// lost, and one 429 would stall every method, the Andon poll too.
import { setTimeout as sleep } from "node:timers/promises";
import { LogLevel, webApi, type Logger, type types } from "@slack/bolt";
import { proxyFor, viaProxy } from "../util/proxy.ts";
import type { Env } from "../util/secrets.ts";
import { faultOf } from "./faults.ts";
import { contentOf, type Message } from "./text.ts";

const CALL_MS = 10_000;
const UPLOAD_MS = 120_000;
/** Past this, it is Slack and not the rate of posts that sets the pace. */
const SLOW_MS = 1000;

/** Slack counts each method apart. A burst plus a minute's calls stays within its tier: 50 for tier 3, 20 for tier 2. */
const TIER_3 = { gapMs: 2000, burst: 20 };
const RATES: Record<string, typeof TIER_3> = {
  "chat.postMessage": { gapMs: 1000, burst: 3 },
  "reactions.remove": { gapMs: 4000, burst: 5 },
};

/** Kept back while the run goes on, so that its last state shows at once. */
const EDITS_KEPT = 12;

/** The latest call to one of the methods that write messages. */
interface Write {
  startedAt: number;
  endedAt?: number;
  /** The call before it. */
  wasSlow: boolean;
}

const ignore = () => {};

/** Faults reach the user through the run's attention log, and stdout belongs to results. */
export const SILENT: Logger = {
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
  setLevel: ignore,
  setName: ignore,
  getLevel: () => LogLevel.ERROR,
};

export class SlackApi {
  readonly clientOptions: webApi.WebClientOptions;
  readonly proxy: ReturnType<typeof proxyFor>;
  readonly #client: webApi.WebClient;
  readonly #closer = new AbortController();
  readonly #requests = new Set<AbortController>();
  readonly #paces = new Map<string, { dueAt: number; heldUntil: number }>();
  readonly #writes = new Map<string, Write>();
  #editsKept = EDITS_KEPT;

  constructor(keys: Env) {
    this.proxy = proxyFor(keys);
    this.clientOptions = {
      ...(keys.SLACK_API_URL && { slackApiUrl: keys.SLACK_API_URL }),
      logger: SILENT,
      rejectRateLimitedCalls: true,
      retryConfig: { retries: 0 },
      fetch: (url, init) => this.#fetch(url, viaProxy(keys, init as RequestInit)),
    };
    this.#client = new webApi.WebClient(keys.SLACK_BOT_TOKEN?.trim(), this.clientOptions);
  }

  get closed(): AbortSignal {
    return this.#closer.signal;
  }

  /** A post or an edit is waiting for its answer, and either it or the one before it has taken long. */
  get isSlow(): boolean {
    return [...this.#writes.values()].some(
      ({ startedAt, endedAt, wasSlow }) => !endedAt && (wasSlow || Date.now() - startedAt > SLOW_MS),
    );
  }

  /** `send` runs when the method's turn has come, so it can use the newest state. */
  async call<T>(method: string, send: (client: webApi.WebClient) => Promise<T>): Promise<T> {
    const { gapMs, burst } = RATES[method] ?? TIER_3;
    const pace = this.#paces.get(method) ?? { dueAt: 0, heldUntil: 0 };
    this.#paces.set(method, pace);
    for (;;) {
      const free = burst - 1 - (method === "chat.update" ? this.#editsKept : 0);
      const waitMs = Math.max(pace.heldUntil, pace.dueAt - free * gapMs) - Date.now();
      if (waitMs <= 0) break;
      await sleep(Math.min(waitMs, 500));
      this.closed.throwIfAborted();
    }
    pace.dueAt = Math.max(pace.dueAt, Date.now()) + gapMs;
    const last = this.#writes.get(method);
    const write: Write = { startedAt: Date.now(), wasSlow: !!last?.endedAt && last.endedAt - last.startedAt > SLOW_MS };
    if (method.startsWith("chat.")) this.#writes.set(method, write);
    try {
      return await send(this.#client);
    } catch (error) {
      pace.heldUntil = Math.max(pace.heldUntil, Date.now() + (faultOf(error).retryAfterSec ?? 0) * 1000);
      throw error;
    } finally {
      write.endedAt = Date.now();
    }
  }

  /** `message` is read when the post's turn has come. */
  post(place: { channel: string; thread_ts?: string }, metadata: types.MessageMetadata, message: () => Message) {
    return this.call("chat.postMessage", (client) => {
      const { username, ...content } = message();
      const options = { ...place, ...(username && { username }), metadata, unfurl_links: false, unfurl_media: false };
      return client.chat.postMessage({ ...options, ...contentOf(content) });
    });
  }

  spendKeptEdits(): void {
    this.#editsKept = 0;
  }

  /** Ends every call, so that none keeps the process alive. */
  close(): void {
    this.#closer.abort();
    for (const request of this.#requests) request.abort();
  }

  #fetch(url: string | URL, init: RequestInit): Promise<Response> {
    this.closed.throwIfAborted();
    const request = new AbortController();
    this.#requests.add(request);
    const giveUp = () => {
      request.abort(new Error("no answer in time"));
      this.#requests.delete(request);
    };
    setTimeout(giveUp, typeof init.body === "string" ? CALL_MS : UPLOAD_MS).unref();
    return fetch(url, { ...init, signal: request.signal });
  }
}
