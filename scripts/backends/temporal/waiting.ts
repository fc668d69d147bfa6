// Why a fleet's turns are not moving, from what is known of each of them.

/** `trouble`: the server or the remote is failing. */
export type Standing = "moving" | "queued" | { trouble: string };

/** Longer than a polling runner takes to pick a turn up. */
const PATIENCE_MS = 5000;

export class Waiting {
  readonly #noRunner: string;
  readonly #turns = new Map<string, { standing: Standing; since: number }>();
  #movedAt = -Infinity;

  constructor({ queue, runnerCommand }: { queue: string; runnerCommand: string }) {
    // A runner with no free slot does not poll, so Temporal cannot tell one that serves other runs from none.
    this.#noRunner = `No runner is polling ${queue}: none is running, or other runs fill them all. Start one with ${runnerCommand}.`;
  }

  /** `standing` is null when the turn is over. Returns what the run is now waiting for, if anything. */
  set(id: string, standing: Standing | null, now: number): string | null {
    const known = this.#turns.get(id);
    if (standing === "moving") this.#movedAt = now;
    if (standing) this.#turns.set(id, { standing, since: known?.standing === standing ? known.since : now });
    else this.#turns.delete(id);

    const all = [...this.#turns.values()];
    const trouble = all.map((one) => one.standing).find((one) => typeof one === "object")?.trouble;
    if (trouble) return trouble;
    if (!all.some((one) => one.standing === "queued" && now - one.since > PATIENCE_MS)) return null;
    return now - this.#movedAt > PATIENCE_MS
      ? this.#noRunner
      : "Turns are in the queue, as every runner's slots are taken.";
  }
}
