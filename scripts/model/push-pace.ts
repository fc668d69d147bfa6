// How long a change waits before it goes to the state branch, and with it to the remote.

/**
 * Each push may start the project's CI and counts against the server's rate limit. So a run's first pushes are prompt,
 * the next ones are earned by tasks that end, and past those it pushes every two minutes.
 */
export function publishDelayMs(run: { isPushing: boolean; isHosted: boolean; pushes: number; ended: number }): number {
  if (!run.isPushing) return 30_000;
  // What a hosted run has not pushed is lost with its host.
  if (run.isHosted || run.pushes < 4) return 3000;
  return run.pushes < 8 + run.ended / 25 ? 15_000 : 120_000;
}
