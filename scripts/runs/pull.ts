// Brings a run's branches into this clone, and says what they hold. It touches no file of the user's.
import { baseBranchOn, ownRefOf, type SkippedBranch } from "../git/branches.ts";
import { missingCommits } from "../git/file-tree.ts";
import { changedFiles, changesNothing, isAncestor, lineCounts, mergeBase, mergeTrees } from "../git/history.ts";
import { pusherFor, type Tips } from "../git/pusher.ts";
import { resolveCommit, type Repository } from "../git/repository.ts";
import { branchOf, ROOT } from "../model/names.ts";
import { offerOf } from "../model/offer.ts";
import { pullRequestsOf } from "../model/pull-requests.ts";
import type { State } from "../model/schemas/state.ts";
import { isDropped, stateWord, type Tree } from "../model/tree.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { compareJournals, remoteRunIn } from "../remote/remote-run.ts";
import { loadRun } from "../store/load.ts";
import { checkoutRoot, type Workspace } from "../store/workspace.ts";
import { throwRemoteUnread, UserError } from "../util/errors.ts";
import { mergeCommand } from "../views/next-step.ts";
import type { BaseView, PulledTask, PullView } from "../views/pull.ts";
import type { Caller } from "./caller.ts";
import { locateRun, repositoryFrom } from "./locate.ts";
import { isSlug, latestRemoteSlug, writeBranches, writeRemoteCopy } from "./read-remote.ts";

export const pull = (caller: Caller, run: string | undefined, repo?: string): Promise<PullView> =>
  pullRun(caller, run, repo).catch(throwRemoteUnread);

async function pullRun(caller: Caller, run: string | undefined, repo: string | undefined): Promise<PullView> {
  const { repository, slug, own, notHere } = await locate(caller, run, repo);
  const tips: Tips = repository.remote ? await pusherFor(repository).fetchAll(`orch/${slug}/`) : new Map();
  if (!own && tips.size === 0) throw notHere;
  const remote = await remoteRunIn(repository, slug, tips);
  const isBehind = !own || (remote !== null && (await compareJournals(repository, remote, own)) === "superseded");
  const workspace = isBehind ? remote && (await writeRemoteCopy(repository, remote)) : own;
  // Where this clone's engine had the last word, the branches are its own, and it may be moving them now.
  const skipped: SkippedBranch[] = isBehind ? await writeBranches(repository, tips, workspace) : [];
  for (const { branch, why } of skipped)
    caller.onNotice(`${branch} was not moved, because ${why}. The remote's version is ${ownRefOf(branch)}.`);
  return workspace ? viewOfRun(caller, repository, loadRun(workspace).tree) : viewOfBranches(repository, slug, tips);
}

async function locate(caller: Caller, run: string | undefined, repo: string | undefined) {
  let notHere: unknown = new UserError(`${run} has not run yet.`, "Start it with `orchestrate run`.");
  const found = await locateRun(caller, run, { repo }).catch((error: unknown) => void (notHere = error));
  const own: Workspace | null = found?.workspace.hasRun ? found.workspace : null;
  const repository = found?.repository ?? (await repositoryFrom(caller, repo));
  const named = own ? loadRun(own).tree.state.rootSlug : run;
  const slug = named ?? (repository.remote ? await latestRemoteSlug(repository) : undefined);
  if (slug === undefined || !isSlug(slug)) throw notHere;
  return { repository, slug, own: own && copyFacts(own) ? null : own, notHere };
}

async function viewOfRun({ cwd }: Caller, repository: Repository, tree: Tree): Promise<PullView> {
  const { rootSlug, status, result, base, shipped } = tree.state;
  if ((await missingCommits(repository.git, [result.commit])).size > 0) {
    throw new UserError(
      `The run's state is on the remote, but its result, ${result.commit}, is not.`,
      `The push of ${result.branch} was refused, or it was deleted since. Push it from the clone that ran it.`,
    );
  }
  const tasks = tree.descendants(ROOT).map((row): PulledTask => {
    const { name, changes, commit, landed } = row;
    const outcome = isDropped(row) ? "dropped" : stateWord(row);
    const counts = changes && { files: changes.files, added: changes.added, deleted: changes.deleted };
    return { name, outcome, branch: commit && row.branch, commit, landed, changes: counts };
  });
  const resultRef = (await resolveCommit(repository, result.branch)) === result.commit ? result.branch : result.commit;
  const repositoryPath = checkoutRoot(cwd) === repository.root ? null : repository.root;
  // A ship branch stays in the clone that made it, unless it has a pull request.
  const hasShipBranch = !!shipped && (await resolveCommit(repository, shipped.ref)) === shipped.commit;
  const offer = offerOf(tree, { hasShipBranch });
  const baseView = await viewOfBase(repository, base, (offer ?? result).commit);
  const command = baseView.isMerged ? null : mergeCommand(tree, { repositoryPath, resultRef }, offer);
  const pullRequests = pullRequestsOf(tree.state);
  return { rootSlug, status, tasks, result, base: baseView, pullRequests, mergeCommand: command };
}

/** A run with no state branch, such as one of Cursor's plugin, is known only by its branches. */
async function viewOfBranches(repository: Repository, rootSlug: string, tips: Tips): Promise<PullView> {
  const { git } = repository;
  const head = await resolveCommit(repository, "HEAD");
  const forkOf = async (commit: string) => head && mergeBase(git, head, commit);
  const tasks: PulledTask[] = [];
  for (const [branch, commit] of [...tips].filter(([name]) => !name.includes("_"))) {
    const files = await changedFiles(git, (await forkOf(commit)) ?? commit, commit);
    const changes = { files: files.length, ...lineCounts(files) };
    tasks.push({
      name: branch.split("/").slice(2).join("/"),
      outcome: "unknown",
      branch,
      commit,
      landed: null,
      changes,
    });
  }
  const branch = branchOf(rootSlug, ROOT);
  const commit = tips.get(branch);
  const fork = commit && (await forkOf(commit));
  const base = commit && fork ? await viewOfBase(repository, { ref: "HEAD", head: fork }, commit) : null;
  const result = commit ? { branch, commit } : null;
  const command = result && !base?.isMerged ? `git merge ${branch}` : null;
  return { rootSlug, status: "unknown", tasks, result, base, pullRequests: [], mergeCommand: command };
}

/** The base may have moved here, on the remote or both. The one that has moved further is the harder to merge into. */
async function viewOfBase(
  repository: Repository,
  base: Pick<State["base"], "ref" | "head">,
  result: string,
): Promise<BaseView> {
  const { git, remote } = repository;
  const name = baseBranchOn(remote?.name, base.ref);
  const candidates = [
    { ref: base.ref, commit: (await resolveCommit(repository, base.ref)) ?? base.head },
    { ref: `${remote?.name}/${name}`, commit: remote && (await pusherFor(repository).fetch(name)) },
  ];
  let moved = { ref: base.ref, commit: base.head, commitsSince: 0 };
  for (const { ref, commit } of candidates) {
    const commitsSince = commit ? Number(await git.text(["rev-list", "--count", commit, "--not", base.head])) : 0;
    if (commit && commitsSince > moved.commitsSince) moved = { ref, commit, commitsSince };
  }
  const isMerged = (await isAncestor(git, result, moved.commit)) || (await changesNothing(git, moved.commit, result));
  return { ...moved, isMerged, conflicts: isMerged ? [] : (await mergeTrees(git, moved.commit, result)).conflicts };
}
