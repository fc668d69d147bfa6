// The clones in which checks and measurements run. No agent ever works in one.
import { join } from "node:path";
import type { CloneTemplate } from "../git/clone-template.ts";
import { Clone } from "../git/clone.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { readText } from "../store/files.ts";
import {
  cloneName,
  type ClonePreparer,
  type CloneSpec,
  type SetupWatcher,
  type StepOptions,
  type StepResult,
} from "./preparer.ts";

/** A prepared clone, for as long as `CheckPool.use` lends it. */
export interface CheckClone {
  clone: Clone;
  /** How `setup` went, if it had to run. */
  setup: StepResult | null;
  /** Its `$TMPDIR`, which starts empty but for what `setup` leaves. It has this path inside the sandbox too. */
  temporary: string;
  /** It is the clone that was kept under the label asked for, exactly as it was left. */
  isKept: boolean;
  run(line: string, options: StepOptions): Promise<StepResult>;
  /** Keeps the clone from all who do not ask for this label, also in the next engine. Null ends that. */
  keep(label: string | null): void;
}

interface CheckCloneSpec extends CloneSpec {
  /** A clone that has never been used. */
  fresh?: boolean;
  /** The label of a clone to go on in, if it is still there. */
  kept?: string | undefined;
  watcher?: SetupWatcher;
}

const KEPT_FILE = "kept.txt";

export class CheckPool {
  readonly #options: { folder: string; template: CloneTemplate; preparer: ClonePreparer };
  readonly #free: Clone[] = [];
  /** The label of each clone that is kept, by the clone's name. */
  readonly #labels: Map<string, string>;
  /** Those that an earlier engine kept. */
  readonly #inherited: Set<string>;
  #made = 0;

  constructor(options: { folder: string; template: CloneTemplate; preparer: ClonePreparer }) {
    this.#options = options;
    const lines = readText(join(options.folder, KEPT_FILE))?.matchAll(/^(check-[\w-]+) (\w+)$/gm) ?? [];
    this.#labels = new Map([...lines].map(([, name = "", label = ""]) => [name, label]));
    this.#inherited = new Set(this.#labels.keys());
    for (const name of this.#inherited) this.#free.push(this.#cloneCalled(name));
  }

  /** Makes as many clones as are wanted at once. */
  async use<T>(spec: CheckCloneSpec, work: (lent: CheckClone) => Promise<T>): Promise<T> {
    const { template, preparer } = this.#options;
    spec.signal.throwIfAborted();
    const kept = this.#take(({ name, exists }) => exists && !!spec.kept && this.#labels.get(name) === spec.kept);
    const clone =
      kept ?? (spec.fresh ? undefined : this.#takeFree(await preparer.keyOf(spec))) ?? this.#make(spec.fresh);
    try {
      return await work({
        clone,
        setup: kept ? null : await preparer.prepare(clone, spec, spec.watcher),
        temporary: template.sandbox.temporaryOf(clone.folder),
        isKept: !!kept,
        run: (line, options) => preparer.runStep(clone, line, options),
        keep: (label) => this.#label(clone.name, label),
      });
    } finally {
      this.#free.push(clone);
    }
  }

  letGo(labels: readonly string[]): void {
    for (const [name, label] of this.#labels) if (labels.includes(label)) this.#label(name, null);
  }

  #label(name: string, label: string | null): void {
    if ((this.#labels.get(name) ?? null) === label) return;
    if (label) this.#labels.set(name, label);
    else this.#labels.delete(name);
    new OwnFolder(this.#options.folder).write(
      KEPT_FILE,
      [...this.#labels].map((pair) => `${pair.join(" ")}\n`).join(""),
    );
  }

  #take(fits: (clone: Clone) => boolean): Clone | undefined {
    const at = this.#free.findLastIndex(fits);
    return at < 0 ? undefined : this.#free.splice(at, 1)[0];
  }

  /** One that needs no `setup`, or else the last that was used. */
  #takeFree(key: string | null): Clone | undefined {
    const isFree = ({ name }: Clone) => !this.#labels.has(name);
    return this.#take((clone) => isFree(clone) && this.#options.preparer.isReady(clone, key)) ?? this.#take(isFree);
  }

  /** An earlier engine may have left its clones. */
  #make(mustBeNew = false): Clone {
    const name = cloneName(this.#options.folder, "check", ++this.#made);
    const clone = this.#cloneCalled(name);
    return this.#inherited.has(name) || (mustBeNew && clone.exists) ? this.#make(mustBeNew) : clone;
  }

  #cloneCalled(name: string): Clone {
    return new Clone(new OwnFolder(this.#options.folder), name, this.#options.template, "checks");
  }
}
