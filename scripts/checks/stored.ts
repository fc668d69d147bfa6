// Finished checks, kept under logs/ so that `resume` runs none that passed again. Losing the files costs only time.
import type { Workspace } from "../store/workspace.ts";
import type { CheckResult } from "./result.ts";

export interface Stored extends CheckResult {
  /** See `CheckOptions.asker`. */
  asker: string;
  /** The limit under which it ran. */
  timeoutSec: number;
}

/** A report can be large, so only the latest results stay in memory. */
const IN_MEMORY = 24;
const MAX_BYTES = 200_000_000;

export class StoredResults {
  readonly #workspace: Workspace;
  readonly #latest = new Map<string, Stored>();
  /** By a check's line, how often it has failed in company and then passed alone. */
  readonly #clashes: Map<string, number>;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
    this.#clashes = new Map(this.#read<[string, number][]>("clashes"));
  }

  get(key: string): Stored | undefined {
    return this.#latest.get(key) ?? this.#read<Stored>(key);
  }

  set(key: string, result: Stored): void {
    this.#write(key, result);
    this.#latest.delete(key);
    this.#latest.set(key, result);
    for (const old of [...this.#latest.keys()].slice(0, -IN_MEMORY)) this.#latest.delete(old);
  }

  clashesOf(line: string): number {
    return this.#clashes.get(line) ?? 0;
  }

  countClash(line: string): void {
    this.#clashes.set(line, this.clashesOf(line) + 1);
    this.#write("clashes", [...this.#clashes]);
  }

  #write(name: string, value: unknown): void {
    this.#workspace.fs.write(this.#file(name), JSON.stringify(value));
  }

  #read<T>(name: string): T | undefined {
    const text = this.#workspace.fs.readText(this.#file(name), MAX_BYTES);
    try {
      return text ? (JSON.parse(text) as T) : undefined;
    } catch {
      // A power cut can leave half a file.
      return undefined;
    }
  }

  #file(name: string): string {
    return this.#workspace.file("logs", "checks", `${name}.json`);
  }
}
