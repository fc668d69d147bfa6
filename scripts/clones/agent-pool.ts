// The clones in which agents work. An agent keeps its clone between turns, so that it finds its files and can reload
// its conversation. Each clone has a record beside it, from which a later engine can save a cut-off turn's edits.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { CloneTemplate } from "../git/clone-template.ts";
import { Clone } from "../git/clone.ts";
import { readText, writeWhole } from "../store/files.ts";
import type { ClonePreparer, CloneSpec, StepResult } from "./preparer.ts";
import { stampOf } from "./setup-output.ts";

interface CloneAssignment {
  agent: string;
  branch: string;
  /** Planners and verifiers leave nothing that is needed later. */
  keepsFiles: boolean;
  /** The last commit that is safe in the repository. */
  commit: string;
  /** An agent has been at work since that commit was saved. */
  unsaved: boolean;
  setup: string | null;
  /** What `setup` left for `git add` to find, with each file's stamp. It is committed only if the agent touches it. */
  furnished: [string, string][];
  mayHoldRepositories: boolean;
}

interface Slot {
  clone: Clone;
  assignment: CloneAssignment | null;
  busy: boolean;
}

export interface AgentPoolOptions {
  folder: string;
  /** Where a clone goes that holds commits which exist nowhere else. */
  keptFolder: string;
  template: CloneTemplate;
  preparer: ClonePreparer;
  copy: readonly string[];
  /** Past this many, an idle agent's clone is given to another. */
  size: number;
}

export class AgentPool {
  readonly #options: AgentPoolOptions;
  /** The longest idle first. */
  #slots: Slot[] = [];
  #made = 0;

  constructor(options: AgentPoolOptions) {
    this.#options = options;
    const names = existsSync(options.folder) ? readdirSync(options.folder) : [];
    for (const name of names.filter((one) => /^agent-\d+$/.test(one))) {
      const clone = new Clone(join(options.folder, name), options.template);
      this.#slots.push({ clone, assignment: readAssignment(clone), busy: false });
      this.#made = Math.max(this.#made, Number(name.slice("agent-".length)));
    }
  }

  /** Readies a clone for a turn, which must end in `leave`. `isSame` says that the agent worked in it before. */
  async enter(
    agent: string,
    keepsFiles: boolean,
    spec: CloneSpec,
  ): Promise<{ clone: Clone; isSame: boolean; setup: StepResult | null }> {
    const { preparer, copy } = this.#options;
    const { branch, commit } = spec;
    const own = this.#slotOf(agent);
    const slot = own ?? this.#vacantSlot();
    const { clone, assignment } = slot;
    slot.busy = true;
    try {
      if (own && assignment && keepsFiles && (await this.#carryOn(clone, spec))) {
        const isStale = spec.setup && (assignment.commit !== commit || assignment.setup !== spec.setup);
        const setup = isStale && spec.setup ? await preparer.runStep(clone, spec.setup, spec) : null;
        const furnished = isStale ? await this.#leftBySetup(clone) : assignment.furnished;
        this.#assign(slot, { ...assignment, commit, unsaved: true, setup: spec.setup, furnished });
        return { clone, isSame: true, setup };
      }
      this.#assign(slot, null);
      const setup = await preparer.prepare(clone, spec);
      const furnished = setup || copy.length > 0 ? await this.#leftBySetup(clone) : [];
      const facts = { setup: spec.setup, furnished, mayHoldRepositories: clone.hasSubmodules };
      this.#assign(slot, { agent, branch, keepsFiles, commit, unsaved: true, ...facts });
      return { clone, isSame: own !== undefined, setup };
    } catch (error) {
      // It holds no unsaved work, and may be in any state.
      await this.#discard(slot);
      throw error;
    }
  }

  /** Saves what the agent has done since `enter`, also in an engine that has died. Null if there is no such clone. */
  async leave(agent: string, message: string | null): Promise<string | null> {
    const slot = this.#slotOf(agent);
    if (!slot?.assignment) return null;
    const { clone, assignment } = slot;
    slot.busy = true;
    let { commit, mayHoldRepositories } = assignment;
    if (assignment.unsaved && message !== null) {
      await clone.mend(assignment.branch, commit);
      const paths = assignment.furnished.length > 0 ? await this.#touched(clone, assignment) : undefined;
      const saved = await clone.save({ branch: assignment.branch, start: commit, message, ...(paths && { paths }) });
      commit = saved.commit;
      mayHoldRepositories ||= saved.addedRepository;
    }
    this.#assign(slot, { ...assignment, commit, unsaved: false, mayHoldRepositories });
    slot.busy = false;
    this.#slots = [...this.#slots.filter((other) => other !== slot), slot];
    return commit;
  }

  /** Frees the agent's clone. If it holds work that is nowhere else, it leaves the pool, and its new path is returned. */
  async release(agent: string): Promise<string | null> {
    const slot = this.#slotOf(agent);
    if (!slot?.assignment) return null;
    const { clone, assignment } = slot;
    slot.busy = true;
    const holdsWork = async () =>
      (assignment.unsaved && assignment.keepsFiles) ||
      (assignment.mayHoldRepositories && (await clone.holdsUnpushedCommits()));
    if (existsSync(clone.folder) && (await holdsWork())) {
      const kept = join(this.#options.keptFolder, `${basename(dirname(clone.folder))}-${agent}`);
      mkdirSync(dirname(kept), { recursive: true });
      renameSync(clone.folder, kept);
      await this.#discard(slot);
      return kept;
    }
    this.#assign(slot, null);
    slot.busy = false;
    return null;
  }

  #slotOf(agent: string): Slot | undefined {
    return this.#slots.find(({ assignment }) => assignment?.agent === agent);
  }

  #vacantSlot(): Slot {
    const idle = this.#slots.filter(
      ({ busy, assignment }) => !busy && !assignment?.unsaved && !assignment?.mayHoldRepositories,
    );
    const evictable = this.#slots.length < this.#options.size ? [] : idle;
    const found =
      idle.findLast(({ assignment }) => !assignment) ??
      evictable.find(({ assignment }) => !assignment?.keepsFiles) ??
      evictable[0];
    if (found) return found;
    const clone = new Clone(join(this.#options.folder, `agent-${++this.#made}`), this.#options.template);
    const slot = { clone, assignment: null, busy: false };
    this.#slots.push(slot);
    return slot;
  }

  /** False if the files as they are stand in the way of the commit; a fresh checkout then does the job. */
  async #carryOn(clone: Clone, { branch, commit, branches }: CloneSpec): Promise<boolean> {
    try {
      await clone.continueAt(branch, commit, branches);
      return true;
    } catch {
      return false;
    }
  }

  async #leftBySetup(clone: Clone): Promise<CloneAssignment["furnished"]> {
    const { copy } = this.#options;
    clone.hide([]);
    const paths = await clone.uncommitted();
    clone.hide([...copy, ...(await clone.untracked()).filter((entry) => paths.some((path) => path.startsWith(entry)))]);
    return paths.map((path) => [path, stampOf(clone.folder, path)]);
  }

  async #touched(clone: Clone, { furnished }: CloneAssignment): Promise<string[]> {
    const { copy } = this.#options;
    const stamps = new Map(furnished);
    const isCopied = (path: string) => copy.some((entry) => path === entry || path.startsWith(`${entry}/`));
    const paths = await clone.withoutHiding(() => clone.uncommitted());
    return paths.filter((path) => !isCopied(path) && stamps.get(path) !== stampOf(clone.folder, path));
  }

  #assign(slot: Slot, assignment: CloneAssignment | null): void {
    slot.clone.git.assertAdmitted();
    slot.assignment = assignment;
    const record = `${slot.clone.folder}.json`;
    if (!assignment) return rmSync(record, { force: true });
    writeWhole(record, JSON.stringify(assignment));
  }

  async #discard(slot: Slot): Promise<void> {
    this.#assign(slot, null);
    this.#slots = this.#slots.filter((other) => other !== slot);
    await slot.clone.discard();
  }
}

function readAssignment({ folder }: Clone): CloneAssignment | null {
  return JSON.parse(readText(`${folder}.json`) || "null") as CloneAssignment | null;
}
