// What is kept of one turn under logs/. Everything passes through the mask.
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Activity } from "../model/events.ts";
import { BOUNDS } from "../util/bounds.ts";
import { stringifyMasked, type Mask } from "../util/secrets.ts";

export type TranscriptLine = Activity & { at: string };

const MAX_HELD_CHARS = 8000;

export class TurnLog {
  readonly folder: string;
  readonly #mask: Mask;
  #transcriptChars = 0;
  /** Text is held until its line ends, since a secret may arrive in pieces. */
  #held: Activity | null = null;

  constructor(folder: string, mask: Mask) {
    this.folder = folder;
    this.#mask = mask;
  }

  write(name: string, text: string): void {
    writeFileSync(this.#file(name), this.#mask(text));
  }

  append(name: string, text: string): void {
    appendFileSync(this.#file(name), this.#mask(text));
  }

  /** Returns what went into the transcript, masked. */
  record(activity: Activity): TranscriptLine[] {
    if (this.#transcriptChars > BOUNDS.transcriptChars) return [];
    const lines = this.#held?.kind === activity.kind ? [] : this.flush();
    if (activity.kind === "tool") return [...lines, this.#write(activity)];
    const text = (this.#held?.text ?? "") + activity.text;
    const lineEnd = text.lastIndexOf("\n") + 1;
    const end = text.length - lineEnd > MAX_HELD_CHARS ? text.lastIndexOf(" ") + 1 || text.length : lineEnd;
    this.#held = end < text.length ? { kind: activity.kind, text: text.slice(end) } : null;
    return end > 0 ? [...lines, this.#write({ kind: activity.kind, text: text.slice(0, end) })] : lines;
  }

  flush(): TranscriptLine[] {
    const held = this.#held;
    this.#held = null;
    return held ? [this.#write(held)] : [];
  }

  /** Someone may have deleted logs/ to free space, which must not stop the run. */
  #file(name: string): string {
    mkdirSync(this.folder, { recursive: true });
    return join(this.folder, name);
  }

  #write(activity: Activity): TranscriptLine {
    const line = stringifyMasked({ at: new Date().toISOString(), ...activity }, this.#mask);
    this.#transcriptChars += line.length;
    const cut = {
      at: new Date().toISOString(),
      kind: "status",
      text: "The transcript is cut here, at its limit of 10 MB.\n",
    };
    const end = this.#transcriptChars > BOUNDS.transcriptChars ? `${JSON.stringify(cut)}\n` : "";
    appendFileSync(this.#file("transcript.jsonl"), `${line}\n${end}`);
    return JSON.parse(line) as TranscriptLine;
  }
}
