// The clones in which agents work. An agent keeps its clone between turns, so that it finds its files and can reload
// its conversation.
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { CloneTemplate } from "../git/clone-template.ts";
import { Clone } from "../git/clone.ts";
import type { Leftover } from "../git/leftovers.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { isWithin } from "../process/sandbox/rules.ts";
import { errorCode, errorMessage } from "../util/errors.ts";
import { readAssignment, writeAssignment, type CloneAssignment } from "./assignment.ts";
import { isCopyable } from "./copy-files.ts";
import { ignoredWork } from "./ignored-work.ts";
import { foldersAbove, type TaskWords } from "./named-files.ts";
import { cloneName, type ClonePreparer, type CloneSpec, type SetupWatcher, type StepResult } from "./preparer.ts";
import { digestAt, withoutRewrites } from "./setup-edits.ts";
import { stampOf } from "./setup-output.ts";

interface Slot {
  clone: Clone;
  assignment: CloneAssignment | null;
  busy: boolean;
}

export interface Entered {
  clone: Clone;
  /** The agent has worked in it before. */
  isSame: boolean;
  /** How `setup` went, if it had to run. */
  setup: StepResult | null;
}

/** For an agent whose files are not kept, and that may start before `setup` has ended. */
export interface EntryWatcher extends Omit<SetupWatcher, "onStart"> {
  onStart: (early: Entered) => void;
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
    for (const name of names.filter((one) => /^agent-\d+(-[0-9a-f]+)?$/.test(one))) {
      const clone = new Clone(this.#folder, name, options.template, "agents");
      const assignment = readAssignment(this.#folder, name);
      if (assignment === "damaged") this.#unknown.push(clone);
      else this.#slots.push({ clone, assignment, busy: false });
      this.#made = Math.max(this.#made, parseInt(name.slice("agent-".length)));
    }
  }

  /** Readies a clone for a turn, which must end in `leave`. */
  async enter(agent: string, keepsFiles: boolean, spec: CloneSpec, watcher?: EntryWatcher): Promise<Entered> {
    const { preparer } = this.#options;
    const { branch, commit } = spec;
    const key = await preparer.keyOf(spec);
    const own = this.#slotOf(agent);
    const slot = own ?? this.#vacantSlot(key);
    const { clone, assignment } = slot;
    const setupFacts = async (result: StepResult | null) => ({
      ...(!watcher && (spec.setup || preparer.addsFiles) ? await this.#leftBySetup(clone) : { furnished: [] }),
      setup: spec.setup,
      setupKey: result?.passed === false ? null : key,
      preparedAt: Date.now(),
    });
    slot.busy = true;
    try {
      if (own && assignment && keepsFiles && (await this.#carryOn(clone, spec))) {
        const hasOtherInputs = assignment.commit !== commit && (key === null || key !== assignment.setupKey);
        const line = assignment.setup !== spec.setup || hasOtherInputs ? spec.setup : null;
        const setup = line ? await preparer.runStep(clone, line, spec) : null;
        const facts = setup && (await setupFacts(setup));
        this.#assign(slot, { ...assignment, commit, unsaved: true, setup: spec.setup, ...facts });
        return { clone, isSame: true, setup };
      }
      this.#assign(slot, null);
      const isSame = own !== undefined;
      const setup = await preparer
        .prepare(clone, spec, watcher && { ...watcher, onStart: () => watcher.onStart({ clone, isSame, setup: null }) })
        .catch((error: unknown) => {
          // The agent is at work there, and keeps its clone whatever becomes of `setup`.
          if (!watcher?.hasBegunWork()) throw error;
          return { passed: false, code: null, ending: "was stopped", output: errorMessage(error) };
        });
      const facts = { ...(await setupFacts(setup)), mayHoldRepositories: clone.hasSubmodules };
      this.#assign(slot, { agent, branch, keepsFiles, commit, unsaved: true, ...facts });
      return { clone, isSame, setup };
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

  /**
   * Saves what the agent has done since `enter`, also in an engine that has died. Null if there is no such clone.
   * `amend` has the clone once the work is safe, and returns the commit that is to stand.
   */
  async leave(
    agent: string,
    message: string,
    task?: TaskWords,
    amend?: (clone: Clone, commit: string) => Promise<string>,
  ): Promise<{ commit: string; leftovers: Leftover[] } | null> {
    const slot = this.#slotOf(agent);
    if (!slot?.assignment) return null;
    slot.busy = true;
    const { clone, assignment } = slot;
    let saved = assignment.unsaved ? await this.#save(clone, assignment, message, task) : assignment;
    if (amend) {
      this.#assign(slot, { ...saved, unsaved: false });
      saved = { ...saved, commit: await amend(clone, saved.commit) };
    }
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
    const choosePaths = furnished.length > 0 ? () => this.#touched(clone, assignment, task) : null;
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
    const kept = new OwnFolder(keptFolder);
    try {
      this.#folder.move(slot.clone.name, kept, name);
    } catch (error) {
      if (errorCode(error) !== "EXDEV") throw error;
      kept.copyIn(slot.clone.folder, name, { verbatimSymlinks: true, filter: isCopyable });
    }
    await this.#discard(slot);
    return join(keptFolder, name);
  }

  #slotOf(agent: string): Slot | undefined {
    return this.#slots.find(({ assignment }) => assignment?.agent === agent);
  }

  #vacantSlot(key: string | null): Slot {
    const idle = this.#slots.filter(
      ({ busy, assignment }) => !busy && !assignment?.unsaved && !assignment?.mayHoldRepositories,
    );
    const evictable = this.#slots.length < this.#options.size ? [] : idle;
    const found =
      idle.findLast(({ assignment, clone }) => !assignment && this.#options.preparer.isReady(clone, key)) ??
      idle.findLast(({ assignment }) => !assignment) ??
      evictable.find(({ assignment }) => !assignment?.keepsFiles) ??
      evictable[0];
    if (found) return found;
    const clone = new Clone(
      this.#folder,
      cloneName(this.#folder.path, "agent", ++this.#made),
      this.#options.template,
      "agents",
    );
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

  async #leftBySetup(clone: Clone): Promise<Pick<CloneAssignment, "furnished" | "rewritten">> {
    const { copy } = this.#options;
    clone.hide([]);
    const paths = await clone.uncommitted();
    const untracked = new Set((await clone.untracked()).map((entry) => entry.replace(/\/$/, "")));
    const entryOf = (path: string) => [...foldersAbove(path), path].find((one) => untracked.has(one));
    clone.hide([...new Set([...copy, ...paths.flatMap((path) => entryOf(path) ?? [])])]);
    return {
      furnished: paths.map((path) => [path, stampOf(clone.folder, path)]),
      rewritten: paths.filter((path) => !entryOf(path)).map((path) => [path, digestAt(clone, path)]),
    };
  }

  async #touched(clone: Clone, assignment: CloneAssignment, task: TaskWords | undefined): Promise<string[]> {
    const { commit: start, furnished, rewritten = [] } = assignment;
    const stamps = new Map(furnished);
    const isCopied = (path: string) => this.#options.copy.some((entry) => isWithin(path, entry));
    const isAsSetupLeftIt = (path: string) => stamps.get(path) === stampOf(clone.folder, path);
    const uncommitted = await clone.withoutHiding(() => clone.uncommitted());
    // Git refuses a path behind a link. Staging the link takes it away.
    const isReachable = (path: string) => !clone.files.linkAt(dirname(path));
    const touched = uncommitted.filter((path) => !isCopied(path) && isReachable(path) && !isAsSetupLeftIt(path));
    return withoutRewrites(clone, { start, rewritten, touched, uncommitted, task, isAsSetupLeftIt });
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
