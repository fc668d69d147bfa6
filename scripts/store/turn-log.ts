// What is kept of one turn under logs/. Everything passes through the mask.
import { join } from "node:path";
import type { Activity } from "../model/events.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { BOUNDS } from "../util/bounds.ts";
import { systemClock, timestamp, type Clock } from "../util/clock.ts";
import { mayGoOn } from "../util/secret-spans.ts";
import { stringifyMasked, type Mask } from "../util/secrets.ts";
import { fileSystemIn, type FileSystem } from "./file-system.ts";

export type TranscriptLine = Activity & { at: string };

const MAX_HELD_CHARS = 8000;

export class TurnLog {
  readonly folder: string;
  readonly #mask: Mask;
  readonly #fs: FileSystem;
  readonly #clock: Clock;
  #transcriptChars = 0;
  /** Text is held until its line ends, or its private key, since a secret may arrive in pieces. */
  #held: Activity | null = null;

  constructor(folder: string, mask: Mask, fs = fileSystemIn(new OwnFolder(folder)), clock = systemClock) {
    this.folder = folder;
    this.#mask = mask;
    this.#fs = fs;
    this.#clock = clock;
  }

  write(name: string, text: string): void {
    this.#fs.write(join(this.folder, name), this.#mask(text));
  }

  append(name: string, text: string): void {
    this.#fs.append(join(this.folder, name), this.#mask(text));
  }

  /** Returns what went into the transcript, masked. */
  record(activity: Activity): TranscriptLine[] {
    if (this.#transcriptChars > BOUNDS.transcriptChars) return [];
    const lines = this.#held?.kind === activity.kind ? [] : this.flush();
    if (activity.kind === "tool") return [...lines, this.#write(activity)];
    const text = (this.#held?.text ?? "") + activity.text;
    const lastLine = text.lastIndexOf("\n") + 1;
    const lineEnd = text.length <= MAX_HELD_CHARS && mayGoOn(text.slice(0, lastLine)) ? 0 : lastLine;
    const end = text.length - lineEnd > MAX_HELD_CHARS ? text.lastIndexOf(" ") + 1 || text.length : lineEnd;
    this.#held = end < text.length ? { kind: activity.kind, text: text.slice(end) } : null;
    return end > 0 ? [...lines, this.#write({ kind: activity.kind, text: text.slice(0, end) })] : lines;
  }

  flush(): TranscriptLine[] {
    const held = this.#held;
    this.#held = null;
    return held ? [this.#write(held)] : [];
  }

  #write(activity: Activity): TranscriptLine {
    const line = stringifyMasked({ at: timestamp(this.#clock), ...activity }, this.#mask);
    this.#transcriptChars += line.length;
    const cut = {
      at: timestamp(this.#clock),
      kind: "status",
      text: "The transcript is cut here, at its limit of 10 MB.\n",
    };
    const end = this.#transcriptChars > BOUNDS.transcriptChars ? `${JSON.stringify(cut)}\n` : "";
    this.#fs.append(join(this.folder, "transcript.jsonl"), `${line}\n${end}`);
    return JSON.parse(line) as TranscriptLine;
  }
}
