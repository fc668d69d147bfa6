// The run and Slack, as every part of this folder sees them.
import type { LiveRun } from "../engine/subscriber.ts";
import type { Reply, Request } from "../model/requests.ts";
import type { Tree } from "../model/tree.ts";
import { hasFollower } from "../store/lock.ts";
import type { Workspace } from "../store/workspace.ts";
import { must } from "../util/errors.ts";
import type { Env, Mask } from "../util/secrets.ts";
import { SlackApi } from "./api.ts";
import { memo, recall, type Memos, type Words } from "./memos.ts";
import type { MessageContext } from "./messages.ts";
import { writerFor, type Writer } from "./text.ts";

export type Requester = Pick<LiveRun, "tree" | "request">;

export interface SlackOptions {
  keys: Env;
  mask: Mask;
  workspace: Workspace;
  channel: string;
  /** Besides the dispatcher. */
  operators: readonly string[];
  /** Finds the dispatcher of a run whose record does not say who started it. */
  email: string | null;
  /** Where the result is pushed, if it is. */
  remote: string | null;
}

export class Link implements MessageContext {
  readonly options: SlackOptions;
  readonly tree: Tree;
  readonly api: SlackApi;
  readonly write: Writer;
  /** Null until Slack has accepted the token. `url` is the workspace's address. */
  bot: { userId: string; botId: string | undefined; url: string } | null = null;
  /** From the first Socket Mode connection until the session begins to stop. */
  hasButtons = false;
  /** An engine runs in this process, and has not stopped. */
  isLive = false;
  /** The poll or the socket brings the thread's replies. */
  hearsReplies = false;
  readonly #run: Requester;

  constructor(options: SlackOptions, run: Requester) {
    this.options = options;
    this.tree = run.tree;
    this.api = new SlackApi(options.keys);
    this.write = writerFor(options.mask);
    this.#run = run;
  }

  /** The kickoff message, once there is one and the token works. */
  get kickoff(): { channel: string; ts: string } | null {
    const thread = this.recall("thread");
    return this.bot && thread?.ts ? { channel: thread.channel, ts: thread.ts } : null;
  }

  get operators(): readonly string[] {
    const dispatcher = this.recall("dispatcher")?.id;
    return [...new Set([...(dispatcher ? [dispatcher] : []), ...this.options.operators])];
  }

  get canAnswer(): boolean {
    return this.isLive && this.hearsReplies && this.operators.length > 0;
  }

  get hasFollower(): boolean {
    return !!this.tree.state.follow && hasFollower(this.options.workspace);
  }

  get remote(): string | null {
    return this.options.remote;
  }

  async signIn(): Promise<void> {
    const { user_id, bot_id, url } = await this.api.call("auth.test", (client) => client.auth.test());
    this.bot = { userId: must(user_id, "user id"), botId: bot_id, url: url ?? "https://slack.com/" };
  }

  request(request: Request, id?: string): Reply {
    // An answer from Slack can arrive after the run's record has been closed.
    this.api.closed.throwIfAborted();
    return this.#run.request(request, id);
  }

  recall<K extends keyof Memos>(key: K): Memos[K] | undefined {
    return recall(this.tree.state, key);
  }

  save<K extends keyof Memos>(key: K, value: Memos[K] | null): void {
    if (JSON.stringify(this.recall(key) ?? null) !== JSON.stringify(value)) this.request(memo(key, value));
  }

  /** Queues a message for the thread. The same `id` is posted once. */
  tell(id: string, words: Words): void {
    this.save(`letter.${id}`, { ...words, required: true });
  }

  warn(message: string): void {
    this.request({ type: "attention", message: `Slack: ${message}` });
  }
}
