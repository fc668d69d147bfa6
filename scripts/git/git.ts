// Local git commands. They do not go through simple-git, which waits 50 ms after each that prints nothing: the engine
// runs many for each task. Commands that reach a remote do; see remote.ts.
import { PassThrough } from "node:stream";
import { runCommand, type CommandOptions } from "../process/command.ts";
import { throwIfDiskFull } from "../process/disk.ts";
import { NO_ENCLOSURE, type Enclosure } from "../process/sandbox/enclosure.ts";
import { errorCode, EXIT, GitError, UserError } from "../util/errors.ts";
import { withoutGitLocation, type Env } from "../util/secrets.ts";
import { keepEnd } from "../util/text.ts";

/** No hook of the user's may run, nothing may prompt, and nothing may keep running afterwards. */
export const QUIET_CONFIG = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "commit.gpgSign=false",
  "gc.auto=0",
  "maintenance.auto=false",
  "submodule.recurse=false",
];

export const PACK = ["pack-objects", "--revs", "--local", "--stdout", "--quiet", "--window=0"];

const DEADLINE_MS = 30 * 60_000;

/** Time enough to save an agent's work, as a rule. What takes longer is left to `resume`. */
const HURRIED_MS = 5000;

/** Git was stopped, and so gave no answer. It is no GitError, since a caller may take one of those for an answer. */
export class GitStopped extends UserError {}

const WHAT_HANGS = "A filter or a merge driver that .gitattributes names may hang.";

export interface GitScope {
  folder: string;
  env: Env;
  /** GIT_DIR and its kin. With these, git does not look for the repository or its files. */
  location?: Env;
  /** Settings for each command, as `key=value`. */
  config?: readonly string[];
  /** For each command. */
  deadlineMs?: number;
  /** Stops the commands in progress, which then reject with its reason. */
  signal?: AbortSignal;
  /** From then on, each command has a few seconds left. */
  hurry?: AbortSignal;
  /** Gives each command its last environment, or throws if it may not run. */
  admit?: (env: Env) => Env;
  /** For a clone, whose config and attributes can have git run any program. */
  enclosure?: Enclosure;
  /** The caller has another way, so the user need not hear what the sandbox refused. */
  hasFallback?: boolean;
}

export interface GitOptions extends Pick<CommandOptions, "input" | "idleUntil" | "maxBytes" | "onStdout"> {
  env?: Env;
  /** Exit codes, besides 0, that are answers and not faults. */
  allow?: readonly number[];
}

interface Output {
  stdout: string;
  code: number;
}

/** Gives a waiting script its input, or with null ends it. Resolves to null if it did not do its work. */
export type WaitingScript = (input: string | null) => Promise<Output | null>;

export class Git {
  readonly folder: string;
  readonly env: Env;
  readonly #scope: GitScope;

  constructor(scope: GitScope) {
    this.#scope = scope;
    this.folder = scope.folder;
    // Optional locks are off because `git status` would otherwise rewrite the user's index.
    this.env = {
      ...withoutGitLocation(scope.env),
      ...scope.location,
      GIT_TERMINAL_PROMPT: "0",
      GIT_OPTIONAL_LOCKS: "0",
    };
  }

  with(changes: Partial<GitScope>): Git {
    return new Git({ ...this.#scope, ...changes });
  }

  /** For another repository, to which this one's settings do not apply. */
  at(folder: string): Git {
    return this.with({ folder, config: [], location: {} });
  }

  /** Throws where a command would be refused. For changes to the repository's folder that do not go through git. */
  assertAdmitted(): void {
    this.#scope.admit?.(this.env);
  }

  run(args: readonly string[], options: GitOptions = {}): Promise<Output> {
    return this.#start(`${args[0]}`, (flags) => ({ command: "git", args: [...flags, ...args] }), options);
  }

  /**
   * Several commands for the price of one start, which in a sandbox costs more than most of them do. `lines` is for a
   * shell that stops at the first failure, and calls git as `git "$@"`. Its values belong in `env`. Errors call it `name`.
   */
  script(name: string, lines: string, options: GitOptions = {}): Promise<Output> {
    return this.#start(name, (flags) => ({ command: "/bin/sh", args: ["-ec", lines, "sh", ...flags] }), options);
  }

  /** Starts a script that begins by reading its input, so that its sandbox is ready by the time that it is needed. */
  scriptAhead(name: string, lines: string, options: GitOptions = {}): WaitingScript {
    const input = new PassThrough();
    const idleUntil = new Promise<void>((resolve) => input.on("finish", resolve));
    const ended = this.script(name, lines, { ...options, input, idleUntil });
    ended.catch(() => {});
    return async (text) => {
      if (text !== null) this.assertAdmitted();
      if (!input.writableEnded) input.end(text ?? "");
      return ended.catch((error: unknown) =>
        text !== null && error instanceof GitStopped ? Promise.reject(error) : null,
      );
    };
  }

  async #start(
    name: string,
    lineWith: (flags: string[]) => { command: string; args: string[] },
    options: GitOptions,
  ): Promise<Output> {
    const { folder, config = [], deadlineMs = DEADLINE_MS, signal, hurry, admit = (env: Env) => env } = this.#scope;
    const flags = ["-C", folder, ...[...QUIET_CONFIG, ...config].flatMap((setting) => ["-c", setting])];
    const env = admit({ ...this.env, ...options.env });
    const soon = hurry && { signal: hurry, withinMs: HURRIED_MS };
    const { enclosure = NO_ENCLOSURE } = this.#scope;
    const finished = enclosure.run(
      { ...lineWith(flags), env },
      (launch) => runCommand(launch.command, launch.args, { ...options, env: launch.env, deadlineMs, signal, soon }),
      ({ stderr }) => stderr,
    );
    const { stdout, stderr, code, timedOut } = await finished.catch((error: unknown) => {
      throw errorCode(error) === "ENOENT" ? new UserError("git is not on PATH.", "Install git 2.38 or later.") : error;
    });
    if (timedOut && hurry?.aborted) {
      const cause = `git ${name} was still at work in ${folder} when the run had to stop. ${WHAT_HANGS}`;
      throw new GitStopped(cause, "Nothing is lost: `orchestrate resume` carries the run on.", EXIT.interrupted);
    }
    if (timedOut) {
      const cause = `git ${name} ran past its limit of ${deadlineMs / 1000} s in ${folder}. ${WHAT_HANGS}`;
      throw new GitStopped(cause, "Mend that, or raise --check-timeout-sec, and try again.", EXIT.paused);
    }
    if (code !== 0 && stderr) throwIfDiskFull(folder);
    if (code === 0 || options.allow?.includes(code)) return { stdout, code };
    const refusals = this.#scope.hasFallback ? [] : enclosure.explain(stderr);
    const complaint = [keepEnd(stderr.trim(), 2000), ...refusals].join("\n");
    throw new GitError(`git ${name} failed in ${folder}: ${complaint}`);
  }

  async text(args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.run(args, options)).stdout.replace(/\n$/, "");
  }

  /** For commands given `-z`. */
  async list(args: readonly string[], options?: GitOptions): Promise<string[]> {
    return (await this.run(args, options)).stdout.split("\0").filter(Boolean);
  }

  /** Copies what `commit` adds to `since` into another repository. */
  async copyCommits(to: Git, { since, commit }: { since: string; commit: string }): Promise<void> {
    const pack = new PassThrough();
    const packing = this.run(PACK, {
      input: `${commit}\n^${since}\n`,
      onStdout: (stdout) => stdout.pipe(pack, { end: false }),
    });
    await Promise.all([packing.finally(() => pack.end()), to.run(["unpack-objects", "-q"], { input: pack })]);
  }
}
