import type { Env } from "./secrets.ts";

/** Stated limits on input. docs/settings.md lists them for users. */
export const BOUNDS = {
  planBytes: 10_000_000,
  planTasks: 10_000,
  /** An id is part of file names, which most file systems stop at 255 bytes. */
  taskIdChars: 200,
  handoffChars: 1_000_000,
  /** The share of one prompt that other tasks' handoffs may take. */
  promptHandoffChars: 100_000,
  contextBytes: 200_000,
  /** A line travels in a variable, which Linux stops at 128 KiB. */
  shellLineBytes: 128_000,
  measurementOutputChars: 16_000_000,
  measurementRegexMs: 2000,
  transcriptChars: 10_000_000,
  evidenceChars: 4000,
} as const;

export const isOverlongLine = (line: unknown): boolean =>
  typeof line === "string" && Buffer.byteLength(line) > BOUNDS.shellLineBytes;

export const LINE_TOO_LONG = "is over the limit of 128 kB; put it in a script, and name that.";

/** Node fires a longer timer at once. */
export const timerMs = (ms: number): number => Math.min(Math.max(ms, 0), 2 ** 31 - 1);

/** A time that the user may set in the environment. */
export function millisecondsIn(env: Env, variable: string, fallback: number): number {
  const set = Number(env[variable]);
  return set > 0 ? timerMs(set) : fallback;
}
