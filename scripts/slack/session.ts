// One process's work on a run's thread, from its start to its last post.
import { setTimeout as sleep } from "node:timers/promises";
import type { Recorded } from "../model/events.ts";
import { LOST_MEMO } from "../remote/lease.ts";
import { plural } from "../util/text.ts";
import { Controls } from "./controls.ts";
import { Cord } from "./cord.ts";
import { faultOf, faultText, isPassingFault, type Fault } from "./faults.ts";
import { Lane, within } from "./lane.ts";
import { Link, type Requester, type SlackOptions } from "./link.ts";
import { GONE_FILE, outgoingMessages } from "./memos.ts";
import { News } from "./news.ts";
import { sendOldest } from "./outbox.ts";
import { People } from "./people.ts";
import { ShutdownWait } from "./shutdown-wait.ts";
import { Socket } from "./socket.ts";
import { ThreadSync } from "./thread-sync.ts";
import { Thread } from "./thread.ts";

/**
 * A command that finds no engine opens a session as a `visit`, which takes no orders from the thread. The follower of a
 * pull request comes by to `listen`, and so also answers the replies that have come.
 */
export type Purpose = "run" | "listen" | "visit" | "visit-after-clear";

/** A first turn waits no longer than this for Slack. */
const START_MS = 4500;

const REACTIONS_EVERY_MS = 3000;
const REPLIES_EVERY_MS = 4000;
const CLOCK_EVERY_MS = 30_000;
/** One decision's events, and those that follow at once, make one edit. */
const GATHER_MS = 200;

export class Session {
  readonly #link: Link;
  readonly #purpose: Purpose;
  readonly #thread: Thread;
  readonly #people: People;
  readonly #cord: Cord;
  readonly #controls: Controls;
  readonly #threadSync: ThreadSync;
  readonly #news: News;
  /** Those that `stop` waits for. */
  readonly #writers: Lane[] = [];
  #socket: Socket | null = null;
  #pollsReplies = false;
  #gathering: NodeJS.Timeout | undefined;
  #shutdown: ShutdownWait | null = null;

  constructor(options: SlackOptions, run: Requester, purpose: Purpose) {
    const link = (this.#link = new Link(options, run));
    this.#purpose = purpose;
    this.#thread = new Thread(link);
    this.#people = new People(link);
    this.#cord = new Cord(link, this.#people);
    this.#controls = new Controls(link, this.#thread, this.#people, this.#cord);
    this.#news = new News(link);
    link.isLive = purpose === "run";
    this.#threadSync = new ThreadSync(link, this.#thread);
  }

  get canAnswer(): boolean {
    return this.#link.canAnswer;
  }

  /** Resolves once the thread is there and its reactions have been read, or Slack has had its time. */
  async start(): Promise<void> {
    const link = this.#link;
    if (!link.recall("thread")?.ts) link.save("thread", { channel: link.options.channel });
    if (link.isLive) link.save("listener", link.tree.state.journal.seq);
    const { workspace } = link.options;
    workspace.fs.remove(workspace.file(GONE_FILE));
    this.#news.catchUp();
    let onOpen: (firstLooks: Promise<unknown>) => void;
    const looked = new Promise((resolve) => (onOpen = resolve));
    let isOpen = false;
    const opening = this.#writer("open the thread", async () => {
      if (isOpen) return false;
      await this.#open();
      isOpen = true;
      onOpen(this.#startLanes());
      return true;
    });
    // A passing fault gets its retry, since a turn must not start under a reaction that could have been seen.
    const refused = opening.tried.then(() => (opening.fault && !opening.isRetrying ? null : looked));
    await within(START_MS, Promise.race([looked, refused]));
  }

  onEvent(event: Recorded): void {
    if (this.#link.api.closed.aborted) return;
    // The thread is another engine's now.
    if (event.type === "memo_saved" && event.key === LOST_MEMO) return this.#link.api.close();
    // Not at once, or the memos would land among the events of the decision that is being told.
    queueMicrotask(() => this.#safely(() => this.#news.hear(event)));
    this.#wakeWriters();
  }

  async stop(): Promise<void> {
    const link = this.#link;
    const { state } = link.tree;
    const isHasty =
      this.#purpose !== "run" || state.stop?.reason === "interrupted" || state.stop?.reason === "checkpoint";
    const shutdown = (this.#shutdown = new ShutdownWait({ isHasty }));
    link.hasButtons = link.isLive = false;
    try {
      void this.#socket?.close();
      if (link.api.closed.aborted) return;
      link.api.spendKeptEdits();
      for (const lane of this.#writers) lane.hurry();
      const isDone = () => !this.#gathering && this.#writers.every(({ isAtRest }) => isAtRest);
      const progress = () => ({
        isTroubled: link.api.isSlow || this.#writers.some(({ isRetrying }) => isRetrying),
        movedAt: Math.max(...this.#writers.map((lane) => lane.movedAt)),
      });
      while (!isDone() && shutdown.goesOn(progress())) await sleep(25);
      if (this.#purpose !== "run") return;
      const [waiting, isCurrent] = [outgoingMessages(state).length, isDone()];
      // Otherwise it may still say "running", which the next command mends.
      if (isCurrent || !link.kickoff) link.save("listener", null);
      if (waiting === 0 && (isCurrent || isHasty)) return;
      const queued = waiting > 0 ? `, and ${plural(waiting, "post")} still queued` : "";
      link.warn(`the thread was left out of date${queued}. \`orchestrate resume ${state.rootSlug}\` catches it up.`);
    } finally {
      clearTimeout(this.#gathering);
      link.api.close();
    }
  }

  async #open(): Promise<void> {
    const link = this.#link;
    if (!link.bot) {
      await link.signIn();
      const lookUp = this.#lane("find the dispatcher", () => this.#people.findDispatcher().then(() => false));
      // The kickoff message is posted under the dispatcher's name, which no edit can change.
      if (!link.kickoff) await within(START_MS / 2, lookUp.tried);
    }
    if (!link.kickoff) await this.#threadSync.postKickoff();
  }

  /** Resolves when the reactions and replies have been looked at once. */
  #startLanes(): Promise<unknown> {
    const appToken = this.#link.options.keys.SLACK_APP_TOKEN?.trim();
    const send = (kind: "post" | "upload") => sendOldest(this.#link, this.#thread, this.#people, kind);
    // A pull request is opened after the run has stopped, and before the session is asked to.
    const postClosing = async () => {
      const isAsking = ["question", "review"].includes(this.#link.tree.state.stop?.reason ?? "");
      return (!!this.#shutdown || (isAsking && this.canAnswer)) && this.#threadSync.postClosing();
    };
    this.#writer("post", async () => {
      if (await send("post")) return true;
      if (this.#shutdown?.isShort && (await postClosing())) return true;
      return (await this.#threadSync.postTask()) || postClosing();
    });
    this.#writer("edit a message", () => this.#threadSync.edit(), CLOCK_EVERY_MS);
    this.#writer("upload", () => send("upload"));
    const showing = this.#writer("add or remove its reaction", () => this.#cord.show());

    let onSeen: () => void;
    const seen = new Promise<void>((resolve) => (onSeen = resolve));
    const pollReactions = async () => {
      await this.#cord.poll(this.#purpose !== "visit-after-clear");
      showing.wake();
      onSeen();
      return false;
    };
    const reactions = this.#lane("read reactions", pollReactions, REACTIONS_EVERY_MS);
    const looks = [reactions.tried.then(() => (reactions.fault && !reactions.isRetrying ? null : seen))];
    if (!["run", "listen"].includes(this.#purpose) || this.#shutdown) return Promise.all(looks);

    looks.push(this.#lane("read replies", () => this.#pollReplies(), REPLIES_EVERY_MS).tried);
    if (appToken && this.#purpose === "run") looks.push(this.#listen(appToken));
    return Promise.all(looks);
  }

  async #pollReplies(): Promise<boolean> {
    const replies = await this.#thread.news().catch((error: unknown) => {
      this.#noteHearing(false);
      throw error;
    });
    this.#noteHearing(true);
    // What is said to a run that is leaving waits in the thread for the next engine.
    for (const reply of replies) if (!this.#shutdown) await this.#controls.onReply(reply);
    return false;
  }

  #noteHearing(pollsReplies = this.#pollsReplies): void {
    this.#pollsReplies = pollsReplies;
    const hears = pollsReplies || !!this.#socket?.isConnected;
    if (hears !== this.#link.hearsReplies) this.#wakeWriters();
    this.#link.hearsReplies = hears;
  }

  #listen(appToken: string): Promise<void> {
    const onChange = () => {
      this.#noteHearing();
      connecting.wake();
      this.#wakeWriters();
    };
    const socket = new Socket(this.#link, { appToken, cord: this.#cord, controls: this.#controls, onChange });
    this.#socket = socket;
    const connecting = this.#lane("use SLACK_APP_TOKEN for Socket Mode", async () => {
      if (this.#shutdown) return false;
      const isNew = await socket.connect().catch((error: unknown) => {
        // A short break loses no buttons, but here a click might reach no run at all.
        if (!isPassingFault(faultOf(error))) this.#showButtons(false);
        throw error;
      });
      if (isNew) this.#showButtons(!this.#shutdown);
      return false;
    });
    this.#writer("pass a click on", () => this.#controls.passOnStray());
    return connecting.tried;
  }

  #showButtons(areShown: boolean): void {
    this.#link.hasButtons = areShown;
    this.#noteHearing();
    this.#wakeWriters();
  }

  #wakeWriters(): void {
    if (this.#link.api.closed.aborted) return;
    const wake = () => {
      this.#gathering = undefined;
      for (const lane of this.#writers) lane.wake();
    };
    this.#gathering ??= setTimeout(wake, this.#shutdown ? 0 : GATHER_MS);
  }

  #writer(deed: string, step: () => Promise<boolean>, everyMs?: number): Lane {
    const lane = this.#lane(deed, step, everyMs);
    this.#writers.push(lane);
    return lane;
  }

  #lane(deed: string, step: () => Promise<boolean>, everyMs?: number): Lane {
    const link = this.#link;
    const onFault = (fault: Fault, inARow: number) =>
      this.#safely(() => {
        if (!isPassingFault(fault)) link.warn(`the bot cannot ${deed}: ${faultText(fault)}`);
        else if (inARow === 4)
          link.warn(`calls keep failing (${fault.code}). The run goes on, and the thread catches up later.`);
      });
    const isUrgent = () => !!this.#shutdown;
    return new Lane({ step, onFault, isUrgent, closed: link.api.closed, everyMs });
  }

  /** Only a record that is closed or broken refuses a memo, and the engine reports that itself. */
  #safely(act: () => void): void {
    try {
      act();
    } catch {
      this.#link.api.close();
    }
  }
}
