import { endOf, startOf, withMiddleCut } from "../util/text.ts";

/** Holds the start and the end of an output of any length. */
export class Capture {
  readonly #headChars: number;
  readonly #tailChars: number;
  #head = "";
  readonly #tail: string[] = [];
  #tailLength = 0;
  #length = 0;

  constructor(limits: { headChars: number; tailChars: number }) {
    this.#headChars = limits.headChars;
    this.#tailChars = limits.tailChars;
  }

  add(chunk: string): void {
    this.#length += chunk.length;
    const room = this.#headChars - this.#head.length;
    this.#head += chunk.slice(0, room);
    if (chunk.length <= room) return;
    this.#tail.push(chunk.slice(room));
    this.#tailLength += chunk.length - room;
    while (this.#tailLength - (this.#tail[0]?.length ?? 0) > this.#tailChars)
      this.#tailLength -= this.#tail.shift()?.length ?? 0;
  }

  get isCut(): boolean {
    return this.#length > this.#headChars + this.#tailChars;
  }

  get text(): string {
    const tail = this.#tail.join("");
    if (!this.isCut) return this.#head + tail;
    // One character short, since the last shows whether the cut breaks a word.
    const start = startOf(this.#head, Math.max(this.#headChars - 1, 0));
    return withMiddleCut(start, endOf(tail, this.#tailChars), this.#length);
  }
}
