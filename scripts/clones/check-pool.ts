// The clones in which checks and measurements run. No agent ever works in one.
import { join } from "node:path";
import pLimit, { type LimitFunction } from "p-limit";
import { Clone } from "../git/clone.ts";
import type { CloneTemplate } from "../git/clone-template.ts";
import type { Furnisher, Furnishing, StepResult } from "./furnisher.ts";

export type RunStep = (line: string, onStdout?: (chunk: string) => void) => Promise<StepResult>;

export class CheckPool {
  readonly #options: { folder: string; template: CloneTemplate; furnisher: Furnisher };
  readonly #free: Clone[] = [];
  readonly #limit: LimitFunction;
  #made = 0;

  constructor(options: { folder: string; template: CloneTemplate; furnisher: Furnisher; size: number }) {
    this.#options = options;
    this.#limit = pLimit(options.size);
  }

  /** `use` gets a furnished clone's way to run a line, and how `setup` went. */
  run<T>(furnishing: Furnishing, use: (run: RunStep, setup: StepResult | null) => Promise<T>): Promise<T> {
    const { folder, template, furnisher } = this.#options;
    return this.#limit(async () => {
      furnishing.signal.throwIfAborted();
      const clone = this.#free.pop() ?? new Clone(join(folder, `check-${++this.#made}`), template);
      const setup = await furnisher.furnish(clone, furnishing);
      try {
        return await use(
          (line, onStdout) => furnisher.runStep(clone, line, { ...furnishing, ...(onStdout && { onStdout }) }),
          setup,
        );
      } finally {
        this.#free.push(clone);
      }
    });
  }
}
