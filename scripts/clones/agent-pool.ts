// The clones in which agents work. An agent keeps its clone between turns, so that it finds its files and can reload
// its conversation.
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { CloneTemplate } from "../git/clone-template.ts";
import { Clone } from "../git/clone.ts";
import type { Leftover } from "../git/leftovers.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { readAssignment, writeAssignment, type CloneAssignment } from "./assignment.ts";
import { ignoredWork } from "./ignored-work.ts";
import { isWithin, type TaskWords } from "./named-files.ts";
import type { ClonePreparer, CloneSpec, StepResult } from "./preparer.ts";
import { stampOf } from "./setup-output.ts";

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
  readonly #folder: OwnFolder;
  /** The longest idle first. */
  #slots: Slot[] = [];
  /** Clones whose records cannot be read. Any of them may hold work. */
  readonly #unknown: Clone[] = [];
  #made = 0;

  constructor(options: AgentPoolOptions) {
    this.#options = options;
    this.#folder = new OwnFolder(options.folder);
    const names = existsSync(options.folder) ? readdirSync(options.folder) : [];
    for (const name of names.filter((one) => /^agent-\d+$/.test(one))) {
      const clone = new Clone(this.#folder, name, options.template, "agents");
      const assignment = readAssignment(this.#folder, name);
      if (assignment === "damaged") this.#unknown.push(clone);
      else this.#slots.push({ clone, assignment, busy: false });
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
        const facts = isStale && { furnished: await this.#leftBySetup(clone), preparedAt: Date.now() };
        this.#assign(slot, { ...assignment, commit, unsaved: true, setup: spec.setup, ...facts });
        return { clone, isSame: true, setup };
      }
      this.#assign(slot, null);
      const setup = await preparer.prepare(clone, spec);
      const furnished = setup || copy.length > 0 ? await this.#leftBySetup(clone) : [];
      const facts = { setup: spec.setup, furnished, preparedAt: Date.now(), mayHoldRepositories: clone.hasSubmodules };
      this.#assign(slot, { agent, branch, keepsFiles, commit, unsaved: true, ...facts });
      return { clone, isSame: own !== undefined, setup };
    } catch (error) {
      // It holds no unsaved work, and may be in any state.
      await this.#discard(slot);
      throw error;
    }
  }

  /** Frees the clone of an agent whose edits are never kept. */
  leaveUnsaved(agent: string): void {
    const slot = this.#slotOf(agent);
    if (slot?.assignment) this.#rest(slot, slot.assignment);
  }

  /** Saves what the agent has done since `enter`, also in an engine that has died. Null if there is no such clone. */
  async leave(
    agent: string,
    message: string,
    task?: TaskWords,
  ): Promise<{ commit: string; leftovers: Leftover[] } | null> {
    const slot = this.#slotOf(agent);
    if (!slot?.assignment) return null;
    slot.busy = true;
    const { clone, assignment } = slot;
    const saved = assignment.unsaved ? await this.#save(clone, assignment, message, task) : assignment;
    this.#rest(slot, saved);
    return { commit: saved.commit, leftovers: saved.leftovers ?? [] };
  }

  /** Copies a commit that `leave` returned to the repository again. */
  async restore(agent: string, range: { since: string; commit: string }): Promise<boolean> {
    return (await this.#slotOf(agent)?.clone.restore(range)) ?? false;
  }

  /** Frees the agent's clone. Those that may hold work which is nowhere else leave the pool; their new paths are returned. */
  async release(agent: string): Promise<string[]> {
    const slot = this.#slotOf(agent);
    if (slot) slot.busy = true;
    const kept: string[] = [];
    for (const clone of this.#unknown.splice(0)) kept.push(await this.#keep({ clone, assignment: null, busy: true }));
    if (!slot?.assignment) return kept;
    const { clone, assignment } = slot;
    const holdsWork = async () =>
      (assignment.unsaved && assignment.keepsFiles) ||
      (assignment.mayHoldRepositories && (await clone.holdsUnpushedWork()));
    if (clone.exists && (await holdsWork())) return [...kept, await this.#keep(slot)];
    this.#assign(slot, null);
    slot.busy = false;
    return kept;
  }

  async #save(clone: Clone, assignment: CloneAssignment, message: string, task?: TaskWords): Promise<CloneAssignment> {
    const { branch, commit: start, keepsFiles, furnished, preparedAt = 0 } = assignment;
    const choosePaths = furnished.length > 0 ? () => this.#touched(clone, assignment) : null;
    const { commit, addedRepository, leftovers, untracked } = await clone.save({
      branch,
      start,
      message,
      preparedAt,
      choosePaths,
    });
    if (task)
      leftovers.push(...(await ignoredWork(clone, { task, copy: this.#options.copy, preparedAt, commit, untracked })));
    const mayHoldRepositories = assignment.mayHoldRepositories || addedRepository;
    return { ...assignment, commit, leftovers: keepsFiles ? leftovers : [], mayHoldRepositories };
  }

  #rest(slot: Slot, assignment: CloneAssignment): void {
    this.#assign(slot, { ...assignment, unsaved: false });
    slot.busy = false;
    this.#slots = [...this.#slots.filter((other) => other !== slot), slot];
  }

  async #keep(slot: Slot): Promise<string> {
    const { keptFolder, folder } = this.#options;
    const name = `${basename(folder)}-${slot.assignment?.agent ?? randomUUID().slice(0, 8)}`;
    this.#folder.move(slot.clone.name, new OwnFolder(keptFolder), name);
    await this.#discard(slot);
    return join(keptFolder, name);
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
    const clone = new Clone(this.#folder, `agent-${++this.#made}`, this.#options.template, "agents");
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
    const isCopied = (path: string) => copy.some((entry) => isWithin(path, entry));
    const paths = await clone.withoutHiding(() => clone.uncommitted());
    // Git refuses a path behind a link. Staging the link takes it away.
    const isReachable = (path: string) => !clone.files.linkAt(dirname(path));
    return paths.filter(
      (path) => !isCopied(path) && isReachable(path) && stamps.get(path) !== stampOf(clone.folder, path),
    );
  }

  #assign(slot: Slot, assignment: CloneAssignment | null): void {
    slot.clone.git.assertAdmitted();
    slot.assignment = assignment;
    writeAssignment(this.#folder, slot.clone.name, assignment);
  }

  async #discard(slot: Slot): Promise<void> {
    this.#assign(slot, null);
    this.#slots = this.#slots.filter((other) => other !== slot);
    await slot.clone.discard();
  }
}
