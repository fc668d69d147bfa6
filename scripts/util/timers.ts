/** Node fires a longer timer at once. */
export const timerMs = (ms: number): number => Math.min(Math.max(ms, 0), 2 ** 31 - 1);

/** A time that the user may set in the environment. */
export function millisecondsIn(variable: string, fallback: number): number {
  const set = Number(process.env[variable]);
  return set > 0 ? timerMs(set) : fallback;
}
