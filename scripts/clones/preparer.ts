// Makes a clone work like the user's checkout: the commit's files, the `copy` files, and whatever `setup` makes.
import getPort from "get-port";
import { cloneTemplate, type CloneTemplate } from "../git/clone-template.ts";
import type { Clone } from "../git/clone.ts";
import { isAncestor } from "../git/history.ts";
import { requireGitVersion, type Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { Capture } from "../process/capture.ts";
import { throwIfDiskFull } from "../process/disk.ts";
import { OwnFolder } from "../process/own-folder.ts";
import type { Sandbox } from "../process/sandbox/sandbox.ts";
import { runShell } from "../process/shell.ts";
import type { Supervisor } from "../process/supervisor.ts";
import { maskFor } from "../store/settings.ts";
import { errorMessage, UserError } from "../util/errors.ts";
import { checkEnvironment, type Env, type Mask } from "../util/secrets.ts";
import { copyFiles } from "./copy-files.ts";
import { sandboxFor, type SandboxWish } from "./sandbox.ts";
import { pruneToOutput, recordOutput, type SetupOutput } from "./setup-output.ts";

export interface CloneSpec {
  branch: string;
  commit: string;
  /** Other branches to have in the clone. */
  branches: Record<string, string>;
  setup: string | null;
  /** Work up to this commit is accepted, so what `setup` made of it may be kept for other tasks. */
  acceptedCommit: string;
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
}

export interface StepOptions {
  timeoutSec: number;
  signal: AbortSignal;
  /** Given the variables that the line would get, returns those that it is to get. */
  changeEnv?: (env: Env) => Env;
  onStdout?: (chunk: string) => void;
  onStderr?: (chunk: string) => void;
}

export interface ClonePreparerOptions {
  repository: Repository;
  supervisor: Supervisor;
  copy: readonly string[];
  /** For `setup` and checks. */
  env: Env;
}

/** What the pools of agents' and checks' clones in one folder have in common. */
export interface CloneParts {
  folder: string;
  supervisor: Supervisor;
  sandbox: Sandbox;
  template: CloneTemplate;
  preparer: ClonePreparer;
}

export async function cloneParts(
  repository: Repository,
  settings: Settings,
  wish: SandboxWish,
  supervisor: Supervisor,
): Promise<CloneParts> {
  const { copy, passEnv } = settings;
  const [sandbox] = await Promise.all([sandboxFor(repository, settings, wish), requireGitVersion(repository)]);
  const env = checkEnvironment(repository.env, passEnv);
  const template = await cloneTemplate(repository, sandbox, env);
  const preparer = new ClonePreparer({ repository, supervisor, copy, env });
  return { folder: wish.folder, supervisor, sandbox, template, preparer };
}

export class ClonePreparer {
  readonly #options: ClonePreparerOptions;
  readonly #outputs = new WeakMap<Clone, SetupOutput & { setup: string }>();
  readonly #acceptedPaths = new Set<string>();
  #mask: Mask | undefined;

  constructor(options: ClonePreparerOptions) {
    this.#options = options;
  }

  /** Returns how `setup` went, if there is one. */
  async prepare(clone: Clone, spec: CloneSpec): Promise<StepResult | null> {
    const { commit, setup, acceptedCommit } = spec;
    const { repository, copy } = this.#options;
    const isReset = clone.exists && (await this.#reset(clone, spec));
    if (!isReset) await clone.checkOut(spec);

    const fault = await copyFiles(clone, repository.root, copy);
    if (fault && commit === acceptedCommit)
      throw new UserError(fault, "Take it out of `copy`, and let `setup` fetch it.");
    // The link is then a task's doing, so the task answers for it.
    if (fault) return { passed: false, code: null, ending: "could not start", output: fault };
    if (!setup) return null;

    const result = await this.runStep(clone, setup, spec);
    if (!result.passed) return result;
    const output = await recordOutput(clone, commit);
    this.#outputs.set(clone, { ...output, setup });
    if (commit === acceptedCommit) this.#accept(output);
    return result;
  }

  /** Runs `setup`, a check or a measurement: with a time limit, no stdin, no secrets and a port of its own. */
  async runStep(clone: Clone, line: string, options: StepOptions): Promise<StepResult> {
    const { timeoutSec, signal, changeEnv = (env) => env, onStdout, onStderr } = options;
    const output = new Capture({ headChars: 20_000, tailChars: 200_000 }, (text) => this.#masked(text));
    const enclosure = clone.enclosure();
    const { code, timedOut } = await runShell(this.#options.supervisor, {
      line,
      enclosure,
      cwd: clone.folder,
      env: changeEnv({ ...this.#options.env, PORT: String(await freePort()) }),
      signal,
      timeoutSec,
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

  /** False if what its last user left stands in the way, and the clone had to go. */
  async #reset(clone: Clone, spec: CloneSpec): Promise<boolean> {
    const previous = this.#outputs.get(clone);
    this.#outputs.delete(clone);
    try {
      const isReusable = previous?.setup === spec.setup;
      await clone.checkOut(spec, { cleans: !isReusable });
      if (isReusable) {
        if (await isAncestor(this.#options.repository.git, previous.commit, spec.acceptedCommit))
          this.#accept(previous);
        await pruneToOutput(clone, previous, this.#acceptedPaths);
      }
      return true;
    } catch {
      await clone.discard();
      return false;
    }
  }

  /** Made on first use, since only a prepared run knows which values its base has made public. */
  #masked(text: string): string {
    const { repository, copy } = this.#options;
    return (this.#mask ??= maskFor(repository, { agents: {}, copy: [...copy] }))(text);
  }

  #accept({ entries }: SetupOutput): void {
    for (const stamps of entries.values()) for (const path of stamps.keys()) this.#acceptedPaths.add(path);
  }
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
}
