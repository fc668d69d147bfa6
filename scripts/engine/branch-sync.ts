// Moves refs to where the journal says they are. The journal is the intent, so after a crash this just runs again.
import { ownRefOf } from "../git/branches.ts";
import type { CancelTimer } from "../util/clock.ts";
import { notify, type EngineContext } from "./context.ts";
import { despiteLostCommits } from "./lost-commits.ts";

/** Commits that arrive close together share one git transaction. */
const BATCH_MS = 100;

export class BranchSync {
  readonly #run: EngineContext;
  readonly #onFault: (error: unknown) => void;
  readonly #written = new Map<string, string>();
  readonly #skipped = new Set<string>();
  #queue: Promise<void> = Promise.resolve();
  #cancelTimer: CancelTimer | undefined;

  constructor(run: EngineContext, onFault: (error: unknown) => void) {
    this.#run = run;
    this.#onFault = onFault;
  }

  schedule(): void {
    this.#cancelTimer ??= this.#run.record.clock.after(BATCH_MS, () => void this.#write());
  }

  /** Also tries the skipped branches again, since the user may have left them by now. */
  flush(): Promise<void> {
    for (const branch of this.#skipped) this.#written.delete(branch);
    return this.#write();
  }

  #write(): Promise<void> {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    return (this.#queue = this.#queue
      .then(() => despiteLostCommits(this.#run, null, () => this.#writeChanged()))
      .catch(this.#onFault));
  }

  async #writeChanged(): Promise<void> {
    const run = this.#run;
    const changed = new Map<string, string>();
    for (const { branch, commit } of run.tree.rows)
      if (commit && this.#written.get(branch) !== commit) changed.set(branch, commit);
    if (changed.size === 0) return;
    run.record.sync();
    const skipped = await run.branches.write(changed);
    for (const [branch, commit] of changed) {
      this.#written.set(branch, commit);
      this.#skipped.delete(branch);
    }
    for (const { branch, why } of skipped) {
      this.#skipped.add(branch);
      notify(run, `${branch} was not moved, because ${why}. The run's own copy is ${ownRefOf(branch)}.`);
    }
  }
}
