// Keeps the thread in step with the run. It compares what is shown with what should be, instead of queueing changes,
// so a slow Slack skips states and an outage leaves no backlog.
import { ROOT } from "../model/names.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { shortHash } from "../store/state-folder.ts";
import { must } from "../util/errors.ts";
import { closingMessage } from "./closing.ts";
import { faultOf } from "./faults.ts";
import type { Link } from "./link.ts";
import { button, isTrouble, kickoffMessage, stopKey, taskMessage } from "./messages.ts";
import { contentOf, type Message } from "./text.ts";
import type { Posted, Thread } from "./thread.ts";

/** A message that is kept up to date. */
interface Kept {
  /** A task's id; the kickoff message is the root's. */
  name: string;
  ts: string;
  render(): Message;
  /** It is unlikely to change again. */
  isOver: boolean;
}

/** In a larger run, only trouble gets a message. */
const MAX_TASK_MESSAGES = 30;

const digestOf = (message: Message) => shortHash(JSON.stringify(contentOf(message)));

export class ThreadSync {
  readonly #link: Link;
  readonly #thread: Thread;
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
    if (sent) this.#noteShown({ name: ROOT, isOver: false }, sent);
  }

  async postTask(): Promise<boolean> {
    const link = this.#link;
    const { tasks } = link.tree.state;
    // A plan that waits for review has a message of its own, and may yet change.
    if (link.tree.state.review) return false;
    const bare = tasks.filter((row) => !this.#tsOf(row) && (row.listed || row.attempts > 0));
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
      if (sent) this.#noteShown({ name: row.name, isOver: row.phase === "ended" }, sent);
      link.request({ type: "link", task: row.name, slackTs });
    };
    await this.#thread.post(`task.${row.name}`, () => (sent = this.#render(row)), record);
    return true;
  }

  async postClosing(): Promise<boolean> {
    const link = this.#link;
    const { tree } = link;
    const { stop, status, follow, steers = [] } = tree.state;
    // Whoever interrupted a run knows it, and a checkpoint is followed by the next run.
    if (status === "running" || !stop || stop.reason === "interrupted" || stop.reason === "checkpoint") return false;
    // Each repair of a pull request ends the run again, and following it tells of those.
    const isToldFailure = status === "failed" && (link.hasFollower || follow?.status === "stuck");
    if (follow?.rounds && (status === "succeeded" || isToldFailure)) return false;
    const key = stopKey(tree);
    if (link.recall("closed") === key) return false;
    const { reason } = stop;
    const counts = { turns: tree.root.turns, steers: steers.length };
    // As when a finished run is shipped.
    const isSaid = link.recall("summarized") === counts.turns && status === "succeeded";
    const message = closingMessage(link, isSaid ? null : link.options.workspace.readHandoff(ROOT));
    let sent: Message | undefined;
    const record = (ts: string) => {
      if (reason === "question" || reason === "review") link.save("asked", { kind: reason, key, ts, ...counts });
      if (reason === "review") link.save("plans", { ...link.recall("plans"), [ts]: { key, message } });
      if (reason === "review" && sent) this.#noteShown({ name: `plan.${ts}`, isOver: false }, sent);
      if (status === "succeeded") link.save("summarized", counts.turns);
      link.save("closed", key);
    };
    await this.#thread.post(key, () => (sent = this.#withApproval(key, message)), record);
    return true;
  }

  /** Edits the message that has been out of date longest, or the kickoff once the run has stopped. */
  async edit(): Promise<boolean> {
    const link = this.#link;
    const { channel } = must(link.kickoff, "thread");
    const stale = this.#kept().filter(
      (kept) => (this.#shown.get(kept.name)?.digest ?? link.recall(`shown.${kept.name}`)) !== digestOf(kept.render()),
    );
    const rank = ({ name }: Kept) => (name === ROOT && link.tree.state.stop ? -1 : (this.#shown.get(name)?.at ?? 0));
    const [kept] = stale.sort((a, b) => rank(a) - rank(b));
    if (!kept) return false;
    // Until the answer comes, the message may show either text.
    this.#shown.set(kept.name, { digest: "", at: Date.now() });
    link.save(`shown.${kept.name}`, null);
    await link.api.call("chat.update", async (client) => {
      const message = kept.render();
      await client.chat.update({ channel, ts: kept.ts, ...contentOf(message) }).catch((error: unknown) => {
        const { kind, code } = faultOf(error);
        if (kind !== "refused") throw error;
        link.warn(`a message could not be edited (${code}), so the thread may be out of date.`);
      });
      this.#noteShown(kept, message);
    });
    return true;
  }

  /** Spends no edits on tasks that have not begun. */
  leaveQueuedTasks(): void {
    for (const row of this.#link.tree.state.tasks)
      if (row.phase === "pending") this.#noteShown({ name: row.name, isOver: false }, this.#render(row));
  }

  #kept(): Kept[] {
    const { tree } = this.#link;
    const rows = tree.rows.flatMap((row) => {
      const ts = this.#tsOf(row);
      return ts ? { name: row.name, ts, render: () => this.#render(row), isOver: row.phase === "ended" } : [];
    });
    const plans = Object.entries(this.#link.recall("plans") ?? {}).map(([ts, { key, message }]) => {
      return { name: `plan.${ts}`, ts, render: () => this.#withApproval(key, message), isOver: true };
    });
    return [...rows, ...plans];
  }

  #withApproval(key: string, message: Message): Message {
    const { tree, hasButtons } = this.#link;
    const isOpen = hasButtons && tree.state.stop?.reason === "review" && key === stopKey(tree);
    return isOpen ? { ...message, buttons: [button(tree.state, "approve", key)] } : message;
  }

  /** A plan may name any message of the bot's, so that one counts only once it has been seen in this thread. */
  #tsOf({ name, slackTs, spec }: TaskState): string | null {
    if (name === ROOT) return this.#link.kickoff?.ts ?? null;
    return slackTs && (slackTs !== spec.slackTs || this.#adopted.has(slackTs)) ? slackTs : null;
  }

  #render(row: TaskState): Message {
    return row.name === ROOT ? kickoffMessage(this.#link, Date.now()) : taskMessage(this.#link, row);
  }

  #noteShown({ name, isOver }: Pick<Kept, "name" | "isOver">, message: Message): void {
    const digest = digestOf(message);
    this.#shown.set(name, { digest, at: Date.now() });
    // A resume then spends no edits on what is over. But gone.ts changes the kickoff and buttons, and keeps no record.
    if (isOver && name !== ROOT && !message.buttons?.length) this.#link.save(`shown.${name}`, digest);
  }
}
