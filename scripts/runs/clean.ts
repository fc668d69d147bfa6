// Removes what finished runs have left behind.
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import {
  checkedOutBranches,
  deleteRefs,
  listRefs,
  ownRefOf,
  takenResults,
  tipsNamed,
  unmergedCommits,
} from "../git/branches.ts";
import { readFile } from "../git/file-tree.ts";
import { fetchedRefOf } from "../git/pusher.ts";
import type { Remote } from "../git/remote-address.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { isTracked } from "../git/tracked.ts";
import { ROOT } from "../model/names.ts";
import { pullRequestsOf } from "../model/pull-requests.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { isAccepted, isFinished, type Tree } from "../model/tree.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { treeIn } from "../remote/pushed-runs.ts";
import { remoteCopyOf } from "../remote/remote-run.ts";
import { stateBranchOf } from "../remote/state-branch.ts";
import { loadRun, unlessDamaged } from "../store/load.ts";
import { hasFollower, hasOwner } from "../store/lock.ts";
import { sortFiles } from "../store/own-files.ts";
import { cachesFolder, gitFolderOf, keptFolder, scratchFolder, stateFolder } from "../store/state-folder.ts";
import { findWorkspace, listWorkspaces, type Workspace } from "../store/workspace.ts";
import { errorMessage, EXIT, GitError, UserError } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { howToGoOn } from "../views/next-step.ts";
import { howToEnd, nextStepOf } from "../views/run-facts.ts";
import type { Caller } from "./caller.ts";
import { sweepRemote, type RemoteSweep, type RunHere } from "./clean-remote.ts";
import { bookmarkOf } from "./news.ts";
import { readRun, type ReadRun } from "./read.ts";
import { isSamePlace, runHomes, type RunHome } from "./run-homes.ts";

export interface CleanOptions {
  branches?: boolean;
  force?: boolean;
  dryRun?: boolean;
}

interface Sweep {
  /** Each with the folder below which no link is followed, and what it holds in a person's words. */
  paths: Map<string, { folder: OwnFolder; content: string }>;
  refs: Map<string, string>;
  kept: { what: string; why: string }[];
  /** Of the finished runs whose workspaces were read, by slug. */
  records: Map<string, Omit<RunHere, "commits">>;
}

const slugOfRef = (ref: string) => /^refs\/(?:heads\/orch|orchestrate)\/([^/]+)\//.exec(ref)?.[1] ?? "";

export async function clean(caller: Caller, run: string | undefined, options: CleanOptions) {
  const repository = await openRepository(caller.cwd, caller.env);
  const listed = await listRefs(repository.git, "refs/heads/orch", "refs/orchestrate");
  const refs = new Map([...listed].filter(([ref]) => !ref.startsWith(fetchedRefOf(""))));
  // Read after the refs, since a run that starts meanwhile has its home before them.
  const homes = await runHomes(repository);
  // An earlier `clean` may have taken the workspace and left the branches.
  const results = [...refs.keys()].filter((ref) => /\/_(result|state)$/.test(ref)).map(slugOfRef);
  const bare = results.filter((slug) => slug === (run ?? slug) && !homes.some((home) => home.slug === slug));

  const sweep: Sweep = { paths: new Map(), refs: new Map(), kept: [], records: new Map() };
  const remote = options.branches ? repository.remote : null;
  let notHere: unknown;
  const orOnRemote = (error: unknown): Workspace[] => {
    if (!remote || homes.some(({ slug }) => slug === run)) throw error;
    notHere = error;
    return [];
  };
  const chosen =
    run === undefined
      ? listWorkspaces(repository.root)
      : bare.length > 0
        ? []
        : await named(caller, run, homes).then((workspace) => [workspace], orOnRemote);
  const slugs = new Set(bare);
  for (const workspace of chosen) {
    const asked = { ...options, isNamed: run !== undefined };
    const slug = await sweepWorkspace(caller, { repository, homes }, workspace, asked, sweep);
    const other = homes.find((home) => home.slug === slug && livesOn(home, workspace));
    if (other) sweep.kept.push({ what: `orch/${slug}/`, why: `the run in ${other.workspace.path} has that name too` });
    else if (slug) slugs.add(slug);
  }
  for (const { slug, workspace } of run === undefined ? homes.filter((home) => !home.workspace.hasRun) : []) {
    const why = `its workspace was deleted; \`orchestrate resume ${slug}\` restores it, or name it to clean it`;
    if (!slugs.has(slug)) sweep.kept.push({ what: workspace.path, why });
  }
  const ownRefs = new Map([...refs].filter(([ref]) => slugs.has(slugOfRef(ref))));
  // A run that stays here keeps its branches there too.
  const isWanted = (slug: string) =>
    slugs.has(slug) || (slug === (run ?? slug) && !homes.some((home) => home.slug === slug));
  const there = remote && (await cleanRemote(repository, remote, { ...options, slugs, isWanted, ownRefs }, sweep));
  if (notHere && !there?.seen.size) throw notHere;
  for (const slug of there?.seen ?? []) slugs.add(slug);
  // What was fetched to read these runs can be fetched again.
  const fetched = await listRefs(repository.git, fetchedRefOf(""));
  for (const [ref, commit] of fetched) {
    const slug = /^orch\/([^/]+)/.exec(ref.slice(fetchedRefOf("").length))?.[1];
    if (options.branches && (slug === undefined ? run === undefined : slugs.has(slug))) sweep.refs.set(ref, commit);
  }
  const ownState = new OwnFolder(stateFolder(caller.env));
  for (const slug of slugs)
    addPath(sweep, ownState, remoteCopyOf(repository, slug).path, `the fetched copy of ${slug}`);
  // All runs of the repository share them, in every worktree.
  if ((sweep.records.size > 0 || bare.length > 0) && homes.every(({ slug }) => slugs.has(slug)))
    addPath(sweep, new OwnFolder(dirname(cachesFolder(repository))), cachesFolder(repository), "the package caches");
  if (options.branches) await sweepRefs(repository, ownRefs, { ...options, merged: there?.merged ?? [] }, sweep);

  if (!options.dryRun) {
    if (sweep.refs.size > 0) await deleteRefs(repository.git, sweep.refs);
    for (const [path, { folder }] of sweep.paths) await folder.removeTree(path);
  }
  const branches = [...sweep.refs.keys()].flatMap((ref) => /^refs\/heads\/(.*)/.exec(ref)?.[1] ?? []);
  const onRemote = { remote: remote?.name ?? null, remoteBranches: there?.removed ?? [] };
  const paths = [...sweep.paths.keys()];
  const contents = [...new Set([...sweep.paths.values()].map(({ content }) => content))];
  return { dryRun: options.dryRun ?? false, paths, contents, branches, ...onRemote, kept: sweep.kept };
}

/** Takes out of `ownRefs` what a later `clean` will need. Null if the remote cannot be read. */
async function cleanRemote(
  repository: Repository,
  remote: Remote,
  asked: CleanOptions & { slugs: Set<string>; isWanted: (slug: string) => boolean; ownRefs: Map<string, string> },
  sweep: Sweep,
): Promise<RemoteSweep | null> {
  const { slugs, ownRefs } = asked;
  const here = new Map<string, RunHere>();
  for (const slug of slugs) {
    const state = ownRefs.get(ownRefOf(stateBranchOf(slug)));
    const record = sweep.records.get(slug) ?? {
      tree: treeIn(state && (await readFile(repository.git, state, "state.json"))),
      isMadeHere: false,
    };
    const commits = new Set([...ownRefs].flatMap(([ref, commit]) => (slugOfRef(ref) === slug ? commit : [])));
    here.set(slug, { ...record, commits });
  }
  const there = await sweepRemote(repository, remote, { ...asked, here }).catch((error: unknown) => {
    if (!(error instanceof GitError)) throw error;
    sweep.kept.push({ what: `all branches on ${remote.name}`, why: error.message });
    return null;
  });
  sweep.kept.push(...(there?.kept ?? []));
  // A run that pushed only for its pull requests has no state on the remote to say whose they are.
  for (const [slug, { tree }] of here)
    if (tree && pullRequestsOf(tree.state).length > 0 && (there?.left.has(slug) ?? true))
      ownRefs.delete(ownRefOf(stateBranchOf(slug)));
  return there;
}

function addPath(sweep: Sweep, folder: OwnFolder, path: string, content: string): void {
  if (existsSync(path)) sweep.paths.set(path, { folder, content });
}

async function named({ cwd }: Caller, run: string, homes: RunHome[]): Promise<Workspace> {
  const found = findWorkspace(run, cwd);
  const isHere = await found.then(
    ({ hasRun }) => hasRun,
    () => false,
  );
  const home = homes.find(({ slug }) => slug === run);
  if (isHere || !home) return found;
  if (!home.isElsewhere) return home.workspace;
  throw new UserError(`${run} lives in another worktree, at ${home.workspace.path}.`, "Clean it there.", EXIT.failed);
}

/** Whether `home` holds a run that cleaning `workspace` does not end. It is the same run if that was only moved. */
function livesOn(home: RunHome, workspace: Workspace): boolean {
  if (isSamePlace(home.workspace, workspace)) return false;
  const idIn = (one: Workspace) => unlessDamaged(() => loadRun(one).tree.state.id);
  return home.workspace.hasRun || !home.spare || idIn(home.spare) !== idIn(workspace);
}

/** It would start at once if the run went on. */
const isQueued = (tree: Tree, { phase, type, dependsOn }: TaskState): boolean =>
  phase === "ready" ||
  (phase === "pending" && type !== "verifier" && dependsOn.every((id) => isAccepted(tree.find(id))));

/** Why a run stays, and what to do about that. Null if it may go. */
function reasonToKeep(run: ReadRun, cwd: string, { force, isNamed }: CleanOptions & { isNamed: boolean }) {
  const { workspace, tree } = run;
  const { state } = tree;
  const goOn = () => howToGoOn(nextStepOf(run, cwd));
  if (hasFollower(workspace)) return { why: "its pull request is being followed", next: goOn() };
  if (hasOwner(workspace) || !isFinished(state))
    return { why: "the run has not finished", next: `${goOn()}\n${howToEnd(run, cwd)}` };
  // The workspace is the only record of an agent that a `kill` could not reach, and that may still be spending.
  if (tree.rows.some(({ turn }) => turn) && !force)
    return {
      why: "one of its agents has not been stopped; `kill` tries again (--force forgets it)",
      next: howToEnd(run, cwd),
    };
  if (isNamed) return null;
  if (state.planner === "caller" && !state.solo && state.status === "failed")
    return { why: "its plan can still be mended and run again; name it to clean it" };
  if (tree.children(ROOT).some((row) => isQueued(tree, row)))
    return { why: "a task was added or respawned since it ended; name it to clean it" };
  return null;
}

/** Returns the run's slug, or null if it stays. For a run that was named, that is a UserError. */
async function sweepWorkspace(
  caller: Caller,
  { repository, homes }: { repository: Repository; homes: RunHome[] },
  workspace: Workspace,
  options: CleanOptions & { isNamed: boolean },
  sweep: Sweep,
): Promise<string | null> {
  const keep = (why: string, what = workspace.path) => void sweep.kept.push({ what, why });
  const stays = ({ why, next = "Nothing was changed." }: { why: string; next?: string | undefined }) => {
    if (options.isNamed)
      throw new UserError(`${basename(workspace.path)} cannot be cleaned: ${why}.`, next, EXIT.failed);
    return keep(why) ?? null;
  };
  let tree;
  try {
    const spare = !workspace.hasRun && homes.find((home) => isSamePlace(home.workspace, workspace))?.spare;
    ({ tree } = spare ? loadRun(spare) : await readRun(caller, workspace.path));
  } catch (error) {
    return stays({ why: oneLine(errorMessage(error), 1000).replace(/\.$/, "") });
  }
  const reason = reasonToKeep({ workspace, tree }, caller.cwd, options);
  if (reason) return stays(reason);

  const { state } = tree;
  const records = `the records of ${state.rootSlug}`;
  sweep.records.set(state.rootSlug, { tree, isMadeHere: !workspace.wasRestored });
  const scratch = scratchFolder(caller.env, workspace, state);
  addPath(sweep, new OwnFolder(dirname(scratch)), scratch, `the clones of ${state.rootSlug}`);
  const keptClones = existsSync(keptFolder(caller.env))
    ? readdirSync(keptFolder(caller.env)).filter((name) => name.startsWith(basename(scratch)))
    : [];
  for (const path of keptClones.map((name) => join(keptFolder(caller.env), name))) {
    if (options.force) addPath(sweep, new OwnFolder(keptFolder(caller.env)), path, `the unsaved work in ${path}`);
    else keep("it holds work that is on no branch (--force deletes it)", path);
  }

  if (isTracked(workspace.file("state.json"), caller.env)) {
    keep("it is committed to git");
    return state.rootSlug;
  }
  // The spare goes first, or it would bring back a workspace that is half gone.
  const home = homes.find(({ slug, spare }) => spare && slug === state.rootSlug);
  const spare = home && !livesOn(home, workspace) && gitFolderOf(repository, home.slug);
  if (spare) addPath(sweep, spare, spare.path, records);
  addPath(sweep, new OwnFolder(stateFolder(caller.env)), bookmarkOf(caller.env, state), records);
  const { own, others } = sortFiles(workspace.path, tree);
  for (const name of own) addPath(sweep, workspace.folder, workspace.file(name), records);
  for (const name of others)
    keep(name === "plan.json" ? "you wrote it" : "the run did not make it", workspace.file(name));
  return state.rootSlug;
}

async function sweepRefs(
  { git }: Repository,
  tips: ReadonlyMap<string, string>,
  options: CleanOptions & { merged: string[] },
  sweep: Sweep,
): Promise<void> {
  // A pull request may have been merged, and not yet pulled.
  const ships = tipsNamed(tips, "_ship").filter((commit) => options.merged.includes(commit));
  const merged = [...options.merged, ...(await takenResults(git, tips, ["HEAD", ...ships]))];
  const [unmerged, checkedOut] = await Promise.all([
    unmergedCommits(git, [...tips.values()], merged),
    checkedOutBranches(git),
  ]);
  for (const [ref, commit] of tips) {
    const branch = ref.replace(/^refs\/heads\//, "");
    // The state branch is a copy of the workspace, and a landing only merges what other refs hold.
    const isWork = unmerged.has(commit) && !/\/_(state$|inbox$|landing\/)/.test(ref) && !options.force;
    // A result that stays can be shipped only with its record.
    if (ref.endsWith("/_state") && !options.force && unmerged.has(tips.get(ref.replace(/_state$/, "_result")) ?? ""))
      continue;
    const isCopy = tips.get(ref.replace("refs/orchestrate/", "refs/heads/orch/")) === commit && branch === ref;
    if (checkedOut.has(branch)) sweep.kept.push({ what: branch, why: "it is checked out" });
    else if (!isWork) sweep.refs.set(ref, commit);
    else if (!isCopy) sweep.kept.push({ what: branch, why: "it is not merged here (--force deletes it)" });
  }
}
