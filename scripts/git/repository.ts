// The user's repository. The engine adds objects and refs of its own to it, and touches nothing else.
import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { WORKSPACES } from "../model/names.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { GitError, UserError } from "../util/errors.ts";
import { secretsIn, type Env, type Mask } from "../util/secrets.ts";
import { Git, QUIET_CONFIG } from "./git.ts";
import { asFlags, plainForCheckout, withPlainGit } from "./plain-settings.ts";
import { remoteOf, type Remote } from "./remote-address.ts";

export interface Identity {
  name: string;
  email: string;
}

export interface Repository {
  /** The top of the working tree. */
  root: string;
  /** The `.git` folder that all linked worktrees share. */
  commonDir: string;
  /** Every setting in force, in order, as `[key, value]`. */
  config: [string, string][];
  identity: Identity;
  remote: Remote | null;
  /** The environment that it was opened with, less git's variables for a person. In it, all that a run starts here is started. */
  env: Env;
  git: Git;
  /** See env-files.ts. Known once the run has been prepared. */
  envFiles?: string[];
  /** Values that look secret, but that the published part of a run's base holds in plain text. Known once the run has been prepared. */
  publicValues?: string[];
  /** Hides the text of the base's encrypted files. Known once the run has been prepared. */
  maskDecrypted?: Mask;
  /** Made on first use by pusher.ts, which is slow to load, and kept so that all its users share batches. */
  pusher?: object;
  /** One object for all copies of this one, which a run fills in once it has its settings. */
  pushRules: PushRules;
}

/** What the scan before each push goes by; see leaks/. */
interface PushRules {
  values: readonly string[];
  /** Globs of the files that may hold made-up secrets. */
  allowed: readonly string[];
  /** The user's own commit. What the remote has of it is public. */
  base: string | null;
  /** Commits that were scanned, and are clean. */
  readonly cleared: Set<string>;
}

/** Whether git-crypt can decrypt files here. */
export const isUnlocked = ({ config }: Repository): boolean =>
  config.some(([key]) => /^filter\.git-crypt.*\.smudge$/.test(key));

export const isSparse = ({ config }: Repository): boolean => new Map(config).get("core.sparsecheckout") === "true";

export const lfsStorageOf = ({ commonDir, config }: Repository): string =>
  resolve(commonDir, new Map(config).get("lfs.storage") ?? "lfs");

const FALLBACK_IDENTITY: Identity = { name: "orchestrate", email: "orchestrate@localhost" };

export async function openRepository(folder: string, given: Env): Promise<Repository> {
  const env = withPlainGit(given);
  if (!existsSync(folder))
    throw new UserError(`${folder} does not exist.`, "Give --repo the path of a git repository.");
  const probe = new Git({ folder, env });
  const [places, settings] = await Promise.all([
    probe.text(["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"]),
    probe.list(["config", "--list", "-z"]),
  ]).catch((error: unknown) => {
    if (!(error instanceof GitError)) throw error;
    throw new UserError(
      `${folder} is not in a git repository that has a working tree (${error.message.split("fatal: ").at(-1)}).`,
      "Run this in a repository, name one with --repo, or make one with `git init` and a first commit.",
    );
  });
  const [root = folder, commonDir = ""] = places.split("\n");
  // The last are those of the command that has listed them.
  const config = settings.slice(0, -QUIET_CONFIG.length).map((entry): [string, string] => {
    const end = entry.indexOf("\n");
    return end === -1 ? [entry, "true"] : [entry.slice(0, end), entry.slice(end + 1)];
  });
  const values = new Map(config);
  const identity = {
    name: values.get("user.name") || FALLBACK_IDENTITY.name,
    email: values.get("user.email") || FALLBACK_IDENTITY.email,
  };
  const remotes = config.flatMap(([key, url]) => {
    const name = /^remote\.(.+)\.url$/.exec(key)?.[1];
    return name ? [{ name, url }] : [];
  });
  const chosen = remotes.find(({ name }) => name === "origin") ?? remotes[0];
  const remote = chosen ? remoteOf({ root, config, env }, chosen) : null;
  // The journal names commits, so their objects must survive a power cut as it does.
  const durable = ["core.fsync=objects", "core.fsyncMethod=batch"];
  const git = probe.with({
    folder: root,
    config: [
      `user.name=${identity.name}`,
      `user.email=${identity.email}`,
      ...durable,
      ...asFlags(plainForCheckout(config)),
    ],
  });
  const pushRules = { values: secretsIn(env), allowed: [], base: null, cleared: new Set<string>() };
  return { root, commonDir, config, identity, remote, env, git, pushRules };
}

export async function requireGitVersion({ git }: Repository): Promise<string> {
  const version = await git.text(["version"]);
  const [major = 0, minor = 0] = (version.match(/\d+/g) ?? []).map(Number);
  if (major > 2 || minor >= 38) return version;
  throw new UserError(`${version} cannot merge without a checkout.`, "Install git 2.38 or later.");
}

/** The commit that `ref` names here or, failing that, on the remote as last fetched. */
export async function resolveCommit({ git, remote }: Repository, ref: string): Promise<string | null> {
  for (const candidate of remote ? [ref, `refs/remotes/${remote.name}/${ref}`] : [ref]) {
    const args = ["rev-parse", "--verify", "--quiet", "--end-of-options", `${candidate}^{commit}`];
    const commit = await git.text(args, { allow: [1, 128] });
    if (/^[0-9a-f]{40,}$/.test(commit)) return commit;
  }
  return null;
}

export async function currentBranch({ git }: Repository): Promise<string | null> {
  return (await git.text(["symbolic-ref", "--quiet", "HEAD"], { allow: [1] })).replace("refs/heads/", "") || null;
}

/** How far `branch` is behind the branch that it follows, as that was last fetched. Null if it is not. */
export async function lagOf(
  { git, config }: Repository,
  branch: string,
): Promise<{ upstream: string; commits: number } | null> {
  if (!config.some(([key]) => key === `branch.${branch}.merge`)) return null;
  const format = "--format=%(upstream:short) %(upstream:track,nobracket)";
  const line = await git.text(["for-each-ref", format, `refs/heads/${branch}`], { env: { LC_ALL: "C" } });
  const [, upstream, commits] = /^(\S+) .*behind (\d+)/.exec(line) ?? [];
  return upstream ? { upstream, commits: Number(commits) } : null;
}

const SKILLS_LOCK = "skills-lock.json";
/** The end of a command that is about all the user's files. */
export const NOT_WORKSPACES = ["--", ".", `:(exclude)${WORKSPACES}`];

/** The untracked files that `skills add` left for this program: its links, and the lock file that came with them. */
export async function skillLeftovers({ git, root }: Repository): Promise<string[]> {
  if (!existsSync(join(root, SKILLS_LOCK))) return [];
  const paths = [SKILLS_LOCK, ":(glob).*/skills/orchestrate"];
  return git.list(["ls-files", "-z", "--others", "--exclude-standard", "--", ...paths]);
}

/** Staged, unstaged and untracked paths, but for those in `skipped`. */
export async function uncommittedPaths({ git }: Repository, skipped: readonly string[] = []): Promise<string[]> {
  const paths = [...NOT_WORKSPACES, ...skipped.map((path) => `:(exclude,literal)${path}`)];
  const entries = await git.list(["status", "--porcelain", "-z", "--no-renames", "-unormal", ...paths]);
  return [...new Set(entries.map((entry) => entry.slice(3)))];
}

/** Uncommitted folders that git would take as gitlinks, though `.gitmodules` does not list them. */
export async function strayRepositories({ git }: Repository): Promise<{ path: string; isUntracked: boolean }[]> {
  const [lines, listed] = await Promise.all([
    git.list(["status", "--porcelain=v2", "-z", "--no-renames", "-uall", ...NOT_WORKSPACES]),
    git.list(["config", "-z", "--file", ".gitmodules", "--get-regexp", "\\.path$"], { allow: [1, 128] }),
  ]);
  const submodules = new Set(listed.map((entry) => entry.slice(entry.indexOf("\n") + 1)));
  const found = lines.flatMap((line) => {
    // The modes are those of HEAD, the index and the files.
    const [, untracked, added] = /^(?:\? (.*)\/|1 \S+ \S+ (?!160000)\d+ \d+ 160000 \S+ \S+ (.*))$/s.exec(line) ?? [];
    const path = untracked ?? added;
    return path && !submodules.has(path) ? [{ path, isUntracked: untracked !== undefined }] : [];
  });
  return found.sort((a, b) => (a.path < b.path ? -1 : 1));
}

/**
 * A commit on `head` with the working tree as it stands, made through a copy of the index. `unread` are those of
 * `leaveOut` of which not even an object is made. They must be untracked and not ignored.
 */
export async function commitWorkingTree(
  { git }: Repository,
  head: string,
  leaveOut: readonly string[],
  unread: readonly string[],
): Promise<string> {
  return OwnFolder.temporary(async (scratch) => {
    const index = await git.text(["rev-parse", "--path-format=absolute", "--git-path", "index"]);
    const env = { GIT_INDEX_FILE: join(scratch.path, "index") };
    if (existsSync(index)) {
      scratch.copyIn(index, "index", { dereference: true });
      // Git compares the index's own time with each file's to catch edits made in the same instant.
      scratch.setTimes("index", new Date(statSync(index).mtimeMs - 1000));
    }
    const unsplit = ["-c", "core.splitIndex=false"];
    const paths = [".", ...unread.map((path) => `:(exclude,literal)${path}`)];
    await git.run([...unsplit, "add", "--all", "--sparse", "--", ...paths], { env });
    const reset = ["--literal-pathspecs", "reset", "--quiet", head, "--", WORKSPACES, ...leaveOut];
    await git.run([...unsplit, ...reset], { env });
    const tree = await git.text([...unsplit, "write-tree"], { env });
    return git.text(["commit-tree", tree, "-p", head], { input: "Uncommitted changes at kickoff\n" });
  });
}

/** A new repository with everything in `folder` as its first commit. */
export async function createRepository(folder: string, env: Env, message: string): Promise<void> {
  const git = new Git({
    folder,
    env,
    config: [`user.name=${FALLBACK_IDENTITY.name}`, `user.email=${FALLBACK_IDENTITY.email}`],
  });
  await git.run(["init", "--quiet", "--initial-branch=main"]);
  await git.run(["add", "--all"]);
  await git.run(["commit", "--quiet", "--file=-"], { input: message });
}
