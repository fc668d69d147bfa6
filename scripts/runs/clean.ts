// Removes what finished runs have left behind.
import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { checkedOutBranches, deleteRefs, isTracked, listRefs, unmergedCommits } from "../git/branches.ts";
import { fetchedRefOf } from "../git/pusher.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { ROOT } from "../model/names.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { isAccepted, isFinished, type Tree } from "../model/tree.ts";
import { removeTree } from "../process/disk.ts";
import { remoteCopyOf } from "../remote/remote-copy.ts";
import { loadRun } from "../store/load.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import { keptFolder, scratchFolder } from "../store/state-folder.ts";
import { findWorkspace, listWorkspaces, runsFolder, type Workspace } from "../store/workspace.ts";
import { errorMessage, EXIT, UserError } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import type { Caller } from "./caller.ts";
import { readRun } from "./read.ts";

export interface CleanOptions {
  branches?: boolean;
  force?: boolean;
  dryRun?: boolean;
}

interface Sweep {
  paths: string[];
  refs: Map<string, string>;
  kept: { what: string; why: string }[];
}

const slugOfRef = (ref: string) => /^refs\/(?:heads\/orch|orchestrate)\/([^/]+)\//.exec(ref)?.[1] ?? "";

export async function clean(caller: Caller, run: string | undefined, options: CleanOptions) {
  const repository = await openRepository(caller.cwd, caller.env);
  const listed = await listRefs(repository.git, "refs/heads/orch", "refs/orchestrate");
  const refs = new Map([...listed].filter(([ref]) => !ref.startsWith(fetchedRefOf(""))));
  // An earlier `clean` may have taken the workspace and left the branches.
  const results = [...refs.keys()].filter((ref) => ref.endsWith("/_result")).map(slugOfRef);
  const workspaces = listWorkspaces(repository.root);
  const inUse = new Set(workspaces.map(slugIfReadable));
  const bare = results.filter((slug) => !inUse.has(slug) && slug === (run ?? slug));
  const chosen = run === undefined ? workspaces : bare.length > 0 ? [] : [await findWorkspace(run, caller.cwd)];

  const sweep: Sweep = { paths: [], refs: new Map(), kept: [] };
  const slugs = new Set(bare);
  for (const workspace of chosen) {
    const slug = await sweepWorkspace(caller, repository, workspace, { ...options, isNamed: run !== undefined }, sweep);
    if (slug) slugs.add(slug);
    else if (run !== undefined)
      throw new UserError(
        `${run} cannot be cleaned: ${sweep.kept[0]?.why}.`,
        "Finish it with `orchestrate resume`, or end it with `orchestrate kill`.",
        EXIT.failed,
      );
  }
  // What was fetched to read these runs can be fetched again.
  const fetched = await listRefs(repository.git, fetchedRefOf(""));
  for (const [ref, commit] of fetched) {
    const slug = /^orch\/([^/]+)/.exec(ref.slice(fetchedRefOf("").length))?.[1];
    if (options.branches && (slug === undefined ? run === undefined : slugs.has(slug))) sweep.refs.set(ref, commit);
  }
  sweep.paths.push(...[...slugs].map((slug) => remoteCopyOf(repository, slug).path).filter((path) => existsSync(path)));
  if (options.branches)
    await sweepRefs(
      repository,
      [...refs].filter(([ref]) => slugs.has(slugOfRef(ref))),
      options,
      sweep,
    );

  if (!options.dryRun) {
    if (sweep.refs.size > 0) await deleteRefs(repository.git, sweep.refs);
    for (const path of sweep.paths) await removeTree(path);
  }
  const branches = [...sweep.refs.keys()].flatMap((ref) => /^refs\/heads\/(.*)/.exec(ref)?.[1] ?? []);
  return { dryRun: options.dryRun ?? false, paths: sweep.paths, branches, kept: sweep.kept };
}

/** It would start at once if the run went on. */
const isQueued = (tree: Tree, { phase, type, dependsOn }: TaskState): boolean =>
  phase === "ready" ||
  (phase === "pending" && type !== "verifier" && dependsOn.every((id) => isAccepted(tree.find(id))));

function slugIfReadable(workspace: Workspace): string {
  try {
    return loadRun(workspace).tree.state.rootSlug;
  } catch {
    return basename(workspace.path);
  }
}

/** Returns the run's slug if it has finished. */
async function sweepWorkspace(
  caller: Caller,
  repository: Repository,
  workspace: Workspace,
  options: CleanOptions & { isNamed: boolean },
  sweep: Sweep,
): Promise<string | null> {
  const keep = (why: string, what = workspace.path) => void sweep.kept.push({ what, why });
  let tree;
  try {
    ({ tree } = await readRun(caller, workspace.path));
  } catch (error) {
    return keep(oneLine(errorMessage(error))) ?? null;
  }
  const { state } = tree;
  if (liveOwner(ownerFile(workspace)) || !isFinished(state)) return keep("the run has not finished") ?? null;

  // The workspace is the only record of an agent that a `kill` could not reach, and that may still be spending.
  if (tree.rows.some(({ turn }) => turn) && !options.force)
    return (
      keep("one of its agents has not been stopped; `orchestrate kill -y` tries again (--force forgets it)") ?? null
    );

  const awaitsEdit = state.planner === "caller" && state.status === "failed" && !options.isNamed;
  if (awaitsEdit) return keep("its plan can still be mended and run again; name it to clean it") ?? null;
  if (!options.isNamed && tree.children(ROOT).some((row) => isQueued(tree, row)))
    return keep("a task was added or respawned since it ended; name it to clean it") ?? null;

  const scratch = scratchFolder(caller.env, workspace, state);
  if (existsSync(scratch)) sweep.paths.push(scratch);
  const keptClones = existsSync(keptFolder(caller.env))
    ? readdirSync(keptFolder(caller.env)).filter((name) => name.startsWith(basename(scratch)))
    : [];
  for (const path of keptClones.map((name) => join(keptFolder(caller.env), name))) {
    if (options.force) sweep.paths.push(path);
    else keep("it holds work that is on no branch (--force deletes it)", path);
  }

  if (await isTracked(repository.git, workspace.path)) keep("it is committed to git");
  else if (state.planner === "agent" && workspace.path.startsWith(runsFolder(repository.root)))
    sweep.paths.push(workspace.path);
  else {
    // The user wrote this plan, and may keep other files beside it.
    const ours = [
      "events.jsonl",
      "state.json",
      "settings.json",
      "attention.log",
      "report.md",
      "report.html",
      "handoffs",
      "plans",
      "logs",
      "inbox",
    ];
    sweep.paths.push(...ours.map((name) => workspace.file(name)).filter((path) => existsSync(path)));
    keep("you wrote it", workspace.file("plan.json"));
  }
  return state.rootSlug;
}

async function sweepRefs(
  { git }: Repository,
  refs: [string, string][],
  options: CleanOptions,
  sweep: Sweep,
): Promise<void> {
  const [unmerged, checkedOut] = await Promise.all([
    unmergedCommits(
      git,
      refs.map(([, commit]) => commit),
    ),
    checkedOutBranches(git),
  ]);
  const tips = new Map(refs);
  for (const [ref, commit] of refs) {
    const branch = ref.replace(/^refs\/heads\//, "");
    // The state branch is a copy of the workspace, and holds no work.
    const isWork = unmerged.has(commit) && !/\/_(state|inbox)$/.test(ref) && !options.force;
    const isCopy = tips.get(ref.replace("refs/orchestrate/", "refs/heads/orch/")) === commit && branch === ref;
    if (checkedOut.has(branch)) sweep.kept.push({ what: branch, why: "it is checked out" });
    else if (!isWork) sweep.refs.set(ref, commit);
    else if (!isCopy) sweep.kept.push({ what: branch, why: "it is not merged (--force deletes it)" });
  }
}
