// Reads the run's thread, and posts to it once. Slack has no idempotency key, so each post carries a key of ours, that
// key is saved before the post, and after a crash or a lost answer the thread is searched for it.
import { must } from "../util/errors.ts";
import { faultOf, lastingFaultOf } from "./faults.ts";
import type { Link } from "./link.ts";
import type { Message } from "./text.ts";

/** The fields of a Slack message that matter here. */
export interface Posted {
  ts?: string;
  thread_ts?: string;
  user?: string;
  bot_id?: string;
  subtype?: string;
  text?: string;
  metadata?: { event_type?: string; event_payload?: unknown };
  files?: { name?: string }[];
}

const MARK = "orchestrate_post";
const KICKOFF = "kickoff";
/** How far this machine's clock may be ahead of Slack's. */
const CLOCK_SLACK_SEC = 900;
/** A message can become readable after a later one. */
const OVERLAP_SEC = 30;

export class Thread {
  readonly #link: Link;
  /** The ts of our own posts, by key, and of uploads, by file name. */
  readonly #found = new Map<string, string>();
  #newestSec = 0;
  /** False until it has been read, since a record that came from another machine may lack that one's last posts. */
  #knowsOwnPosts: boolean;

  constructor(link: Link) {
    this.#link = link;
    this.#knowsOwnPosts = !link.recall("thread")?.ts;
  }

  /** A post under a name of its own has the bot's id and no user. */
  isOwn({ user, bot_id }: Posted): boolean {
    const { userId, botId } = must(this.#link.bot, "bot");
    return user === userId || (botId !== undefined && bot_id === botId);
  }

  /** Posts the kickoff message, unless the plan names one. */
  async open(message: () => Message): Promise<void> {
    const link = this.#link;
    const adopted = link.tree.root.scope?.plan.slackKickoffRef;
    let { channel } = adopted ?? link.options;
    const record = (ts: string) => {
      const url = `${link.bot?.url}archives/${channel}/p${ts.replace(".", "")}`;
      link.save("thread", { channel, ts, url, ...(adopted && { adoptedAt: Date.now() }) });
    };
    if (adopted) return record(adopted.ts);
    const send = async () => {
      const posted = await this.#send(KICKOFF, message, { channel });
      // Given a channel's name, Slack answers with its id, which every other method needs.
      channel = posted.channel ?? channel;
      return must(posted.ts, "ts of the kickoff message");
    };
    await this.#once(KICKOFF, send, record);
  }

  /** `record` saves the fact that it is posted; until it has, a restart looks for the post. */
  async post(key: string, message: () => Message, record: (ts: string) => void): Promise<void> {
    const { channel, ts: thread_ts } = must(this.#link.kickoff, "thread");
    const send = async () => must((await this.#send(key, message, { channel, thread_ts })).ts, "ts of a reply");
    await this.#once(key, send, record);
  }

  /** An upload takes no metadata, so its file name is its key. */
  async upload(file: { filename: string; title: string; file: Buffer; initial_comment: string }, record: () => void) {
    const { channel: channel_id, ts: thread_ts } = must(this.#link.kickoff, "thread");
    const send = async () => {
      await this.#link.api.call("files.uploadV2", (client) => client.filesUploadV2({ ...file, channel_id, thread_ts }));
      return thread_ts;
    };
    await this.#once(file.filename, send, record);
  }

  /** The replies since the last call, and some before. */
  async news(): Promise<Posted[]> {
    const replies = await this.replies(this.#newestSec - OVERLAP_SEC);
    for (const { ts } of replies) this.#newestSec = Math.max(this.#newestSec, Number(ts));
    return replies;
  }

  async replies(sinceSec = 0): Promise<Posted[]> {
    const { channel, ts } = must(this.#link.kickoff, "thread");
    const messages = await this.#read("conversations.replies", { channel, ts }, sinceSec);
    return messages.filter((message) => message.ts !== ts);
  }

  async #once(key: string, send: () => Promise<string>, record: (ts: string) => void): Promise<void> {
    const link = this.#link;
    const triedAt = link.recall(`sending.${key}`);
    const mayBePosted = triedAt !== undefined || !this.#knowsOwnPosts;
    if (mayBePosted && !this.#found.has(key)) await this.#search(key, triedAt ?? 0);
    let ts = this.#found.get(key);
    if (ts === undefined) {
      link.save(`sending.${key}`, triedAt ?? Date.now());
      ts = await send().catch((error: unknown) => {
        if (triedAt === undefined && faultOf(error).kind !== "unclear") link.save(`sending.${key}`, null);
        throw error;
      });
      this.#found.set(key, ts);
    }
    record(ts);
    link.save(`sending.${key}`, null);
  }

  async #search(key: string, triedAt: number): Promise<void> {
    const { channel } = this.#link.options;
    const sinceSec = triedAt / 1000 - CLOCK_SLACK_SEC;
    const reading = key === KICKOFF ? this.#read("conversations.history", { channel }, sinceSec) : this.replies();
    // An app that may not read the channel cannot look, and a post made twice is better than none.
    await reading.catch(lastingFaultOf);
    this.#knowsOwnPosts = true;
  }

  #send(key: string, message: () => Message, place: { channel: string; thread_ts?: string }) {
    const metadata = { event_type: MARK, event_payload: { run: this.#link.tree.state.id, key } };
    return this.#link.api.post(place, metadata, message);
  }

  async #read(method: string, place: { channel: string; ts?: string }, sinceSec: number): Promise<Posted[]> {
    const messages: Posted[] = [];
    const oldest = sinceSec > 0 ? sinceSec.toFixed(6) : undefined;
    let cursor: string | undefined;
    do {
      const query = { ...place, limit: 200, include_all_metadata: true, oldest, cursor };
      const page = await this.#link.api.call(method, (client) => client.apiCall(method, query));
      messages.push(...((page as { messages?: Posted[] }).messages ?? []));
      cursor = page.response_metadata?.next_cursor;
    } while (cursor);
    for (const message of messages.filter((one) => this.isOwn(one))) this.#note(message);
    return messages;
  }

  #note({ ts, metadata, files = [] }: Posted): void {
    const { run, key } = (metadata?.event_payload ?? {}) as { run?: string; key?: string };
    const isMarked = metadata?.event_type === MARK && run === this.#link.tree.state.id;
    for (const name of [isMarked && key, ...files.map((file) => file.name)]) if (name && ts) this.#found.set(name, ts);
  }
}
