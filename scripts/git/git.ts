// Local git commands. They do not go through simple-git, which waits 50 ms after each that prints nothing: the engine
// runs many for each task. Commands that reach a remote do; see remote.ts.
import { throwIfDiskFull } from "../process/disk.ts";
import { printing, quote, ShellPool } from "../process/shell-pool.ts";
import { UserError } from "../util/errors.ts";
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

let environment: Env | undefined;
let shells: ShellPool | undefined;

export function gitEnvironment(): Env {
  // Optional locks are off because `git status` would otherwise rewrite the user's index.
  return (environment ??= { ...withoutGitLocation(process.env), GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0" });
}

/** For every later git command, also those of an engine that this process starts. */
export function extendGitEnvironment(variables: Env): void {
  Object.assign(process.env, variables);
  environment = shells = undefined;
}

export class GitError extends Error {}

export interface GitOptions {
  input?: string;
  env?: Env;
  /** Exit codes, besides 0, that are answers and not faults. */
  allow?: readonly number[];
}

export class Git {
  readonly folder: string;
  readonly #flags: string[];

  constructor(folder: string, config: readonly string[] = []) {
    this.folder = folder;
    this.#flags = ["-C", folder, ...[...QUIET_CONFIG, ...config].flatMap((setting) => ["-c", setting])];
  }

  run(args: readonly string[], options: GitOptions = {}): Promise<{ stdout: string; code: number }> {
    return this.#runLine(this.#line(args, options), args, options);
  }

  async text(args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.run(args, options)).stdout.replace(/\n$/, "");
  }

  /** For commands given `-z`. */
  async list(args: readonly string[], options?: GitOptions): Promise<string[]> {
    return (await this.run(args, options)).stdout.split("\0").filter(Boolean);
  }

  /** At most `maxBytes` of the output, for commands that can print without bound. A failure gives no text. */
  async head(args: readonly string[], maxBytes: number): Promise<string> {
    return (await this.#runLine(`${this.#line(args, {})} | head -c ${maxBytes}`, args, {})).stdout;
  }

  /** Only the second command's failure is seen, so it must be one that refuses a cut input. */
  async pipe(args: readonly string[], input: string, to: Git, toArgs: readonly string[]): Promise<void> {
    await to.#runLine(`${this.#line(args, { input })} | ${to.#line(toArgs, {})}`, toArgs, {});
  }

  #line(args: readonly string[], { input, env = {} }: GitOptions): string {
    const variables = Object.entries(env).map(([name, value = ""]) => `${name}=${quote(value)} `);
    const command = `${variables.join("")}git ${[...this.#flags, ...args].map(quote).join(" ")}`;
    return input === undefined ? command : `${printing(input)} | ${command}`;
  }

  async #runLine(line: string, args: readonly string[], { allow }: GitOptions) {
    const { stdout, stderr, code } = await (shells ??= new ShellPool(gitEnvironment())).run(line);
    if (code === 127 && /\bgit: (command )?not found/.test(stderr))
      throw new UserError("git is not on PATH.", "Install git 2.38 or later.");
    if (code !== 0 && stderr) throwIfDiskFull(this.folder);
    if (code === 0 || allow?.includes(code)) return { stdout, code };
    throw new GitError(`git ${args[0]} failed in ${this.folder}: ${keepEnd(stderr.trim(), 2000)}`);
  }
}
