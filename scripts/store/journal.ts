// events.jsonl: one event to a line, only ever appended to.
import {
  closeSync,
  existsSync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  writeFileSync,
} from "node:fs";
import type { Recorded } from "../model/events.ts";
import { UserError } from "../util/errors.ts";
import { stringifyMasked, type Mask } from "../util/secrets.ts";

/** The whole decisions from byte `from` on, and the byte where they end. A torn last one is left out. */
export function readJournal(path: string, from = 0): { events: Recorded[]; bytes: number } {
  if (!existsSync(path)) return { events: [], bytes: 0 };
  const descriptor = openSync(path, "r");
  const { size } = fstatSync(descriptor);
  const buffer = Buffer.alloc(Math.max(size - from, 0));
  readSync(descriptor, buffer, 0, buffer.length, from);
  closeSync(descriptor);

  const events: Recorded[] = [];
  let whole = { count: 0, bytes: Math.min(from, size) };
  for (let start = 0, end = buffer.indexOf(10); end !== -1; start = end + 1, end = buffer.indexOf(10, start)) {
    const event = parseEvent(buffer.toString("utf8", start, end));
    if (!event && end === buffer.length - 1) break;
    if (!event) {
      throw new UserError(
        `${path} is damaged at byte ${from + start}${from ? "" : `, line ${events.length + 1}`}.`,
        "Restore it from the run's _state branch, or delete that line and all after it to go on from there.",
      );
    }
    events.push(event);
    if (!event.more) whole = { count: events.length, bytes: from + end + 1 };
  }
  return { events: events.slice(0, whole.count), bytes: whole.bytes };
}

function parseEvent(line: string): Recorded | null {
  try {
    const event = JSON.parse(line) as Recorded | null;
    return typeof event?.seq === "number" ? event : null;
  } catch {
    return null;
  }
}

export class JournalWriter {
  readonly #descriptor: number;
  readonly #mask: Mask;
  #bytes: number;
  #synced = true;

  /** `bytes` is where `readJournal` stopped; anything after it is cut off. */
  constructor(path: string, bytes: number, mask: Mask) {
    this.#descriptor = openSync(path, "a+");
    ftruncateSync(this.#descriptor, bytes);
    this.#bytes = bytes;
    this.#mask = mask;
  }

  /** Returns the journal's new length. What is appended survives a killed process; `sync` makes it survive a power cut. */
  append(events: readonly Recorded[]): number {
    const lines = events.map((event) => `${stringifyMasked(event, this.#mask)}\n`).join("");
    writeFileSync(this.#descriptor, lines);
    this.#synced = false;
    return (this.#bytes += Buffer.byteLength(lines));
  }

  sync(): void {
    if (!this.#synced) fdatasyncSync(this.#descriptor);
    this.#synced = true;
  }

  /** An open file can still be read after it has been deleted. */
  copyTo(path: string): void {
    const buffer = Buffer.alloc(this.#bytes);
    readSync(this.#descriptor, buffer, 0, buffer.length, 0);
    writeFileSync(path, buffer, { flag: "wx", flush: true });
  }

  close(): void {
    closeSync(this.#descriptor);
  }
}
