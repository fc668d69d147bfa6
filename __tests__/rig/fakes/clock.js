import { setImmediate as promisesSettled } from "node:timers/promises";

/** Time moves only in `runUntil`, straight to the next timer, and chance follows from the seed. */
export class FakeClock {
  #now;
  #seed;
  #timers = [];

  constructor(now, seed) {
    this.#now = now;
    this.#seed = seed;
  }

  now() {
    return this.#now;
  }

  random() {
    this.#seed = (Math.imul(this.#seed, 1664525) + 1013904223) >>> 0;
    return this.#seed / 2 ** 32;
  }

  after(ms, act) {
    const timer = { at: this.#now + Math.max(ms, 0), act };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => void (this.#timers = this.#timers.filter((other) => other !== timer));
  }

  soon(act) {
    this.after(0, act);
  }

  sleep(ms) {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Fires timers in order until `isDone`. No fake waits for anything but a timer, so with none left nothing can move. */
  async runUntil(isDone) {
    for (await promisesSettled(); !isDone(); await promisesSettled()) {
      const timer = this.#timers.shift();
      if (!timer) throw new Error("wedged: no timer is left to fire");
      this.#now = timer.at;
      timer.act();
    }
  }
}
