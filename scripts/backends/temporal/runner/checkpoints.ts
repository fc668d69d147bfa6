// Pushes an agent's commits while it works, so that they outlive its machine.
import { setTimeout as sleep } from "node:timers/promises";
import type { Git } from "../../../git/git.ts";
import { advance } from "../../../git/history.ts";
import type { PushResult } from "../../../git/pusher.ts";

const LOOK_EVERY_MS = 3000;

export class Checkpoints {
  readonly #git: Git;
  readonly #start: string;
  readonly #push: (commit: string) => Promise<PushResult>;
  /** The latest commit that was sent. A push that failed may have arrived, so the next must descend from it too. */
  #tip: string;

  constructor(git: Git, start: string, push: (commit: string) => Promise<PushResult>) {
    this.#git = git;
    this.#start = start;
    this.#tip = start;
    this.#push = push;
  }

  async push(commit: string): Promise<PushResult> {
    this.#tip = await advance(this.#git, this.#tip, commit);
    return this.#push(this.#tip);
  }

  /** Follows `branch` in the clone at `folder` until `signal`. */
  async watch(folder: string, branch: string, signal: AbortSignal): Promise<void> {
    const clone = this.#git.at(folder);
    let pushed = this.#start;
    while (await sleep(LOOK_EVERY_MS, true, { signal }).catch(() => false)) {
      try {
        const commit = await clone.text(["rev-parse", "--verify", `refs/heads/${branch}^{commit}`]);
        if (commit === pushed) continue;
        await clone.copyCommits(this.#git, { since: this.#start, commit });
        if ((await this.push(commit)).ok) pushed = commit;
      } catch {
        // The agent is in the middle of something. The next look, or the end of the turn, saves the work.
      }
    }
  }
}
