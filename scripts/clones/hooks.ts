// The repository's hooks in agents' clones: which of them run, and what pre-commit says to a turn's work.
import { extname } from "node:path";
import pLimit from "p-limit";
import type { Clone } from "../git/clone.ts";
import { commitTree, filesIn, mergeBase } from "../git/history.ts";
import { hooksOfCheckout, hooksOfClone, layHooks, type Hooks } from "../git/hooks.ts";
import type { Repository } from "../git/repository.ts";
import { keepEnd, shellWord } from "../util/text.ts";
import type { AgentPool } from "./agent-pool.ts";
import type { ClonePreparer, CloneSpec, StepResult } from "./preparer.ts";

export interface HookTurn {
  spec: CloneSpec;
  /** False if its run has turned hooks off. */
  wantsHooks: boolean;
  onNotice(message: string): void;
}

export interface CloneHooksOptions {
  repository: Repository;
  pool: AgentPool;
  preparer: ClonePreparer;
  /** This machine's `hooks` setting. */
  isOn: boolean;
}

/** Takes the place of an agent in the pool, for trials on the base. */
const TRIAL = "_hooks";
const MESSAGE_FILE = ".git/COMMIT_EDITMSG";

/** The hooks that can stop a commit, each with its arguments. */
const GATES = new Map([
  ["pre-commit", []],
  ["pre-merge-commit", []],
  ["prepare-commit-msg", [MESSAGE_FILE, "message"]],
  ["commit-msg", [MESSAGE_FILE]],
]);

/** Tells a hook that lacks something here from one that objects to a file. */
const LACKS = /not found|no such file|cannot find|no module|ENOENT|EACCES|permission denied|read-only|connect|sandbox/i;
const couldNotRun = ({ passed, code, output }: StepResult) => !passed && (code === null || LACKS.test(output));

interface Trials {
  tried: Set<string>;
  /** Those that failed, each with its note. */
  off: Map<string, string>;
}

export class CloneHooks {
  readonly #options: CloneHooksOptions;
  readonly #ofCheckout: Hooks;
  /** As they were before an agent had the clone. */
  readonly #ofSetup = new WeakMap<Clone, Hooks | null>();
  /** By run, since a runner serves many. */
  readonly #trials = new Map<string, Trials>();
  readonly #oneAtATime = pLimit(1);

  static async open(options: CloneHooksOptions): Promise<CloneHooks> {
    return new CloneHooks(options, await hooksOfCheckout(options.repository));
  }

  private constructor(options: CloneHooksOptions, ofCheckout: Hooks) {
    this.#options = options;
    this.#ofCheckout = ofCheckout;
  }

  /** Why each hook that failed on the base is off. */
  notesFor(turn: HookTurn): string[] {
    return [...this.#trialsOf(turn).off.values()];
  }

  /** False for most repositories, which then pay nothing for hooks. */
  mayRun(clone: Clone): boolean {
    return this.#hooksFor(clone) !== null;
  }

  /** Before a turn. `isSame` says that its agent has had the clone. A hook that is new is first tried on the base. */
  async install({ clone, isSame }: { clone: Clone; isSame: boolean }, turn: HookTurn): Promise<void> {
    if (!isSame) this.#ofSetup.delete(clone);
    const { tried } = this.#trialsOf(turn);
    const gates = this.#lay(clone, turn).filter((name) => GATES.has(name));
    if (gates.every((name) => tried.has(name))) return;
    await this.#oneAtATime(async () => {
      const untried = [...GATES.keys()].filter((name) => gates.includes(name) && !tried.has(name));
      if (untried.length === 0) return;
      await this.#onBase(turn, async (base) => {
        for (const name of untried) {
          const result = await this.#try(base, name, turn.spec);
          if (!result.passed) this.#turnOff(name, result, turn);
          tried.add(name);
        }
      });
    });
    this.#lay(clone, turn);
  }

  /**
   * Shows pre-commit all that the task has changed, as one staged change, so that neither `--no-verify` nor an earlier
   * turn's save gets past it. `commit` is the saved work. Returns it with what the hook has staged, or the refusal.
   */
  async review(clone: Clone, commit: string, turn: HookTurn): Promise<{ commit: string; refusal?: StepResult }> {
    if (!this.#lay(clone, turn).includes("pre-commit")) return { commit };
    const { git } = clone;
    const { branch, acceptedCommit, commit: start } = turn.spec;
    const repository = this.#options.repository.git;
    const since = (await mergeBase(repository, acceptedCommit, commit)) ?? start;
    const files = await repository.list(["diff-tree", "-r", "-z", "--name-only", since, commit]);
    if (files.length === 0) return { commit };

    await clone.continueAt(branch, commit, {}).catch(() => git.run(["read-tree", "--reset", "-u", commit]));
    await git.run(["update-ref", `refs/heads/${branch}`, since]);
    let result = await this.#run(clone, "pre-commit", turn.spec);
    // Some hooks mend files and then fail, for the committer to stage those and try again.
    const modified = new Set(result.code ? await git.list(["ls-files", "-z", "--modified"]) : []);
    const mended = files.filter((path) => modified.has(path));
    if (mended.length > 0) {
      await git.run(["update-index", "--remove", "-z", "--stdin"], { input: mended.join("\0") });
      result = await this.#run(clone, "pre-commit", turn.spec);
    }
    await git.run(["update-ref", `refs/heads/${branch}`, commit]);
    if (!result.passed)
      return couldNotRun(result) && (await this.#failsOnBase(files, turn)) ? { commit } : { commit, refusal: result };

    const tree = await git.text(["write-tree"]);
    if (tree === (await repository.text(["rev-parse", `${commit}^{tree}`]))) return { commit };
    const rewritten = await commitTree(git, tree, [commit], "Apply the pre-commit hook's changes");
    await clone.copyOut({ since: commit, commit: rewritten });
    return { commit: rewritten };
  }

  #trialsOf({ spec }: HookTurn): Trials {
    const [, run = ""] = spec.branch.split("/");
    const trials = this.#trials.get(run) ?? { tried: new Set(), off: new Map() };
    this.#trials.set(run, trials);
    return trials;
  }

  #hooksFor(clone: Clone): Hooks | null {
    if (!this.#ofSetup.has(clone)) this.#ofSetup.set(clone, hooksOfClone(clone.files));
    const installed = this.#ofSetup.get(clone);
    const folder = installed?.folder ?? this.#ofCheckout.folder;
    const files = new Map([...this.#ofCheckout.files, ...(installed?.files ?? [])]);
    return folder || files.size > 0 ? { folder, files } : null;
  }

  /** Also undoes what an agent has done to the clone's hooks. Returns those that are on. */
  #lay(clone: Clone, turn: HookTurn): string[] {
    const { repository, isOn } = this.#options;
    const hooks = this.#hooksFor(clone);
    const isOff = (name: string) => !isOn || !turn.wantsHooks || this.#trialsOf(turn).off.has(name);
    clone.hookFiles = [...(hooks?.files.keys() ?? [])];
    return hooks ? layHooks(clone.files, repository, hooks, isOff) : [];
  }

  #run(clone: Clone, name: string, spec: CloneSpec): Promise<StepResult> {
    const words = ["git", "hook", "run", "--ignore-missing", name, "--", ...(GATES.get(name) ?? [])];
    // As `git commit` sets them.
    const line = `GIT_INDEX_FILE=.git/index GIT_EDITOR=: ${words.map(shellWord).join(" ")}`;
    return this.#options.preparer.runStep(clone, line, spec);
  }

  /** With nothing staged. A hook that judges messages must accept one of the user's latest, or a conventional one. */
  async #try(base: Clone, name: string, spec: CloneSpec): Promise<StepResult> {
    const { git, pushRules } = this.#options.repository;
    const log = ["log", "-z", "-5", "--no-merges", "--format=%B", pushRules.base ?? "HEAD", "--"];
    const messages = GATES.get(name)?.length ? await git.list(log, { allow: [128] }) : [];
    for (let message = "chore: try the hooks\n"; ;) {
      base.files.write(MESSAGE_FILE, message);
      const result = await this.#run(base, name, spec);
      if (!result.code || !(message = messages.shift() ?? "")) return result;
    }
  }

  /** Many hooks start a tool only for the kinds of file that are staged. So one of the base's is, for each of `files`. */
  #failsOnBase(files: readonly string[], turn: HookTurn): Promise<boolean> {
    const { acceptedCommit, branch } = turn.spec;
    const { off } = this.#trialsOf(turn);
    return this.#oneAtATime(async () => {
      if (off.has("pre-commit")) return true;
      const kinds = new Set(files.map((path) => extname(path)));
      const all = await filesIn(this.#options.repository.git, acceptedCommit);
      const changed = new Set(files);
      const candidates = [...all.filter((path) => changed.has(path)), ...all];
      const samples = candidates.filter((path) => kinds.delete(extname(path)));
      await this.#onBase(turn, async (base) => {
        const { git } = base;
        const env = { GIT_INDEX_FILE: `${base.folder}/.git/index-without-samples` };
        await git.run(["read-tree", acceptedCommit], { env });
        await git.run(["update-index", "--force-remove", "-z", "--stdin"], { env, input: samples.join("\0") });
        const without = await commitTree(git, await git.text(["write-tree"], { env }), [acceptedCommit], "Trial");
        await git.run(["update-ref", `refs/heads/${branch}`, without]);
        const result = await this.#run(base, "pre-commit", turn.spec);
        if (couldNotRun(result)) this.#turnOff("pre-commit", result, turn);
      });
      return off.has("pre-commit");
    });
  }

  /** In a clone of its own, since a hook may write anything. */
  async #onBase(turn: HookTurn, use: (base: Clone) => Promise<void>): Promise<void> {
    const { pool } = this.#options;
    const spec = { ...turn.spec, commit: turn.spec.acceptedCommit };
    const { clone } = await pool.enter(TRIAL, false, spec);
    try {
      this.#ofSetup.delete(clone);
      this.#lay(clone, turn);
      await use(clone);
    } finally {
      pool.leaveUnsaved(TRIAL);
      for (const path of await pool.release(TRIAL)) turn.onNotice(`a clone may hold work, and was kept at ${path}`);
    }
  }

  #turnOff(name: string, { ending, output }: StepResult, turn: HookTurn): void {
    const note = `The ${name} hook is off for this run, as it ${ending} on the base.\n${keepEnd(output.trim(), 1000)}`;
    this.#trialsOf(turn).off.set(name, note.trimEnd());
  }
}
