// The remote's side of `clean --branches`. Others rely on what is there, so a branch goes only if its run is the
// caller's own and has finished, its work is merged on the remote itself, and no open pull request needs it.
import { baseBranchOn, takenResults } from "../git/branches.ts";
import { missingCommits } from "../git/file-tree.ts";
import { otherStarter } from "../git/person.ts";
import { pusherFor, type Tips } from "../git/pusher.ts";
import type { Remote } from "../git/remote-address.ts";
import type { Repository } from "../git/repository.ts";
import { branchUses, type BranchUses } from "../github/branch-uses.ts";
import { projectOf } from "../github/project.ts";
import { ROOT } from "../model/names.ts";
import { pullRequestsOf } from "../model/pull-requests.ts";
import { isFinished, type Tree } from "../model/tree.ts";
import { pushedRuns } from "../remote/pushed-runs.ts";
import { stateBranchOf } from "../remote/state-branch.ts";
import { keysFor } from "../store/settings.ts";
import { errorMessage } from "../util/errors.ts";
import { listSome, oneLine } from "../util/text.ts";

/** What this repository knows of a run that is being cleaned. */
export interface RunHere {
  tree: Tree | null;
  /** Its workspace began here, and did not come from the remote. */
  isMadeHere: boolean;
  /** The commits of its refs here. */
  commits: ReadonlySet<string>;
}

export interface RemoteCleaning {
  here: ReadonlyMap<string, RunHere>;
  isWanted(slug: string): boolean;
  force?: boolean | undefined;
  dryRun?: boolean | undefined;
}

export interface RemoteSweep {
  removed: { branch: string; commit: string; isUnmerged: boolean }[];
  kept: { what: string; why: string }[];
  /** The wanted runs that the remote had, and those of them that still have a branch there. */
  seen: Set<string>;
  left: Set<string>;
  /** Commits whose whole history counts as merged. */
  merged: string[];
}

interface OwnRun {
  slug: string;
  tree: Tree;
  tips: Tips;
}

const slugOf = (branch: string): string | undefined => /^orch\/([a-z0-9-]+)\//.exec(branch)?.[1];

const holdsNoWork = (branch: string): boolean => /\/_(state|inbox|host|program)$|_planner\d+$/.test(branch);

/** Throws a GitError if the remote cannot be read. Nothing has been deleted then. */
export async function sweepRemote(repository: Repository, remote: Remote, asked: RemoteCleaning): Promise<RemoteSweep> {
  const pusher = pusherFor(repository);
  const refs = await pusher.listAll();
  const heads = new Map([...refs].flatMap(([ref, id]) => (ref.startsWith("refs/heads/") ? [[ref.slice(11), id]] : [])));
  const seen = new Set(
    [...heads.keys()].flatMap((branch) => slugOf(branch) ?? []).filter((one) => asked.isWanted(one)),
  );
  const sweep: RemoteSweep = { removed: [], kept: [], seen, left: new Set(), merged: [] };
  const keep = (what: string, why: string) => void sweep.kept.push({ what: `${what} on ${remote.name}`, why });

  const runs = await ownRuns(repository, heads, [...seen], { ...asked, keep });
  if (runs.length > 0) {
    const uses = await usesOnGitHub(repository, remote, runs);
    sweep.merged = await mergedCommits(repository, runs, { refs, heads, uses });
    const commits = runs.flatMap(({ tips }) => [...tips.values()]);
    const input = [...commits, ...sweep.merged.map((commit) => `^${commit}`)].map((line) => `${line}\n`).join("");
    const unmerged = new Set((await repository.git.text(["rev-list", "--stdin"], { input })).split("\n"));
    const offered = new Set([...refs].flatMap(([ref, id]) => (/^refs\/(pull|merge-requests)\//.test(ref) ? id : [])));

    const isUnmerged = (branch: string, commit: string) => unmerged.has(commit) && !holdsNoWork(branch);
    const whyKept = ({ tree }: OwnRun, branch: string, commit: string): string | undefined => {
      if (typeof uses !== "string" && uses.open.has(branch)) return `pull request #${uses.open.get(branch)} is open`;
      const wasOffered = offered.has(commit) || pullRequestsOf(tree.state).some((one) => one.commit === commit);
      if (typeof uses === "string" && wasOffered) return `it may have an open pull request; ${uses}`;
      return isUnmerged(branch, commit) && !asked.force ? "it is not merged there (--force deletes it)" : undefined;
    };
    const remove = async (tips: Tips) => {
      const results = asked.dryRun ? null : await pusher.delete(tips);
      for (const [branch, commit] of tips) {
        const result = results?.get(branch);
        if (result && !result.ok) keep(branch, `it could not be deleted: ${result.reason}`);
        else sweep.removed.push({ branch, commit, isUnmerged: isUnmerged(branch, commit) });
      }
    };

    const [work, states] = [new Map<string, string>(), new Map<string, string>()];
    for (const run of runs) {
      for (const [branch, commit] of run.tips) {
        const why = whyKept(run, branch, commit);
        if (why) keep(branch, why);
        else (branch === stateBranchOf(run.slug) ? states : work).set(branch, commit);
      }
    }
    await remove(work);
    // The state says whose the other branches are, so it goes last.
    const rest = remaining(heads, sweep).filter((branch) => !states.has(branch));
    for (const branch of states.keys()) {
      if (!rest.some((other) => slugOf(other) === slugOf(branch))) continue;
      states.delete(branch);
      keep(branch, "it describes the branches that stay");
    }
    await remove(states);
  }
  sweep.left = new Set(remaining(heads, sweep).flatMap((branch) => slugOf(branch) ?? []));
  return sweep;
}

function remaining(heads: Tips, { removed }: RemoteSweep): string[] {
  const gone = new Set(removed.map(({ branch }) => branch));
  return [...heads.keys()].filter((branch) => !gone.has(branch));
}

/** The finished runs among `slugs` that the caller started, with their branches fetched. */
async function ownRuns(
  repository: Repository,
  heads: Tips,
  slugs: string[],
  { here, force, keep }: RemoteCleaning & { keep: (what: string, why: string) => void },
): Promise<OwnRun[]> {
  const stated = slugs.filter((slug) => heads.has(stateBranchOf(slug)));
  const pushed = new Map((await pushedRuns(repository, stated)).map((run) => [run.slug, run]));
  const others = new Map<string, string[]>();
  const choose = async (slug: string): Promise<OwnRun[]> => {
    const [there, own] = [pushed.get(slug), here.get(slug)];
    const tree = there ? there.tree : own?.tree;
    const isMadeHere = !!own?.isMadeHere && own.tree?.state.id === tree?.state.id;
    const starter = otherStarter(repository, tree?.state ?? {}, isMadeHere);
    const skip = (why: string) => keep(`orch/${slug}/`, why) ?? [];
    if (starter || !tree) {
      others.set(starter ?? "", [...(others.get(starter ?? "") ?? []), `orch/${slug}/`]);
      return [];
    }
    if (there?.isLive || !isFinished(tree.state)) return skip("the run has not finished");
    if (tree.rows.some(({ turn }) => turn) && !force) return skip("one of its agents has not been stopped");

    const tips = new Map(await pusherFor(repository).fetchAll(`orch/${slug}/`));
    if (there && tips.get(stateBranchOf(slug)) !== there.commit) return skip("the run has just gone on");
    // With no state there, the name alone does not show that a branch is this run's.
    const made = new Set([
      ...(own?.commits ?? []),
      ...[...tree.rows, ...pullRequestsOf(tree.state)].map((one) => one.commit),
    ]);
    for (const [branch, commit] of there ? [] : tips) {
      if (made.has(commit)) continue;
      tips.delete(branch);
      keep(branch, "it has commits that this run did not make");
    }
    return [{ slug, tree, tips }];
  };
  const runs = (await Promise.all(slugs.map(choose))).flat();
  for (const [starter, names] of others) keep(listSome(names, 5), `started by ${starter}`);
  return runs;
}

/** A text says why GitHub could not be asked. */
async function usesOnGitHub(repository: Repository, remote: Remote, runs: OwnRun[]): Promise<BranchUses | string> {
  const keys = keysFor(repository);
  const project = projectOf(remote.address, keys);
  if (!project) return "delete it there once that is closed";
  const numbers = runs.flatMap(({ tree }) => pullRequestsOf(tree.state).flatMap(({ number }) => number ?? []));
  return branchUses(project, keys, numbers).then(
    (uses) => uses ?? "with GITHUB_TOKEN or `gh auth login`, GitHub is asked",
    (error: unknown) => `GitHub could not be asked: ${oneLine(errorMessage(error))}`,
  );
}

/** The remote's own branches, and the results that one of them has taken by a squash or a rebase. */
async function mergedCommits(
  repository: Repository,
  runs: OwnRun[],
  { refs, heads, uses }: { refs: Tips; heads: Tips; uses: BranchUses | string },
): Promise<string[]> {
  const { git, remote } = repository;
  const outside = new Map([...heads].filter(([branch]) => !branch.startsWith("orch/")));
  const targets = runs.map(
    ({ tree }) => tree.scope(ROOT).plan.prBase ?? baseBranchOn(remote?.name, tree.state.base.ref),
  );
  const defaultBranch = [...outside].find(([, commit]) => commit === refs.get("HEAD"))?.[0];
  const names = [...new Set([...targets, defaultBranch ?? ""])].filter((name) => outside.has(name));
  const bases = (await Promise.all(names.map((name) => pusherFor(repository).fetch(name)))).flatMap((id) => id ?? []);

  const mergedHeads = typeof uses === "string" ? [] : uses.mergedHeads;
  const missing = await missingCommits(git, [...outside.values(), ...mergedHeads]);
  const isHere = (commit: string) => !missing.has(commit);
  const taken = await takenResults(git, new Map(runs.flatMap(({ tips }) => [...tips])), [
    ...bases,
    ...mergedHeads.filter(isHere),
  ]);
  return [...bases, ...[...outside.values(), ...mergedHeads].filter(isHere), ...taken];
}
