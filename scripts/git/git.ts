// Local git commands. They are spawned directly: the engine runs several for each task, most print nothing, and
// simple-git waits 50 ms after each of those. Commands that reach a remote go through simple-git; see remote.ts.
import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { text } from "node:stream/consumers";
import { errorCode, UserError } from "../model/errors.ts";
import { withoutGitLocation, type Env } from "../model/secrets.ts";
import { throwIfDiskFull } from "../process/disk.ts";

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

export function gitEnvironment(): Env {
  // Optional locks are off because `git status` would otherwise rewrite the user's index.
  return (environment ??= { ...withoutGitLocation(process.env), GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0" });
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

  async run(args: readonly string[], options: GitOptions = {}): Promise<{ stdout: string; code: number }> {
    const child = this.#spawn(args, options);
    child.stdin.end(options.input);
    const [stdout, code] = await Promise.all([text(child.stdout), this.#finish(child, args, options)]);
    return { stdout, code };
  }

  async text(args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.run(args, options)).stdout.replace(/\n$/, "");
  }

  /** For commands given `-z`. */
  async list(args: readonly string[], options?: GitOptions): Promise<string[]> {
    return (await this.run(args, options)).stdout.split("\0").filter(Boolean);
  }

  /** At most `maxChars` of the output, for commands that can print without bound. */
  async head(args: readonly string[], maxChars: number): Promise<string> {
    const child = this.#spawn(args, {});
    child.stdin.end();
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      if (output.length < maxChars) output += chunk;
    });
    await this.#finish(child, args, {});
    return output.slice(0, maxChars);
  }

  async pipe(args: readonly string[], input: string, to: Git, toArgs: readonly string[]): Promise<void> {
    const [source, sink] = [this.#spawn(args, {}), to.#spawn(toArgs, {})];
    source.stdin.end(input);
    source.stdout.pipe(sink.stdin);
    // If the sink dies, the source must not wait for ever on a full pipe.
    sink.on("close", () => source.stdout.resume());
    sink.stdout.resume();
    await Promise.all([this.#finish(source, args, {}), to.#finish(sink, toArgs, {})]);
  }

  #spawn(args: readonly string[], { env }: GitOptions): ChildProcessWithoutNullStreams {
    // Detached, so that Ctrl-C at the terminal does not cut short the very commands that save the work.
    const child = spawn("git", [...this.#flags, ...args], { env: { ...gitEnvironment(), ...env }, detached: true });
    // A command that exits without reading its input reports through its exit code.
    child.stdin.on("error", () => {});
    return child;
  }

  async #finish(child: ChildProcessWithoutNullStreams, args: readonly string[], options: GitOptions): Promise<number> {
    const exit = new Promise<number>((resolve, reject) => {
      child.on("close", (code) => resolve(code ?? -1));
      child.on("error", (error) =>
        reject(
          errorCode(error) === "ENOENT" ? new UserError("git is not on PATH.", "Install git 2.38 or later.") : error,
        ),
      );
    });
    const [code, stderr] = await Promise.all([exit, text(child.stderr)]);
    if (code !== 0 && stderr) throwIfDiskFull(this.folder);
    if (code === 0 || options.allow?.includes(code)) return code;
    throw new GitError(`git ${args[0]} failed in ${this.folder}: ${stderr.trim().slice(-2000)}`);
  }
}
