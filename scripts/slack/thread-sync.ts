// Keeps the thread in step with the run. It compares what is shown with what should be, instead of queueing changes,
// so a slow Slack skips states and an outage leaves no backlog.
import { ROOT } from "../model/names.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { shortHash } from "../store/state-folder.ts";
import { must } from "../util/errors.ts";
import { faultOf } from "./faults.ts";
import type { Link } from "./link.ts";
import { closingMessage, isTrouble, kickoffMessage, taskMessage } from "./messages.ts";
import { contentOf, type Message } from "./text.ts";
import type { Posted, Thread } from "./thread.ts";

/** In a larger run, only trouble gets a message. */
const MAX_TASK_MESSAGES = 30;

const digestOf = (message: Message) => shortHash(JSON.stringify(contentOf(message)));

export class ThreadSync {
  readonly #link: Link;
  readonly #thread: Thread;
  /** By task id; the kickoff message is the root's. */
  readonly #shown = new Map<string, { digest: string; at: number }>();
  /** Messages that a plan named and that proved to be ours, in this thread. */
  readonly #adopted = new Set<string>();

  constructor(link: Link, thread: Thread) {
    this.#link = link;
    this.#thread = thread;
  }

  async postKickoff(): Promise<void> {
    let sent: Message | undefined;
    await this.#thread.open(() => (sent = this.#render(this.#link.tree.root)));
    if (sent) this.#noteShown(this.#link.tree.root, sent);
  }

  async postTask(): Promise<boolean> {
    const link = this.#link;
    const { tasks } = link.tree.state;
    const bare = tasks.filter((row) => !this.#tsOf(row));
    const isWanted = (row: TaskState) =>
      tasks.length <= MAX_TASK_MESSAGES || isTrouble(row) || row.slackTs || link.recall(`sending.task.${row.name}`);
    const row = bare.find(isWanted);
    if (!row) return false;
    const isNamed = (reply: Posted) => reply.ts === row.slackTs && this.#thread.isOwn(reply);
    if (row.slackTs && (await this.#thread.replies()).some(isNamed)) {
      this.#adopted.add(row.slackTs);
      return true;
    }
    let sent: Message | undefined;
    const record = (slackTs: string) => {
      if (sent) this.#noteShown(row, sent);
      link.request({ type: "link", task: row.name, slackTs });
    };
    await this.#thread.post(`task.${row.name}`, () => (sent = this.#render(row)), record);
    return true;
  }

  async postClosing(canAnswer: () => boolean): Promise<boolean> {
    const link = this.#link;
    const { tree, options } = link;
    const { stop, status, result } = tree.state;
    // Whoever interrupted a run knows it, and a checkpoint is followed by the next run.
    if (status === "running" || !stop || stop.reason === "interrupted" || stop.reason === "checkpoint") return false;
    const key = `closing.${shortHash(options.mask(JSON.stringify([stop, result.commit, tree.root.turns])))}`;
    if (link.recall("closed") === key) return false;
    const message = closingMessage(link, {
      stop,
      handoff: options.workspace.readHandoff(ROOT),
      pullCommand: options.pullCommand(tree),
      canAnswer: canAnswer(),
    });
    const record = () => link.save("closed", key);
    await this.#thread.post(key, () => message, record);
    return true;
  }

  /** Edits the message that has been out of date longest, or the kickoff once the run has stopped. */
  async edit(): Promise<boolean> {
    const link = this.#link;
    const { channel } = must(link.kickoff, "thread");
    const stale = link.tree.rows.filter((row) => {
      const shown = this.#shown.get(row.name)?.digest ?? link.recall(`shown.${row.name}`);
      return this.#tsOf(row) && shown !== digestOf(this.#render(row));
    });
    const rank = ({ name }: TaskState) =>
      name === ROOT && link.tree.state.stop ? -1 : (this.#shown.get(name)?.at ?? 0);
    const [row] = stale.sort((a, b) => rank(a) - rank(b));
    if (!row) return false;
    // Until the answer comes, the message may show either text.
    this.#shown.set(row.name, { digest: "", at: Date.now() });
    link.save(`shown.${row.name}`, null);
    await link.api.call("chat.update", async (client) => {
      const message = this.#render(row);
      await client.chat
        .update({ channel, ts: must(this.#tsOf(row), "ts"), ...contentOf(message) })
        .catch((error: unknown) => {
          const { kind, code } = faultOf(error);
          if (kind !== "refused") throw error;
          link.warn(`a message could not be edited (${code}), so the thread may be out of date.`);
        });
      this.#noteShown(row, message);
    });
    return true;
  }

  /** A plan may name any message of the bot's, so that one counts only once it has been seen in this thread. */
  #tsOf({ name, slackTs, spec }: TaskState): string | null {
    if (name === ROOT) return this.#link.kickoff?.ts ?? null;
    return slackTs && (slackTs !== spec.slackTs || this.#adopted.has(slackTs)) ? slackTs : null;
  }

  #render(row: TaskState): Message {
    return row.name === ROOT ? kickoffMessage(this.#link, Date.now()) : taskMessage(this.#link, row);
  }

  #noteShown(row: TaskState, message: Message): void {
    const digest = digestOf(message);
    this.#shown.set(row.name, { digest, at: Date.now() });
    // A resume then spends no edits on what is over.
    if (row.phase === "ended") this.#link.save(`shown.${row.name}`, digest);
  }
}
