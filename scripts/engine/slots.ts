import type { Tree } from "../model/tree.ts";

const turnsInProgress = (tree: Tree): number => tree.rows.filter(({ turn }) => turn).length;

/** How many turns may run at once: `--max-parallel`, or fewer after the account has refused one more agent. */
export class Slots {
  readonly #maxParallel: number;
  #ceiling: number;
  #freed = 0;
  #isRefused = false;

  constructor(maxParallel: number) {
    this.#maxParallel = maxParallel;
    this.#ceiling = maxParallel;
  }

  free(tree: Tree): number {
    return this.#ceiling - turnsInProgress(tree);
  }

  /** Whether a turn that must not wait may start beyond the limit. */
  get mayStretch(): boolean {
    return !this.#isRefused;
  }

  ticket(): number {
    return this.#freed;
  }

  /** A turn has ended. The account's limit is shared with agents that are not ours, so one more is worth a try. */
  freed(): void {
    this.#freed++;
    this.#isRefused = false;
    this.#ceiling = Math.min(this.#ceiling + 1, this.#maxParallel);
  }

  /** The account has refused a turn. True if one of ours holds a place or has left one since `ticket`. */
  refused(ticket: number, tree: Tree): boolean {
    const others = turnsInProgress(tree) - 1;
    this.#ceiling = Math.max(others, 1);
    this.#isRefused = true;
    return others > 0 || this.#freed > ticket;
  }
}
