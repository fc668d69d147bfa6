// events.jsonl: one event to a line, only ever appended to.
import { dirname } from "node:path";
import type { Recorded } from "../model/events.ts";
import { UserError } from "../util/errors.ts";
import { shellWord } from "../util/text.ts";
import { localFileSystem } from "./file-system.ts";

/** The whole decisions from byte `from` on, and the byte where they end. A torn last one is left out. */
export function readJournal(path: string, from = 0, fs = localFileSystem): { events: Recorded[]; bytes: number } {
  if (!fs.exists(path)) return { events: [], bytes: 0 };
  const { buffer, size } = fs.readFrom(path, from);

  const events: Recorded[] = [];
  let whole = { count: 0, bytes: Math.min(from, size) };
  for (let start = 0, end = buffer.indexOf(10); end !== -1; start = end + 1, end = buffer.indexOf(10, start)) {
    const event = parseEvent(buffer.toString("utf8", start, end));
    if (!event && end === buffer.length - 1) break;
    if (!event) {
      throw damagedJournal(path, `at byte ${from + start}${from ? "" : `, line ${events.length + 1}`}`);
    }
    events.push(event);
    if (!event.more) whole = { count: events.length, bytes: from + end + 1 };
  }
  return { events: events.slice(0, whole.count), bytes: whole.bytes };
}

export const damagedJournal = (path: string, where: string): UserError =>
  new UserError(
    `${path} is damaged ${where}.`,
    `\`orchestrate resume ${shellWord(dirname(path))}\` mends it from the run's copy under .git. With no such copy, delete that line and all after it to go on from there.`,
  );

function parseEvent(line: string): Recorded | null {
  try {
    const event = JSON.parse(line) as Recorded | null;
    return typeof event?.seq === "number" && typeof event.type === "string" ? event : null;
  } catch {
    return null;
  }
}
