// Says when a check may start: so many at once, the most urgent first, and some only by themselves.
import type { CancelTimer, Clock } from "../util/clock.ts";

export interface Need {
  priority: number;
  /** No other check may run beside it. */
  isAlone: boolean;
}

export interface Slot {
  /** Goes on to the holder's next step, ahead of all that has not begun. */
  next(isAlone: boolean): Promise<void>;
  /** Whether another slot has been held since this step began. */
  readonly hadCompany: boolean;
  release(): void;
}

interface Holder extends Need {
  hadCompany: boolean;
  start(): void;
}

/** One that must be alone keeps others from starting, but not for long, since it may wait for a check that hangs. */
const PATIENCE_MS = 60_000;

export class CheckSlots {
  readonly size: number;
  readonly #clock: Clock;
  readonly #held = new Set<Holder>();
  #waiting: Holder[] = [];
  #cancelPatience: CancelTimer | undefined;

  constructor(size: number, clock: Clock) {
    this.size = size;
    this.#clock = clock;
  }

  async take(need: Need, signal: AbortSignal): Promise<Slot> {
    const holder: Holder = { ...need, hadCompany: false, start() {} };
    await this.#wait(holder, signal);
    return {
      next: (isAlone) => this.#wait(Object.assign(holder, { priority: Infinity, isAlone }), signal),
      get hadCompany() {
        return holder.hadCompany;
      },
      release: () => this.#remove(holder),
    };
  }

  #wait(holder: Holder, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const onAbort = () => {
        this.#remove(holder);
        reject(signal.reason);
      };
      signal.addEventListener("abort", onAbort);
      holder.start = () => {
        signal.removeEventListener("abort", onAbort);
        resolve();
      };
      this.#held.delete(holder);
      this.#waiting.push(holder);
      this.#waiting.sort((a, b) => Math.sign(b.priority - a.priority) || 0);
      this.#startWhatFits();
    });
  }

  #remove(holder: Holder): void {
    this.#held.delete(holder);
    this.#waiting = this.#waiting.filter((other) => other !== holder);
    this.#startWhatFits();
  }

  #startWhatFits(isImpatient = false): void {
    const held = this.#held;
    for (const holder of this.#waiting.slice()) {
      if (held.size >= this.size || [...held].some(({ isAlone }) => isAlone)) break;
      if (holder.isAlone && held.size > 0) {
        if (isImpatient) continue;
        break;
      }
      this.#waiting.splice(this.#waiting.indexOf(holder), 1);
      holder.hadCompany = held.size > 0;
      for (const other of held) other.hadCompany = true;
      held.add(holder);
      holder.start();
    }
    if (this.#waiting[0]?.isAlone && this.#waiting.length > 1) {
      this.#cancelPatience ??= this.#clock.after(PATIENCE_MS, () => {
        this.#cancelPatience = undefined;
        this.#startWhatFits(true);
      });
    } else {
      this.#cancelPatience?.();
      this.#cancelPatience = undefined;
    }
  }
}
