import { timerMs } from "./bounds.ts";

export type CancelTimer = () => void;

/** Time and chance. With its own clock, a simulated run takes no time and can be repeated exactly. */
export interface Clock {
  now(): number;
  /** At least 0, and less than 1. */
  random(): number;
  /** A `background` timer does not keep the process alive. */
  after(ms: number, act: () => void, options?: { background: boolean }): CancelTimer;
  /** Once all that is ready to run has run. */
  soon(act: () => void): void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  random: () => Math.random(),
  after(ms, act, options) {
    const timer = setTimeout(act, timerMs(ms));
    if (options?.background) timer.unref();
    return () => clearTimeout(timer);
  },
  soon: (act) => void setImmediate(act),
};

export const timestamp = (clock: Clock, laterByMs = 0): string => new Date(clock.now() + laterByMs).toISOString();
