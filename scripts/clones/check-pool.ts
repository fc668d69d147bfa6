// The clones in which checks and measurements run. No agent ever works in one.
import type { CloneTemplate } from "../git/clone-template.ts";
import { Clone } from "../git/clone.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { cloneName, type ClonePreparer, type CloneSpec, type StepOptions, type StepResult } from "./preparer.ts";

/** A prepared clone, for as long as `CheckPool.use` lends it. */
export interface CheckClone {
  clone: Clone;
  /** How `setup` went, if it had to run. */
  setup: StepResult | null;
  /** Its `$TMPDIR`, which starts empty but for what `setup` leaves. It has this path inside the sandbox too. */
  temporary: string;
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
    const { template, preparer } = this.#options;
    spec.signal.throwIfAborted();
    const clone = (spec.fresh ? undefined : this.#takeFree(await preparer.keyOf(spec))) ?? this.#make(spec.fresh);
    try {
      const setup = await preparer.prepare(clone, spec);
      const temporary = template.sandbox.temporaryOf(clone.folder);
      return await work({ clone, setup, temporary, run: (line, options) => preparer.runStep(clone, line, options) });
    } finally {
      this.#free.push(clone);
    }
  }

  /** One that needs no `setup`, or else the last that was used. */
  #takeFree(key: string | null): Clone | undefined {
    const ready = this.#free.findLastIndex((clone) => this.#options.preparer.isReady(clone, key));
    return this.#free.splice(ready, 1)[0];
  }

  /** An earlier engine may have left its clones. */
  #make(mustBeNew = false): Clone {
    const { folder, template } = this.#options;
    const clone = new Clone(new OwnFolder(folder), cloneName(folder, "check", ++this.#made), template, "checks");
    return mustBeNew && clone.exists ? this.#make(true) : clone;
  }
}
