// Git commands that reach a remote: each has a deadline, and those worth repeating are retried.
import type { Readable } from "node:stream";
import pRetry from "p-retry";
import { GitPluginError, simpleGit, type SimpleGit } from "simple-git";
import type { Env } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";
import { withoutCredentials } from "./address.ts";
import { QUIET_CONFIG, type Git } from "./git.ts";

const SILENCE_LIMIT_MS = 120_000;

export function remoteGit(local: Git, extra: { env?: Env; config?: readonly string[] } = {}): SimpleGit {
  const env = { ...local.env, ...extra.env };
  const config = [...QUIET_CONFIG, ...(extra.config ?? [])];
  const keysInEnv = Object.entries(env).flatMap(([name, key]) => (name.startsWith("GIT_CONFIG_KEY_") && key) || []);
  let output: Readable | undefined;
  return simpleGit({
    baseDir: local.folder,
    config,
    timeout: { block: SILENCE_LIMIT_MS },
    maxConcurrentProcesses: 1,
    // An ssh that stays on for later connections keeps stderr open, so the wait for its end must have a limit.
    completion: { onExit: 250 },
    // These come from the user's own shell, where they decide how git authenticates.
    allowEnvironment: Object.keys(env),
    allowConfig: [...config.map((setting) => setting.slice(0, setting.indexOf("="))), ...keysInEnv],
    unsafe: { allowUnsafeConfigEnvCount: true, allowUnsafeCredentialHelper: true },
    // simple-git takes a non-zero exit for success unless something was written to stderr.
    errors(error, { exitCode, stdErr, stdOut }) {
      // On a loaded machine that limit can pass before the answer has been read.
      if (exitCode === 0 && output?.readable) return Buffer.from("git's output could not be read whole");
      if (exitCode === 0 || error instanceof GitPluginError) return error;
      const said = withoutCredentials(Buffer.concat([...stdErr, ...stdOut]).toString()).trim();
      return Buffer.from(said || `git exited with ${exitCode}`);
    },
  })
    .env(env)
    .outputHandler((_command, stdout) => void (output = stdout as Readable));
}

/** What git and the server said went wrong, on one line, without progress or hints. */
export function complaintIn(output: string): string {
  if (output === "block timeout reached") return `the remote was silent for ${SILENCE_LIMIT_MS / 1000} s`;
  const noise = /^(hint:|To |Done$|[ +*=!-]\t|error: failed to push|(remote: )?(Total|Delta|[\w ]+ (objects|deltas):))/;
  const lines = output.split(/[\r\n]+/).filter((line) => line.trim() && !noise.test(line));
  return oneLine(lines.map((line) => line.replace(/^((remote|fatal|error): *)+/, "")).join(" "), 500);
}

/** Puts the branches and tags at `url` into the bare repository `scratch`. False if that fails. */
export async function fetchBranches(scratch: Git, url: string, env: Env, flags: readonly string[]): Promise<boolean> {
  const refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
  const args = ["fetch", "--progress", "--no-write-fetch-head", ...flags, "--", url, ...refs];
  return pRetry(() => remoteGit(scratch, { env }).raw(args), { retries: 1 }).then(
    () => true,
    () => false,
  );
}
