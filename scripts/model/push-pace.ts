// How long a change waits before it goes to the state branch, and with it to the remote.

const LOCAL_MS = 30_000;
const PROMPT_MS = 3000;
const THRIFTY_MS = 120_000;

/**
 * Each push may start the project's CI and counts against the server's rate limit. So a run may make 20 pushes promptly,
 * and one more for every ten tasks that have ended; past that it pushes every two minutes.
 */
export function publishDelayMs(run: { isPushing: boolean; isHosted: boolean; pushes: number; ended: number }): number {
  if (!run.isPushing) return LOCAL_MS;
  return run.isHosted || run.pushes < 20 + run.ended / 10 ? PROMPT_MS : THRIFTY_MS;
}
