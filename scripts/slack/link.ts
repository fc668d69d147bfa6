// The run and Slack, as every part of this folder sees them.
import type { LiveRun } from "../engine/subscriber.ts";
import type { Reply, Request } from "../model/requests.ts";
import type { Tree } from "../model/tree.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Env, Mask } from "../util/secrets.ts";
import { SlackApi } from "./api.ts";
import { memo, recall, type Memos, type OutgoingMessage } from "./memos.ts";
import type { MessageContext } from "./messages.ts";
import { writerFor, type Writer } from "./text.ts";

export type Requester = Pick<LiveRun, "tree" | "request">;

export interface SlackOptions {
  keys: Env;
  mask: Mask;
  workspace: Workspace;
  channel: string;
  /** Undefined means the dispatcher. */
  operators: readonly string[] | undefined;
  /** Finds the dispatcher. */
  email: string | undefined;
  /** The shell line that brings the result into a checkout; null if nothing changed. */
  pullCommand(tree: Tree): string | null;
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

  request(request: Request): Reply {
    // An answer from Slack can arrive after the run's record has been closed.
    this.api.closed.throwIfAborted();
    return this.#run.request(request);
  }

  recall<K extends keyof Memos>(key: K): Memos[K] | undefined {
    return recall(this.tree.state, key);
  }

  save<K extends keyof Memos>(key: K, value: Memos[K] | null): void {
    if (JSON.stringify(this.recall(key) ?? null) !== JSON.stringify(value)) this.request(memo(key, value));
  }

  /** Queues a line for the thread. The same `id` is posted once. */
  tell(id: string, text: string, more: Pick<OutgoingMessage, "mentionsDispatcher"> = {}): void {
    this.save(`letter.${id}`, { text, required: true, ...more });
  }

  warn(message: string): void {
    this.request({ type: "attention", message: `Slack: ${message}` });
  }
}
