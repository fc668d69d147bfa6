// Why turns are not moving, kept in a file so that `status` can say so without loading Temporal.
import { dirname } from "node:path";
import { OwnFolder } from "../../process/own-folder.ts";
import type { Mask } from "../../util/secrets.ts";
import { plural } from "../../util/text.ts";

/** `unclaimed`: queued for longer than a polling runner would take. `trouble`: the server or the remote is failing. */
export type Standing = "moving" | "queued" | "unclaimed" | { trouble: string };

export class Waiting {
  readonly #options: { file: string; mask: Mask; queue: string; runnerCommand: string };
  readonly #turns = new Map<string, Standing>();
  #written: string | null | undefined;

  constructor(options: { file: string; mask: Mask; queue: string; runnerCommand: string }) {
    this.#options = options;
  }

  /** Null when the turn is over. Returns whether the fleet as a whole seems to be missing. */
  set(id: string, standing: Standing | null): boolean {
    if (standing) this.#turns.set(id, standing);
    else this.#turns.delete(id);
    const { file, mask, queue, runnerCommand } = this.#options;
    const all = [...this.#turns.values()];
    const unclaimed = all.filter((one) => one === "unclaimed").length;
    const isDeserted = unclaimed > 0 && !all.includes("moving");
    // A runner with no free slot does not poll, so Temporal cannot tell one that serves other runs from none.
    const cause = isDeserted
      ? `No runner is polling ${queue}: none is running, or other runs fill them all. Start one with ${runnerCommand}.`
      : "Every runner's slots are taken.";
    const text =
      all.find((one) => typeof one === "object")?.trouble ??
      (unclaimed > 0 ? `${plural(unclaimed, "turn")} in the queue. ${cause}` : null);
    if (text !== this.#written) {
      const folder = new OwnFolder(dirname(file));
      if (text) folder.write(file, mask(text));
      else folder.remove(file);
    }
    this.#written = text;
    return isDeserted;
  }
}
