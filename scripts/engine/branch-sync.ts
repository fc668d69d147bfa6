// Moves refs to where the journal says they are. The journal is the intent, so after a crash this just runs again.
import { ownRefOf } from "../git/branches.ts";
import type { CancelTimer } from "../util/clock.ts";
import { notify, type EngineContext } from "./context.ts";
import { despiteLostCommits } from "./lost-commits.ts";

/** Commits that arrive close together share one git transaction. */
const BATCH_MS = 100;
/** The least time between two, since each takes two starts of git, and a busy run always has a branch to move. */
const PAUSE_MS = 600;

export class BranchSync {
  readonly #run: EngineContext;
  readonly #onFault: (error: unknown) => void;
  readonly #written = new Map<string, string>();
  readonly #skipped = new Set<string>();
  /** By branch, the commit that its row had when a newer one was held for it. Writing that would undo the hold. */
  readonly #outdated = new Map<string, string | null>();
  #queue: Promise<void> = Promise.resolve();
  #cancelTimer: CancelTimer | undefined;
  #movedAt = -Infinity;

  constructor(run: EngineContext, onFault: (error: unknown) => void) {
    this.#run = run;
    this.#onFault = onFault;
  }

  schedule(): void {
    const { clock } = this.#run.record;
    const wait = Math.max(BATCH_MS, this.#movedAt + PAUSE_MS - clock.now());
    this.#cancelTimer ??= clock.after(wait, () => void this.#write());
  }

  /** `BranchWriter.hold`, in its turn among the moves, since a task's commit is held by the ref that they write. */
  hold(name: string, commit: string | null): Promise<void> {
    const row = this.#run.tree.rows.find(({ branch }) => branch === name);
    if (row && row.commit !== commit) this.#outdated.set(name, row.commit);
    const held = this.#queue.then(() => this.#run.branches.hold(name, commit));
    this.#queue = held.catch(() => {});
    return held;
  }

  /** Also tries the skipped branches again, since the user may have left them by now. */
  flush(): Promise<void> {
    for (const branch of this.#skipped) this.#written.delete(branch);
    this.#outdated.clear();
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
      if (commit && this.#written.get(branch) !== commit && this.#outdated.get(branch) !== commit)
        changed.set(branch, commit);
    if (changed.size === 0) return;
    this.#movedAt = run.record.clock.now();
    run.record.sync();
    const skipped = await run.branches.write(changed);
    for (const [branch, commit] of changed) {
      this.#written.set(branch, commit);
      this.#skipped.delete(branch);
    }
    for (const { branch, why } of skipped) {
      this.#skipped.add(branch);
      notify(run, `${branch} was not moved, because ${why}. The run's own copy is ${ownRefOf(branch)}.`, {
        kind: "branch",
        id: branch,
      });
    }
    const branches = [...this.#skipped].sort().map((branch) => ({ branch, ref: ownRefOf(branch) }));
    if (JSON.stringify(branches) !== JSON.stringify(run.tree.state.laggingBranches ?? []))
      run.record.write({ type: "branches_lag", branches });
  }
}
