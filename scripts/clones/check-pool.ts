// The clones in which checks and measurements run. No agent ever works in one.
import type { CloneTemplate } from "../git/clone-template.ts";
import { Clone } from "../git/clone.ts";
import { OwnFolder } from "../process/own-folder.ts";
import type { ClonePreparer, CloneSpec, StepOptions, StepResult } from "./preparer.ts";

/** A prepared clone, for as long as `CheckPool.use` lends it. */
export interface CheckClone {
  clone: Clone;
  /** How `setup` went, if it ran. */
  setup: StepResult | null;
  run(line: string, options: StepOptions): Promise<StepResult>;
}

export class CheckPool {
  readonly #options: { folder: string; template: CloneTemplate; preparer: ClonePreparer };
  readonly #free: Clone[] = [];
  #made = 0;

  constructor(options: { folder: string; template: CloneTemplate; preparer: ClonePreparer }) {
    this.#options = options;
  }

  /** Makes as many clones as are wanted at once. One that is `fresh` has never been used. */
  async use<T>(spec: CloneSpec & { fresh?: boolean }, work: (lent: CheckClone) => Promise<T>): Promise<T> {
    const { folder, template, preparer } = this.#options;
    spec.signal.throwIfAborted();
    const used = spec.fresh ? undefined : this.#free.pop();
    const clone = used ?? new Clone(new OwnFolder(folder), `check-${++this.#made}`, template, "checks");
    try {
      const setup = await preparer.prepare(clone, spec);
      return await work({ clone, setup, run: (line, options) => preparer.runStep(clone, line, options) });
    } finally {
      this.#free.push(clone);
    }
  }
}
