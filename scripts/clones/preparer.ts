// Makes a clone work like the user's checkout: the commit's files, the `copy` files, and whatever `setup` makes.
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import getPort from "get-port";
import { cloneTemplate, type CloneTemplate } from "../git/clone-template.ts";
import type { Clone } from "../git/clone.ts";
import { isAncestor } from "../git/history.ts";
import { requireGitVersion, type Repository } from "../git/repository.ts";
import { userChecksOf } from "../model/run-rules.ts";
import type { Settings } from "../model/settings.ts";
import { Capture } from "../process/capture.ts";
import { throwIfDiskFull } from "../process/disk.ts";
import { OwnFolder } from "../process/own-folder.ts";
import type { Sandbox } from "../process/sandbox/sandbox.ts";
import { runShell } from "../process/shell.ts";
import type { Supervisor } from "../process/supervisor.ts";
import { maskFor } from "../store/settings.ts";
import { shortHash } from "../store/state-folder.ts";
import { errorCode, errorMessage, isDiskFull, UserError } from "../util/errors.ts";
import { checkEnvironment, type Env, type Mask } from "../util/secrets.ts";
import { copyFiles } from "./copy-files.ts";
import { Inheritance } from "./inheritance.ts";
import { sandboxFor, type SandboxWish } from "./sandbox.ts";
import { gitEditsSince, gitFilesOf, makeAgain, trackedEdits, type Edits } from "./setup-edits.ts";
import { SetupKeys } from "./setup-inputs.ts";
import { pruneToOutput, recordOutput, stampOf, type SetupOutput } from "./setup-output.ts";

/** What checks run of this program. It lies in the checkout when the program works on itself. */
const HELPERS = fileURLToPath(new URL("../../bin", import.meta.url));

export interface CloneSpec {
  branch: string;
  commit: string;
  /** Other branches to have in the clone. */
  branches: Record<string, string>;
  setup: string | null;
  /** Work up to this commit is accepted, so what `setup` made of it may be kept for other tasks. */
  acceptedCommit: string;
  /** After `setup`, tracked files are put back as the commit has them. */
  restoresTracked?: boolean;
  timeoutSec: number;
  signal: AbortSignal;
}

export interface StepResult {
  passed: boolean;
  /** Null if it timed out or never started. */
  code: number | null;
  /** How it ended, such as "exited with 1". */
  ending: string;
  output: string;
  /** Why the line may have used the user's checkout in place of the clone, with the cure. A pass then proves nothing. */
  leadsOut?: string;
}

export interface StepOptions {
  timeoutSec: number;
  signal: AbortSignal;
  /** How long what the line started may take to end by itself. */
  lingerMs?: number;
  /** Given the variables that the line would get, returns those that it is to get. */
  changeEnv?: (env: Env) => Env;
  onStdout?: (chunk: string) => void;
  onStderr?: (chunk: string) => void;
}

/** For a caller that may start work in the clone before `setup` has ended. */
export interface SetupWatcher {
  onStart: () => void;
  onEnd: () => void;
  hasBegunWork: () => boolean;
}

export interface ClonePreparerOptions {
  repository: Repository;
  supervisor: Supervisor;
  copy: readonly string[];
  inheritance: Inheritance;
  keys: SetupKeys;
}

/** What the pools of agents' and checks' clones in one folder have in common. */
export interface CloneParts {
  folder: string;
  supervisor: Supervisor;
  sandbox: Sandbox;
  template: CloneTemplate;
  preparer: ClonePreparer;
  /** What to tell the user at the start. */
  notices: string[];
}

export async function cloneParts(
  repository: Repository,
  settings: Settings,
  wish: SandboxWish,
  supervisor: Supervisor,
): Promise<CloneParts> {
  const { copy, passEnv, setup, setupInputs } = settings;
  const env = checkEnvironment(repository.env, passEnv);
  const [sandbox, inheritance] = await Promise.all([
    sandboxFor(repository, settings, wish),
    Inheritance.survey(repository, env, wish.folder),
    requireGitVersion(repository),
  ]);
  sandbox.lendToChecks([...inheritance.borrowed, HELPERS]);
  const template = await cloneTemplate(repository, sandbox, env);
  // They were not written for a line that a planner has put in the place of the user's.
  const keys = new SetupKeys(repository.git, (line) => (!setup || setup.trim() === line ? setupInputs : undefined));
  const preparer = new ClonePreparer({ repository, supervisor, copy, inheritance, keys });
  const notices = inheritance.notices({ checks: userChecksOf(settings), setup: setup ?? "" });
  return { folder: wish.folder, supervisor, sandbox, template, preparer, notices };
}

/** Tools such as Docker Compose name what they make after the folder, so no other run may have this name. */
export const cloneName = (pool: string, kind: "agent" | "check", number: number): string =>
  `${kind}-${number}-${shortHash(pool).slice(0, 8)}`;

/** What copying and `setup` have made of a clone. */
interface Preparation {
  setup: string | null;
  /** See `keyOf`. */
  key: string | null;
  commit: string;
  output: SetupOutput;
  /** The places of the `copy` files. */
  copied: string[];
  trackedEdits: Edits;
  gitEdits: Edits;
  /** The branch of an agent that was at work meanwhile. The output may hold its files, so it serves nobody else. */
  onlyFor: string | undefined;
}

const NOTHING = new Map<string, never>();

export class ClonePreparer {
  readonly #options: ClonePreparerOptions;
  readonly #preparations = new WeakMap<Clone, Preparation>();
  #mask: Mask | undefined;

  constructor(options: ClonePreparerOptions) {
    this.#options = options;
  }

  /** Equal for specs for which copying and `setup` make the same. Null if they must be done again in any case. */
  async keyOf({ setup, commit, restoresTracked = false }: CloneSpec): Promise<string | null> {
    const { repository, copy, keys } = this.#options;
    const inputs = setup ? await keys.keyOf(setup, commit) : "";
    if (inputs === null) return null;
    return shortHash(JSON.stringify([inputs, restoresTracked, copy.map((path) => stampOf(repository.root, path))]));
  }

  /** Whether `prepare` is likely to find nothing to do but check out. */
  isReady(clone: Clone, key: string | null): boolean {
    const last = this.#preparations.get(clone);
    return key !== null && last?.key === key && last.onlyFor === undefined;
  }

  /** Whether a prepared clone may hold more than its commit, even with no `setup`. */
  get addsFiles(): boolean {
    return this.#options.copy.length > 0 || this.#options.inheritance.hasFiles;
  }

  /** What programs in the clone inherit. */
  envFor(clone: Clone): Env {
    return this.#options.inheritance.envFor(clone.folder);
  }

  /** Returns how `setup` went, if it had to run. */
  async prepare(clone: Clone, spec: CloneSpec, watcher?: SetupWatcher): Promise<StepResult | null> {
    const { commit, setup, acceptedCommit } = spec;
    const { repository, copy, inheritance } = this.#options;
    const key = await this.keyOf(spec);
    const found = clone.exists ? await this.#reset(clone, spec, key) : null;
    if (found?.isWhole) return null;
    if (!found) await clone.checkOut(spec);

    const copied = await copyFiles(clone, repository.root, copy);
    if ("fault" in copied && commit === acceptedCommit)
      throw new UserError(copied.fault, "Take it out of `copy`, and let `setup` fetch it.");
    // The link is then a task's doing, so the task answers for it.
    if ("fault" in copied) return { passed: false, code: null, ending: "could not start", output: copied.fault };
    hide(clone, copied.places);
    inheritance.addFiles(clone);
    if (!setup && copy.length === 0) return null;

    const gitFiles = gitFilesOf(clone);
    if (setup) watcher?.onStart();
    const result = setup ? await this.#run(clone, setup, spec).finally(watcher?.onEnd) : null;
    if (result?.passed === false) return result;
    const gitEdits = gitEditsSince(clone, gitFiles);
    if (setup && spec.restoresTracked && !watcher?.hasBegunWork()) {
      // All of `.git` is made anew, since `setup` could have told git to overlook a file.
      await clone.checkOut(spec);
      makeAgain(clone, gitEdits);
      hide(clone, copied.places);
    }
    const made = await this.#survey(clone, spec, found?.kept ?? NOTHING).catch((error: unknown) => {
      // Such as a database's folder, which a container wrote as another user. Nothing is then kept.
      if (!errorCode(error) || isDiskFull(error)) throw error;
    });
    if (!made) return result;
    const onlyFor = watcher?.hasBegunWork() ? spec.branch : found?.onlyFor;
    this.#preparations.set(clone, {
      ...made,
      setup,
      key: made.trackedEdits && key,
      commit,
      copied: copied.places,
      trackedEdits: (!watcher?.hasBegunWork() && made.trackedEdits) || NOTHING,
      gitEdits,
      onlyFor,
    });
    return result;
  }

  /** `trackedEdits` is null if a reset would undo some of what `setup` did, for good. */
  async #survey(clone: Clone, { setup, commit }: CloneSpec, kept: SetupOutput) {
    const output = await recordOutput(clone, { commit, kept });
    if (!setup) return { output, trackedEdits: NOTHING };
    const inSubmodules = ["submodule", "--quiet", "foreach", "--recursive", "git status --porcelain --ignored"];
    const changedSubmodules = clone.hasSubmodules && (await clone.git.run(inSubmodules, { allow: [1, 128] }));
    const isRepeatable = !changedSubmodules || (changedSubmodules.code === 0 && changedSubmodules.stdout === "");
    return { output, trackedEdits: isRepeatable ? await trackedEdits(clone) : null };
  }

  /** Runs a check or a measurement: with a time limit, no stdin, no secrets and a port of its own. */
  async runStep(clone: Clone, line: string, options: StepOptions): Promise<StepResult> {
    const leadsOut = this.#options.inheritance.leadsOut(clone.folder, line);
    return { ...(await this.#run(clone, line, options)), ...(leadsOut && { leadsOut }) };
  }

  async #run(clone: Clone, line: string, options: StepOptions): Promise<StepResult> {
    const { timeoutSec, signal, lingerMs = 0, changeEnv = (env) => env, onStdout, onStderr } = options;
    const output = new Capture({ headChars: 20_000, tailChars: 200_000 }, (text) => this.#masked(text));
    const enclosure = clone.enclosure();
    const { code, timedOut } = await runShell(this.#options.supervisor, {
      line,
      enclosure,
      cwd: clone.folder,
      env: changeEnv({ ...this.envFor(clone), PORT: String(await freePort()) }),
      signal,
      timeoutSec,
      lingerMs,
      onStdout: (chunk) => {
        output.add(chunk);
        onStdout?.(chunk);
      },
      onStderr: (chunk) => {
        output.add(chunk);
        onStderr?.(chunk);
      },
    });
    signal.throwIfAborted();
    if (code !== 0) throwIfDiskFull(clone.folder);
    const ending = timedOut ? `timed out after ${timeoutSec} s` : `exited with ${code}`;
    // An agent that is shown this output must look for the files in its own clone, not in this one.
    const text = output.masked.replaceAll(`file://${clone.folder}/`, "").replaceAll(`${clone.folder}/`, "");
    const passed = code === 0 && !timedOut;
    return {
      passed,
      code: timedOut ? null : code,
      ending,
      output: passed ? text : [text, ...enclosure.explain(output.masked)].join("\n"),
    };
  }

  /** `isWhole` says that the clone is prepared. Null if what its last user left stood in the way, and it had to go. */
  async #reset(clone: Clone, spec: CloneSpec, key: string | null) {
    const last = this.#preparations.get(clone);
    this.#preparations.delete(clone);
    try {
      const isReusable = last?.setup === spec.setup && (last.onlyFor ?? spec.branch) === spec.branch;
      await clone.checkOut(spec, { cleans: !isReusable });
      if (!isReusable) return { kept: NOTHING, isWhole: false, onlyFor: undefined };
      const isSame = key !== null && key === last.key && (await this.#editsStillFit(last, spec.commit));
      const kept = await pruneToOutput(clone, isSame ? last.output : await this.#acceptedPartOf(last.output, spec));
      const isWhole = isSame && kept.size === last.output.size;
      if (isWhole) {
        makeAgain(clone, new Map([...last.trackedEdits, ...last.gitEdits]));
        hide(clone, last.copied);
        this.#preparations.set(clone, last);
      }
      return { kept, isWhole, onlyFor: last.onlyFor };
    } catch {
      await clone.discard();
      return null;
    }
  }

  /** Whether the tracked files that `setup` changed are in `commit` as it found them. */
  async #editsStillFit(last: Preparation, commit: string): Promise<boolean> {
    if (last.trackedEdits.size === 0) return true;
    const args = ["--literal-pathspecs", "diff-tree", "-r", "--quiet", last.commit, commit, "--"];
    return (
      (await this.#options.repository.git.run([...args, ...last.trackedEdits.keys()], { allow: [1, 128] })).code === 0
    );
  }

  /** What `setup` built from work that has not landed must serve no other. */
  async #acceptedPartOf(output: SetupOutput, { acceptedCommit }: CloneSpec): Promise<SetupOutput> {
    const accepted = new Set<string>();
    for (const commit of new Set([...output.values()].map((entry) => entry.commit)))
      if (await isAncestor(this.#options.repository.git, commit, acceptedCommit)) accepted.add(commit);
    return new Map([...output].filter(([, { commit }]) => accepted.has(commit)));
  }

  /** Made on first use, since only a prepared run knows which values its base has made public. */
  #masked(text: string): string {
    const { repository, copy } = this.#options;
    return (this.#mask ??= maskFor(repository, { agents: {}, copy: [...copy] }))(text);
  }
}

function hide(clone: Clone, copied: readonly string[]): void {
  if (copied.length > 0) clone.hide(copied);
}

export const freePort = (): Promise<number> => getPort({ host: "127.0.0.1" });

/** Their work is safe by now, so files that cannot be deleted are no reason to fail. */
export async function removeClones(folder: string, onNotice: (message: string) => void): Promise<void> {
  await new OwnFolder(folder)
    .removeTree()
    .catch((error: unknown) =>
      onNotice(
        `${folder} could not be removed (${errorMessage(error)}). Nothing in it is needed; delete it as its files' owner.`,
      ),
    );
  // It may lie in the user's home folder.
  await new OwnFolder(dirname(folder)).removeIfEmpty();
}
