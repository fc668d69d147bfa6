// Git commands that reach a remote: each has a deadline, and those worth repeating are retried.
import pRetry from "p-retry";
import { simpleGit, type SimpleGit } from "simple-git";
import { gitEnvironment, GitError, QUIET_CONFIG } from "./git.ts";

const SILENCE_LIMIT_MS = 120_000;

export function remoteGit(folder: string): SimpleGit {
  const env = gitEnvironment();
  return simpleGit({
    baseDir: folder,
    config: QUIET_CONFIG,
    timeout: { block: SILENCE_LIMIT_MS },
    // These come from the user's own shell, where they decide how git authenticates.
    allowEnvironment: Object.keys(env),
    allowConfig: QUIET_CONFIG.map((setting) => setting.slice(0, setting.indexOf("="))),
    unsafe: { allowUnsafeConfigEnvCount: true },
    // simple-git takes a non-zero exit for success unless something was written to stderr.
    errors: (error, { exitCode, stdErr, stdOut }) =>
      exitCode === 0
        ? error
        : new GitError(
            Buffer.concat([...stdErr, ...stdOut])
              .toString()
              .trim() || `git exited with ${exitCode}`,
          ),
  }).env(env);
}

export async function cloneRemote(url: string, into: string, parent: string): Promise<void> {
  await pRetry(() => remoteGit(parent).raw(["clone", "--progress", "--", url, into]), { retries: 1 });
}

/** Whether a fresh clone of `url` could check out `commit`. `scratch` is an empty folder. */
export async function canSupply(url: string, commit: string, scratch: string): Promise<boolean> {
  const git = remoteGit(scratch);
  await git.init(true);
  try {
    // Asking for the commit by id is not enough: a server may hand out one that no branch holds.
    const refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
    await pRetry(() => git.raw(["fetch", "--progress", "--filter=tree:0", "--", url, ...refs]), { retries: 1 });
    return (await git.raw(["rev-list", "--all"])).includes(commit);
  } catch {
    return false;
  }
}
