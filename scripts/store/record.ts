// The one writer of a run: it appends each event to the journal, applies it, and keeps the snapshot close behind.
import { EventEmitter } from "node:events";
import { appendFileSync, existsSync } from "node:fs";
import type { Event, Recorded, RunCreated } from "../model/events.ts";
import { reduce, replay } from "../model/reduce.ts";
import type { Tree } from "../model/tree.ts";
import { must } from "../util/errors.ts";
import { stringifyMasked, type Mask } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";
import { writeWhole } from "./files.ts";
import { JournalWriter } from "./journal.ts";
import type { Workspace } from "./workspace.ts";

const SNAPSHOT_DELAY_MS = 800;

/** The caller must hold the run's lock. */
export class RunRecord extends EventEmitter<{ event: [Recorded]; fault: [unknown] }> {
  readonly tree: Tree;
  readonly #workspace: Workspace;
  readonly #mask: Mask;
  readonly #journal: JournalWriter;
  #snapshotTimer: NodeJS.Timeout | undefined;
  #broken: { error: unknown } | null = null;

  constructor(workspace: Workspace, tree: Tree, mask: Mask) {
    super();
    this.tree = tree;
    this.#workspace = workspace;
    this.#mask = mask;
    this.#journal = new JournalWriter(workspace.file("events.jsonl"), tree.state.journal.bytes, mask);
  }

  /** Starts a journal. `rest` gives the events that must count together with the first, or not at all. */
  static create(workspace: Workspace, created: RunCreated, mask: Mask, rest: (tree: Tree) => Event[]): RunRecord {
    const tree = must(replay([{ ...created, seq: 0, at: new Date().toISOString() }]), "new run");
    const record = new RunRecord(workspace, tree, mask);
    record.write(created, ...rest(tree));
    return record;
  }

  /** Records one decision. */
  write(...events: Event[]): void {
    if (events.length === 0) return;
    // After a failed append the journal may end in half a line, so nothing more may follow it.
    if (this.#broken) throw this.#broken.error;
    const { journal } = this.tree.state;
    const at = new Date().toISOString();
    const recorded = events.map((event, index): Recorded => ({
      seq: journal.seq + index + 1,
      at,
      ...event,
      ...(index < events.length - 1 && { more: true }),
    }));
    try {
      // Applied first: an event that the reducer cannot take must never reach the journal, or the run could not be read.
      for (const event of recorded) reduce(this.tree, event);
      journal.bytes = this.#journal.append(recorded);
    } catch (error) {
      this.#broken = { error };
      throw error;
    }
    this.#snapshotTimer ??= setTimeout(() => this.#snapshotInBackground(), SNAPSHOT_DELAY_MS).unref();
    for (const event of recorded) {
      if (event.type === "attention" && !this.isDeleted) {
        appendFileSync(this.#workspace.file("attention.log"), `[${at}] ${oneLine(this.#mask(event.message), 2000)}\n`);
      }
      this.emit("event", event);
    }
  }

  /** The workspace is ignored by git, so `git clean -x` takes it. */
  get isDeleted(): boolean {
    return !existsSync(this.#workspace.file("events.jsonl"));
  }

  /** Writes a deleted journal again. Nothing may be recorded afterwards. */
  putBack(): void {
    this.#journal.copyTo(this.#workspace.file("events.jsonl"));
  }

  /** Call before starting anything that the events so far have promised. */
  sync(): void {
    this.#journal.sync();
  }

  snapshot(): void {
    clearTimeout(this.#snapshotTimer);
    this.#snapshotTimer = undefined;
    if (this.#broken || this.isDeleted) return;
    this.sync();
    writeWhole(this.#workspace.file("state.json"), `${stringifyMasked(this.tree.state, this.#mask, 2)}\n`);
  }

  close(): void {
    try {
      this.snapshot();
    } finally {
      this.#journal.close();
      this.#broken ??= { error: new Error("internal error: the record is closed") };
    }
  }

  #snapshotInBackground(): void {
    try {
      this.snapshot();
    } catch (error) {
      this.emit("fault", error);
    }
  }
}
