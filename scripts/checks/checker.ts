// Runs shell checks on a commit, in a clone that holds nothing but that commit and what `setup` makes of it.
import type { CheckPool } from "../clones/check-pool.ts";
import type { StepResult } from "../clones/preparer.ts";
import type { Evidence } from "../model/schemas/state.ts";
import { BOUNDS } from "../util/bounds.ts";
import type { Mask } from "../util/secrets.ts";
import { keepEnd, printable } from "../util/text.ts";
import type { Vault } from "../util/vault.ts";

export interface CheckRun {
  commit: string;
  setup: string | null;
  /** The scope's result; see `CloneSpec.acceptedCommit`. */
  acceptedCommit: string;
  /** Branches that a check may want to compare with. */
  branches: Record<string, string>;
  timeoutSec: number;
  signal: AbortSignal;
  /** Gets each step's whole output. */
  log(text: string): void;
}

/** Runs a line and gives the evidence for it. */
export type Check = (gate: Evidence["gate"], line: string, onStdout?: (chunk: string) => void) => Promise<Evidence>;

/** Some work in a prepared clone, which gives one piece of evidence. */
export type Step = (check: Check) => Promise<Evidence>;

/** Where lines really run. All else that the checker does is a rule. */
type CheckClones = Pick<CheckPool, "use">;

/** Gives a mask for what is printed on a commit, such as the text of its encrypted files. */
export type MaskAfter = (commit: string) => Promise<Mask>;

export class Checker {
  readonly #pool: CheckClones;
  readonly #vault: Vault;
  readonly #maskAfter: MaskAfter | undefined;
  readonly #known = new Map<string, Evidence>();

  constructor(pool: CheckClones, vault: Vault, maskAfter?: MaskAfter) {
    this.#maskAfter = maskAfter;
    this.#pool = pool;
    this.#vault = vault;
  }

  /** What `steps` find, in order, in one prepared clone or, if `setup` fails, the evidence of that. */
  async inClone(run: CheckRun, steps: readonly Step[]): Promise<Evidence[]> {
    const mask = this.#maskAfter ? await this.#maskAfter(run.commit) : String;
    const evidenceOf = (gate: Evidence["gate"], name: string, { passed, ending, output }: StepResult): Evidence => {
      run.log(`$ ${name}\n${output}\n[${ending}, on ${run.commit}]\n\n`);
      const tail = keepEnd(this.#vault.mask(mask(printable(output))).trim(), BOUNDS.evidenceChars);
      return { gate, name, passed, detail: passed ? "" : `${ending}\n${tail}`.trim() };
    };
    return this.#pool.use({ ...run, branch: "check", setup: this.#vault.opened(run.setup) }, async (lent) => {
      const { setup } = lent;
      const setupEvidence = setup && evidenceOf("setup", run.setup ?? "", setup);
      if (setupEvidence?.passed === false) return [setupEvidence];
      const check: Check = async (gate, line, onStdout) =>
        evidenceOf(gate, line, await lent.run(this.#vault.opened(line), { ...run, ...(onStdout && { onStdout }) }));
      const found: Evidence[] = [];
      for (const step of steps) found.push(await step(check));
      return found;
    });
  }

  /** One piece of evidence for each line, with the gate `setup` if that failed. A failure is tried once more, and results are remembered by commit. */
  async measure(run: CheckRun, lines: readonly string[]): Promise<Evidence[]> {
    const known = lines.flatMap((line) => this.recall(run, line) ?? []);
    if (known.length === lines.length) return known;
    const first = await this.#runAll(run, lines);
    // From the first line again, since a later check may need what an earlier one built.
    const second = await this.#runAll(run, lines.slice(0, first.findLastIndex(({ passed }) => !passed) + 1));
    const results = first.map((one, index) =>
      !one.passed && second[index]?.passed ? { ...second[index], flaky: true } : one,
    );
    for (const result of results) this.#known.set(keyOf(run, result.name), result);
    return results;
  }

  recall(run: Pick<CheckRun, "commit" | "setup">, line: string): Evidence | undefined {
    return this.#known.get(keyOf(run, line));
  }

  async #runAll(run: CheckRun, lines: readonly string[]): Promise<Evidence[]> {
    if (lines.length === 0) return [];
    const steps = lines.map(
      (line): Step =>
        (check) =>
          check("check", line),
    );
    const results = await this.inClone(run, steps);
    const [setup] = results;
    if (setup?.gate !== "setup") return results;
    return lines.map((name) => ({
      gate: "setup",
      name,
      passed: false,
      detail: `setup (${setup.name}) ${setup.detail}`,
    }));
  }
}

const keyOf = ({ commit, setup }: Pick<CheckRun, "commit" | "setup">, line: string) =>
  JSON.stringify([commit, setup, line]);

/** Whether a check that fails was no better before. One that could run before, and now cannot, is worse. */
export const wasAsRed = (after: Evidence, before: Evidence | undefined): boolean =>
  before?.passed === false && (after.gate !== "setup" || before.gate === "setup");
