// Pushes an agent's commits while it works, so that they outlive its machine.
import { setTimeout as sleep } from "node:timers/promises";
import type { Clone } from "../../../git/clone.ts";
import type { Git } from "../../../git/git.ts";
import { advance } from "../../../git/history.ts";
import type { PushResult } from "../../../git/pusher.ts";

const LOOK_EVERY_MS = 3000;

export function checkpointsFrom(
  git: Git,
  start: string,
  send: (commit: string) => Promise<PushResult>,
  isClean: (commit: string) => Promise<boolean>,
) {
  /** The latest commit that was sent. A push that failed may have arrived, so the next must descend from it too. */
  let tip = start;

  async function push(commit: string): Promise<PushResult> {
    tip = await advance(git, tip, commit);
    return send(tip);
  }

  /** Follows `branch` in `clone` until `signal`. */
  async function watch(clone: Clone, branch: string, signal: AbortSignal): Promise<void> {
    let pushed = start;
    while (await sleep(LOOK_EVERY_MS, true, { signal }).catch(() => false)) {
      try {
        const commit = await clone.git.text(["rev-parse", "--verify", `refs/heads/${branch}^{commit}`]);
        if (commit === pushed) continue;
        await clone.copyOut({ since: start, commit });
        // Every later checkpoint would descend from a commit that is withheld. The end of the turn takes its secret out.
        if (!(await isClean(commit)) || (await push(commit)).ok) pushed = commit;
      } catch {
        // The agent is in the middle of something. The next look, or the end of the turn, saves the work.
      }
    }
  }

  return { push, watch };
}
