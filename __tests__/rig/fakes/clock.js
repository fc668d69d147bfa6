import { setImmediate as promisesSettled } from "node:timers/promises";

/** Numbers from 0 up to 1 that follow from the seed. Neighbouring seeds give unrelated ones. */
export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    const once = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
    return ((twice ^ (twice >>> 16)) >>> 0) / 2 ** 32;
  };
}

/** Time moves only in `runUntil`, straight to the next timer, and chance follows from the seed. */
export class FakeClock {
  #now;
  #timers = [];

  constructor(now, seed) {
    this.#now = now;
    this.random = seededRandom(seed);
  }

  now() {
    return this.#now;
  }

  after(ms, act) {
    const timer = { at: this.#now + Math.max(ms, 0), act };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => void (this.#timers = this.#timers.filter((other) => other !== timer));
  }

  soon(act) {
    this.after(0, act);
  }

  /** As on a laptop whose lid is shut: the time moves on, and timers stand still. */
  suspend(ms) {
    this.#now += ms;
    for (const timer of this.#timers) timer.at += ms;
  }

  /** Ends early if `signal` is aborted. */
  sleep(ms, signal) {
    return new Promise((resolve) => {
      const cancel = this.after(ms, end);
      signal?.addEventListener("abort", end);
      function end() {
        cancel();
        signal?.removeEventListener("abort", end);
        resolve();
      }
    });
  }

  /** The same time and chance, for a process whose timers end with it. */
  during(isAlive) {
    const after = (ms, act) => this.after(ms, () => isAlive() && act());
    return { now: () => this.#now, random: this.random, after, soon: (act) => void after(0, act) };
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
