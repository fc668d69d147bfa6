// Finds a run on the remote, and keeps a copy of it that the commands which read can use like any workspace.
import { BranchWriter, type SkippedBranch } from "../git/branches.ts";
import { missingCommits } from "../git/file-tree.ts";
import { pusherFor, type Tips } from "../git/pusher.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { hostAgentOf } from "../remote/inbox.ts";
import { holderOf } from "../remote/lease.ts";
import { copyFacts, saveCopyFacts } from "../remote/remote-copy.ts";
import {
  aliveUntil,
  compareJournals,
  fetchRun,
  recordOf,
  remoteCopyOf,
  remoteSlugs,
  writeRecord,
  type RemoteRun,
} from "../remote/remote-run.ts";
import { stateBranchOf } from "../remote/state-branch.ts";
import { loadRun } from "../store/load.ts";
import { saveLocalFacts } from "../store/local-facts.ts";
import { hasOwner, ownerFile } from "../store/lock.ts";
import { repositoryPathOf } from "../store/settings.ts";
import { sparedRuns } from "../store/spare.ts";
import { makeStateFolder } from "../store/state-folder.ts";
import type { Workspace } from "../store/workspace.ts";
import { errorMessage, GitError, UserError } from "../util/errors.ts";
import type { Caller } from "./caller.ts";

const REFRESH_MS = 2000;

/** The copies that are being kept current. */
const refreshed = new Set<string>();

export const isSlug = (name: string): boolean => /^[a-z0-9-]+$/.test(name);

/** The slug of the run whose state was pushed last. */
export async function latestRemoteSlug(repository: Repository): Promise<string | undefined> {
  const slugs = await remoteSlugs(repository);
  const tips = await Promise.all(slugs.map((slug) => pusherFor(repository).fetch(stateBranchOf(slug))));
  const input = tips.flatMap((tip) => (tip ? [`${tip}\n`] : [])).join("");
  const newest = input && (await repository.git.text(["rev-list", "--no-walk=sorted", "--stdin"], { input }));
  return newest ? slugs[tips.indexOf(newest.split("\n")[0] ?? "")] : undefined;
}

/** For a run that has no workspace here. Throws `notHere` if the remote does not have it either. */
export async function findRemoteRun(
  run: string | undefined,
  opening: () => Promise<Repository>,
  notHere: unknown,
): Promise<{ repository: Repository; remote: RemoteRun }> {
  const repository = run === undefined || isSlug(run) ? await opening().catch(() => null) : null;
  if (!repository?.remote) throw notHere;
  try {
    const slug = run ?? (await latestRemoteSlug(repository));
    const remote = slug === undefined ? null : await fetchRun(repository, slug);
    if (remote) return { repository, remote };
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    throw new UserError(errorMessage(notHere), `It may be on the remote, but ${error.message}`);
  }
  throw notHere;
}

export async function copyOfAbsentRun(
  { cwd, env }: Caller,
  run: string | undefined,
  notHere: unknown,
): Promise<Workspace> {
  const opening = openRepository(cwd, env);
  const spared = await opening.then(sparedRuns, () => []);
  const known = spared.find(({ slug, workspace }) => (run === undefined ? !workspace.hasRun : slug === run));
  // It lives in another worktree.
  if (known?.workspace.hasRun) return known.workspace;
  const gone =
    known &&
    new UserError(
      `The workspace of ${known.slug} was deleted.`,
      `\`orchestrate resume ${known.slug}\` restores it from its copy under .git.`,
    );
  const { repository, remote } = await findRemoteRun(run, () => opening, gone ?? notHere);
  return keptFresh(repository, await writeRemoteCopy(repository, remote));
}

/** For a workspace whose run may have gone on elsewhere, or is itself a copy. Null if it tells the truth as it is. */
export async function freshest(
  { env, onNotice }: Caller,
  workspace: Workspace,
  slug: string,
): Promise<Workspace | null> {
  // A run can be read without its repository, and without git.
  const repository = await openRepository(repositoryPathOf(workspace), env).catch((error: unknown) =>
    error instanceof UserError ? null : Promise.reject(error),
  );
  if (!repository?.remote) return null;
  try {
    const remote = await fetchRun(repository, slug);
    if (!remote) return null;
    const ours = await compareJournals(repository, remote, workspace);
    const isAway =
      ours === "superseded" || (ours === "same" && remote.lease?.phase !== "left" && !remote.lease?.machine);
    return isAway || copyFacts(workspace) ? keptFresh(repository, await writeRemoteCopy(repository, remote)) : null;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    onNotice(`${error.message}\nThis is the run as it was last seen from here.`);
    const copy = remoteCopyOf(repository, slug);
    return copy.hasRun ? keptFresh(repository, copy) : null;
  }
}

export async function writeRemoteCopy(repository: Repository, remote: RemoteRun): Promise<Workspace> {
  const { root } = repository;
  const { slug, commit, lease } = remote;
  const copy = remoteCopyOf(repository, slug);
  makeStateFolder(repository.env);
  const before = copyFacts(copy);
  if (before?.commit !== commit) {
    const standing = await compareJournals(repository, remote, copy);
    // Another reader has just fetched a later state. Until the copy has its facts, nobody would know it for one.
    if (standing === "ahead" && copyFacts(copy)) return copy;
    if (standing === "unrelated") copy.folder.remove(".");
    if (standing !== "ahead") writeRecord(copy, await recordOf(repository, remote));
    saveLocalFacts(copy, { repo: root });
  }
  const until = new Date(Math.min(aliveUntil(lease), 8e15)).toISOString();
  const owner = { kind: "engine", host: lease && holderOf(lease), since: lease?.at, until };
  copy.folder.write(ownerFile(copy), JSON.stringify(owner));
  const hostUrl = (await hostAgentOf(repository, remote))?.url ?? null;
  saveCopyFacts(copy, { root, slug, commit, lease, hostUrl });
  return copy;
}

/** So that a command which follows the copy follows the run, for as long as that has an engine. It keeps no process alive. */
function keptFresh(repository: Repository, copy: Workspace): Workspace {
  const slug = copyFacts(copy)?.slug ?? "";
  const refresh = async () => {
    const remote = await fetchRun(repository, slug);
    if (remote) await writeRemoteCopy(repository, remote);
  };
  // A remote that stays out of reach shows as an engine gone silent.
  const later = (): void => {
    if (hasOwner(copy)) setTimeout(() => void refresh().then(later, later), REFRESH_MS).unref();
    else refreshed.delete(copy.path);
  };
  if (refreshed.has(copy.path)) return copy;
  refreshed.add(copy.path);
  later();
  return copy;
}

/** Gives the fetched work its local branches. The engine's other branches are of no use in a checkout. */
export async function writeBranches({ git }: Repository, tips: Tips, copy: Workspace | null): Promise<SkippedBranch[]> {
  const work = [...tips].filter(([branch]) => /\/(_result|_state|[^/_]+)(_engine)?$/.test(branch));
  // Anyone may have pushed to the remote's result, and only the recorded commit has been checked.
  const result = copy && loadRun(copy).tree.state.result;
  if (result && (await missingCommits(git, [result.commit])).size === 0) work.push([result.branch, result.commit]);
  return new BranchWriter(git).write(new Map(work));
}

/** If `workspace` is a copy, makes the branches that a summary of it names. */
export async function bringBranches(repository: Repository, workspace: Workspace): Promise<void> {
  const slug = copyFacts(workspace)?.slug;
  const remote = slug ? await fetchRun(repository, slug) : null;
  if (remote) await writeBranches(repository, remote.tips, workspace);
}
