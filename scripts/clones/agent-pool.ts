// The clones in which agents work. An agent keeps its clone between turns, so that it finds its files and can reload
// its conversation. Each clone has a record beside it, from which a later engine can save a cut-off turn's edits.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Clone } from "../git/clone.ts";
import type { CloneTemplate } from "../git/clone-template.ts";
import type { Furnisher, Furnishing, StepResult } from "./furnisher.ts";
import { stampOf } from "./stamps.ts";

interface Tenancy {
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
  tenancy: Tenancy | null;
  busy: boolean;
}

export interface AgentPoolOptions {
  folder: string;
  /** Where a clone goes that holds commits which exist nowhere else. */
  keptFolder: string;
  template: CloneTemplate;
  furnisher: Furnisher;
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
      this.#slots.push({ clone, tenancy: readTenancy(clone), busy: false });
      this.#made = Math.max(this.#made, Number(name.slice("agent-".length)));
    }
  }

  /** Readies a clone for a turn, which must end in `leave`. `isSame` says that the agent worked in it before. */
  async enter(
    agent: string,
    keepsFiles: boolean,
    furnishing: Furnishing,
  ): Promise<{ clone: Clone; isSame: boolean; setup: StepResult | null }> {
    const { furnisher, copy } = this.#options;
    const { branch, commit } = furnishing;
    const own = this.#slotOf(agent);
    const slot = own ?? this.#vacantSlot();
    const { clone, tenancy } = slot;
    slot.busy = true;
    try {
      if (own && tenancy && keepsFiles && (await this.#carryOn(clone, furnishing))) {
        const isStale = furnishing.setup && (tenancy.commit !== commit || tenancy.setup !== furnishing.setup);
        const setup = isStale && furnishing.setup ? await furnisher.runStep(clone, furnishing.setup, furnishing) : null;
        const furnished = isStale ? await this.#furnished(clone) : tenancy.furnished;
        this.#setTenancy(slot, { ...tenancy, commit, unsaved: true, setup: furnishing.setup, furnished });
        return { clone, isSame: true, setup };
      }
      this.#setTenancy(slot, null);
      const setup = await furnisher.furnish(clone, furnishing);
      const furnished = setup || copy.length > 0 ? await this.#furnished(clone) : [];
      const facts = { setup: furnishing.setup, furnished, mayHoldRepositories: clone.hasSubmodules };
      this.#setTenancy(slot, { agent, branch, keepsFiles, commit, unsaved: true, ...facts });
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
    if (!slot?.tenancy) return null;
    const { clone, tenancy } = slot;
    slot.busy = true;
    let { commit, mayHoldRepositories } = tenancy;
    if (tenancy.unsaved && message !== null) {
      await clone.mend(tenancy.branch, commit);
      const paths = tenancy.furnished.length > 0 ? await this.#touched(clone, tenancy) : undefined;
      const saved = await clone.save({ branch: tenancy.branch, start: commit, message, ...(paths && { paths }) });
      commit = saved.commit;
      mayHoldRepositories ||= saved.addedRepository;
    }
    this.#setTenancy(slot, { ...tenancy, commit, unsaved: false, mayHoldRepositories });
    slot.busy = false;
    this.#slots = [...this.#slots.filter((other) => other !== slot), slot];
    return commit;
  }

  /** Frees the agent's clone. If it holds work that is nowhere else, it leaves the pool, and its new path is returned. */
  async release(agent: string): Promise<string | null> {
    const slot = this.#slotOf(agent);
    if (!slot?.tenancy) return null;
    const { clone, tenancy } = slot;
    slot.busy = true;
    const holdsWork = async () =>
      (tenancy.unsaved && tenancy.keepsFiles) || (tenancy.mayHoldRepositories && (await clone.holdsUnpushedCommits()));
    if (existsSync(clone.folder) && (await holdsWork())) {
      const kept = join(this.#options.keptFolder, `${basename(dirname(clone.folder))}-${agent}`);
      mkdirSync(dirname(kept), { recursive: true });
      renameSync(clone.folder, kept);
      await this.#discard(slot);
      return kept;
    }
    this.#setTenancy(slot, null);
    slot.busy = false;
    return null;
  }

  #slotOf(agent: string): Slot | undefined {
    return this.#slots.find(({ tenancy }) => tenancy?.agent === agent);
  }

  #vacantSlot(): Slot {
    const idle = this.#slots.filter(({ busy, tenancy }) => !busy && !tenancy?.unsaved && !tenancy?.mayHoldRepositories);
    const evictable = this.#slots.length < this.#options.size ? [] : idle;
    const found =
      idle.findLast(({ tenancy }) => !tenancy) ?? evictable.find(({ tenancy }) => !tenancy?.keepsFiles) ?? evictable[0];
    if (found) return found;
    const clone = new Clone(join(this.#options.folder, `agent-${++this.#made}`), this.#options.template);
    const slot = { clone, tenancy: null, busy: false };
    this.#slots.push(slot);
    return slot;
  }

  /** False if the files as they are stand in the way of the commit; a fresh checkout then does the job. */
  async #carryOn(clone: Clone, { branch, commit, branches }: Furnishing): Promise<boolean> {
    try {
      await clone.continueAt(branch, commit, branches);
      return true;
    } catch {
      return false;
    }
  }

  async #furnished(clone: Clone): Promise<Tenancy["furnished"]> {
    const { copy } = this.#options;
    clone.hide([]);
    const paths = await clone.uncommitted();
    clone.hide([...copy, ...(await clone.untracked()).filter((entry) => paths.some((path) => path.startsWith(entry)))]);
    return paths.map((path) => [path, stampOf(clone.folder, path)]);
  }

  async #touched(clone: Clone, { furnished }: Tenancy): Promise<string[]> {
    const { copy } = this.#options;
    const stamps = new Map(furnished);
    const isCopied = (path: string) => copy.some((entry) => path === entry || path.startsWith(`${entry}/`));
    const paths = await clone.withoutHiding(() => clone.uncommitted());
    return paths.filter((path) => !isCopied(path) && stamps.get(path) !== stampOf(clone.folder, path));
  }

  #setTenancy(slot: Slot, tenancy: Tenancy | null): void {
    slot.tenancy = tenancy;
    const record = `${slot.clone.folder}.json`;
    if (!tenancy) return rmSync(record, { force: true });
    writeFileSync(`${record}.tmp`, JSON.stringify(tenancy));
    renameSync(`${record}.tmp`, record);
  }

  async #discard(slot: Slot): Promise<void> {
    this.#setTenancy(slot, null);
    this.#slots = this.#slots.filter((other) => other !== slot);
    await slot.clone.discard();
  }
}

function readTenancy({ folder }: Clone): Tenancy | null {
  const text = existsSync(`${folder}.json`) ? readFileSync(`${folder}.json`, "utf8") : "";
  return text ? (JSON.parse(text) as Tenancy) : null;
}
