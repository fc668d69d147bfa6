// The clones in which checks and measurements run. No agent ever works in one.
import pLimit, { type LimitFunction } from "p-limit";
import type { CloneTemplate } from "../git/clone-template.ts";
import { Clone } from "../git/clone.ts";
import { OwnFolder } from "../process/own-folder.ts";
import type { ClonePreparer, CloneSpec, StepResult } from "./preparer.ts";

export type RunStep = (line: string, onStdout?: (chunk: string) => void) => Promise<StepResult>;

export class CheckPool {
  readonly #options: { folder: string; template: CloneTemplate; preparer: ClonePreparer };
  readonly #free: Clone[] = [];
  readonly #limit: LimitFunction;
  #made = 0;

  constructor(options: { folder: string; template: CloneTemplate; preparer: ClonePreparer; size: number }) {
    this.#options = options;
    this.#limit = pLimit(options.size);
  }

  /** `use` gets a prepared clone's way to run a line, and how `setup` went. */
  run<T>(spec: CloneSpec, use: (run: RunStep, setup: StepResult | null) => Promise<T>): Promise<T> {
    const { folder, template, preparer } = this.#options;
    return this.#limit(async () => {
      spec.signal.throwIfAborted();
      const clone = this.#free.pop() ?? new Clone(new OwnFolder(folder), `check-${++this.#made}`, template, "checks");
      try {
        const setup = await preparer.prepare(clone, spec);
        return await use(
          (line, onStdout) => preparer.runStep(clone, line, { ...spec, ...(onStdout && { onStdout }) }),
          setup,
        );
      } finally {
        this.#free.push(clone);
      }
    });
  }
}
