// The one writer of a run: it appends each event to the journal, applies it, and keeps the snapshot close behind.
import { EventEmitter } from "node:events";
import type { Event, Recorded, RunCreated } from "../model/events.ts";
import { preview, reduce } from "../model/reduce.ts";
import type { Tree } from "../model/tree.ts";
import { systemClock, timestamp, type CancelTimer, type Clock } from "../util/clock.ts";
import { oneLine } from "../util/text.ts";
import type { Vault } from "../util/vault.ts";
import type { OpenFile } from "./file-system.ts";
import type { Workspace } from "./workspace.ts";

const SNAPSHOT_DELAY_MS = 800;

/** The caller must hold the run's lock. */
export class RunRecord extends EventEmitter<{ event: [Recorded]; fault: [unknown] }> {
  readonly tree: Tree;
  /** Stamps the events. The engine sets its timers by the same clock, since their deadlines count from those stamps. */
  readonly clock: Clock;
  readonly #workspace: Workspace;
  readonly vault: Vault;
  readonly #journal: OpenFile;
  /** At first it may hold what a killed owner had not yet synced. */
  #isSynced = false;
  #cancelSnapshot: CancelTimer | undefined;
  #broken: { error: unknown } | null = null;

  constructor(workspace: Workspace, tree: Tree, vault: Vault, clock = systemClock) {
    super();
    // Each scope's landing queue listens.
    this.setMaxListeners(0);
    this.tree = tree;
    this.clock = clock;
    this.#workspace = workspace;
    this.vault = vault;
    // A torn last decision lies beyond the bytes that were read, and is cut off.
    this.#journal = workspace.fs.open(workspace.file("events.jsonl"), tree.state.journal.bytes);
  }

  /** Starts a journal. `rest` gives the events that must count together with the first, or not at all. */
  static create(
    workspace: Workspace,
    created: RunCreated,
    vault: Vault,
    rest: (tree: Tree) => Event[],
    clock = systemClock,
  ): RunRecord {
    const tree = preview([vault.sealed(created)], timestamp(clock));
    const record = new RunRecord(workspace, tree, vault, clock);
    record.write(created, ...rest(tree));
    return record;
  }

  /** Records one decision. It survives a killed process at once, and a power cut after `sync`. */
  write(...events: Event[]): void {
    if (events.length === 0) return;
    // After a failed append the journal may end in half a line, so nothing more may follow it.
    if (this.#broken) throw this.#broken.error;
    const { journal } = this.tree.state;
    const at = timestamp(this.clock);
    const lines = events.map((event, index) =>
      this.vault.recordable({
        seq: journal.seq + index + 1,
        at,
        ...event,
        ...(index < events.length - 1 && { more: true }),
      }),
    );
    // The state is made from the very text that is stored, so a replay can never differ from it.
    const recorded = lines.map((line) => JSON.parse(line) as Recorded);
    try {
      // Applied first: an event that the reducer cannot take must never reach the journal, or the run could not be read.
      for (const event of recorded) reduce(this.tree, event);
      const text = `${lines.join("\n")}\n`;
      this.#journal.append(text);
      this.#isSynced = false;
      journal.bytes += Buffer.byteLength(text);
    } catch (error) {
      this.#broken = { error };
      throw error;
    }
    this.#cancelSnapshot ??= this.clock.after(SNAPSHOT_DELAY_MS, () => this.#snapshotInBackground(), {
      background: true,
    });
    for (const event of recorded) {
      if (event.type === "attention" && !this.isDeleted) {
        this.#workspace.fs.append(this.#workspace.file("attention.log"), `[${at}] ${oneLine(event.message, 2000)}\n`);
      }
      this.emit("event", event);
    }
  }

  /** The workspace is ignored by git, so `git clean -x` takes it. */
  get isDeleted(): boolean {
    return !this.#workspace.fs.exists(this.#workspace.file("events.jsonl"));
  }

  /** Call before starting anything that the events so far have promised. */
  sync(): void {
    if (!this.#isSynced) this.#journal.sync();
    this.#isSynced = true;
  }

  snapshot(): void {
    this.#cancelSnapshot?.();
    this.#cancelSnapshot = undefined;
    if (this.#broken || this.isDeleted) return;
    this.sync();
    this.#workspace.fs.write(this.#workspace.file("state.json"), `${JSON.stringify(this.tree.state, null, 2)}\n`);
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
