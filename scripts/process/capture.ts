import { maskOf, type Mask } from "../util/secrets.ts";
import { endOf, startOf, withMiddleCut } from "../util/text.ts";

/** No mask knows half a secret, so this much beside a dropped part is never shown. It is more than any key's length. */
const MARGIN_CHARS = 16_000;
const BY_SHAPE = maskOf([]);

/** Holds the start and the end of an output of any length, and masks before it cuts. */
export class Capture {
  readonly #headChars: number;
  readonly #tailChars: number;
  readonly #mask: Mask;
  #head = "";
  readonly #tail: string[] = [];
  #tailLength = 0;
  #length = 0;

  constructor(limits: { headChars: number; tailChars: number }, mask: Mask = BY_SHAPE) {
    this.#headChars = limits.headChars;
    this.#tailChars = limits.tailChars;
    this.#mask = mask;
  }

  add(chunk: string): void {
    this.#length += chunk.length;
    // A second margin makes up for what the mask takes out.
    const room = this.#headChars + 2 * MARGIN_CHARS - this.#head.length;
    this.#head += chunk.slice(0, room);
    if (chunk.length <= room) return;
    this.#tail.push(chunk.slice(room));
    this.#tailLength += chunk.length - room;
    while (this.#tailLength - (this.#tail[0]?.length ?? 0) > this.#tailChars + 2 * MARGIN_CHARS)
      this.#tailLength -= this.#tail.shift()?.length ?? 0;
  }

  get isCut(): boolean {
    return this.#length > this.#headChars + this.#tailChars;
  }

  /** As it was written, if it fits. Whoever would cut it further takes `masked`. */
  get text(): string {
    return this.isCut ? this.masked : this.#head + this.#tail.join("");
  }

  get masked(): string {
    const tail = this.#tail.join("");
    if (this.#head.length + tail.length === this.#length) {
      const whole = this.#mask(this.#head + tail);
      if (!this.isCut || whole.length <= this.#headChars + this.#tailChars) return whole;
      return withMiddleCut(startOf(whole, this.#headChars), endOf(whole, this.#tailChars), whole.length);
    }
    const [start, end] = [this.#mask(this.#head), this.#mask(tail)];
    const shown = (text: string, chars: number) => Math.max(Math.min(chars, text.length - MARGIN_CHARS), 0);
    return withMiddleCut(
      startOf(start, shown(start, this.#headChars)),
      endOf(end, shown(end, this.#tailChars)),
      this.#length,
    );
  }
}
