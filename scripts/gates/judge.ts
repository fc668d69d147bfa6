// All the gates on one task's commit. Those that only read git come first, since checks can take minutes.
import { createHash } from "node:crypto";
import type { Checker, CheckRun } from "../checks/checker.ts";
import type { Git } from "../git/git.ts";
import { changedFiles, isAncestor, mergeBase, patchBetween } from "../git/history.ts";
import type { Repository } from "../git/repository.ts";
import { isMergeTask, WORKSPACES } from "../model/names.ts";
import { draftsFor } from "../model/schedule.ts";
import type { Changes, Evidence, Repair, TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { must } from "../util/errors.ts";
import { measurementGate } from "./measurements.ts";
import { ownChanges, type OwnChanges } from "./own-changes.ts";
import { pathsGate } from "./paths.ts";
import { wholeGate } from "./whole-gate.ts";

const MAX_PATCH_BYTES = 2_000_000;

export interface GateInput {
  tree: Tree;
  row: TaskState;
  readonly: boolean;
  copy: readonly string[];
  repository: Repository;
  checker: Checker;
  checkRun: CheckRun;
}

export interface Judgement {
  evidence: Evidence[];
  changes: Changes;
  patch: string;
}

export async function judge(task: GateInput): Promise<Judgement> {
  const { tree, row, readonly, copy, repository } = task;
  const { git } = repository;
  const { commit, acceptedCommit } = task.checkRun;
  // A read-only task never lands, so it may study any branch, and answers only for what it did there.
  const studied = readonly && row.spec.startingRef ? row.startingCommit : null;
  const result = studied ?? acceptedCommit;
  const drafts = studied
    ? []
    : draftsFor(tree, row).map((draft) => ({ name: draft.name, commit: must(draft.commit, "commit") }));
  const own = await ownChanges(git, result, commit, drafts);
  const paths = own.files.map(({ path }) => path);
  const conflicted = [...(row.repair?.paths ?? []), ...own.draftConflicts];
  // Being started on a draft is not yet building on it.
  const builds = !readonly && (paths.length > 0 || commit !== row.startingCommit || isMergeTask(row.spec.name));
  if (!builds) own.drafts = [];

  const rules = { lineage: tree.lineage(row), readonly, copy, workspace: `${WORKSPACES}/${tree.state.rootSlug}` };
  const [patch, ...evidence] = await Promise.all([
    paths.length > 0 ? patchBetween(git, own.before, own.merged, MAX_PATCH_BYTES) : "",
    ...(row.repair ? [mergeGate(git, row.repair, commit)] : []),
    pathsGate(git, commit, { paths, before: own.before }, rules),
    changeGate(task, own),
    wholeGate(repository, result, commit, own.files, conflicted),
  ]);
  if (evidence.every(({ passed }) => passed)) evidence.push(...(await runChecks(task)));

  const sum = (key: "added" | "deleted") => own.files.reduce((total, file) => total + file[key], 0);
  const size = { files: paths.length, added: sum("added"), deleted: sum("deleted"), paths: paths.slice(0, 50) };
  const digest = createHash("sha256")
    .update(own.files.map(({ path, object }) => `${object} ${path}\0`).join(""))
    .digest("hex");
  return { evidence, patch, changes: { ...size, digest, drafts: own.drafts } };
}

/** The task's own checks and measurements. */
export async function runChecks({
  row,
  checker,
  checkRun,
}: Pick<GateInput, "row" | "checker" | "checkRun">): Promise<Evidence[]> {
  const { measurements = [] } = row.spec;
  // A repair changes a subplanner's result after its final checks have passed.
  const checks = [...new Set([...(row.spec.checks ?? []), ...((row.repair && row.scope?.plan.checks) || [])])];
  if (checks.length + measurements.length === 0) return [];
  return checker.inClone(checkRun, async (check) => {
    const evidence: Evidence[] = [];
    for (const line of checks) evidence.push(await check("check", line));
    for (const spec of measurements) evidence.push(await measurementGate(spec, row.claim?.measurements ?? [], check));
    return evidence;
  });
}

async function mergeGate(git: Git, repair: Repair, commit: string): Promise<Evidence> {
  const passed = await isAncestor(git, repair.commit, commit);
  const detail = passed
    ? ""
    : `the branch does not contain ${repair.commit}; use \`git merge\`, and do not copy files or squash`;
  return { gate: "merge", name: "merge", passed, detail };
}

async function changeGate(
  { row, readonly, repository: { git }, checkRun }: GateInput,
  own: OwnChanges,
): Promise<Evidence> {
  const verdict = (passed: boolean, detail: string): Evidence => ({ gate: "change", name: "change", passed, detail });
  if (own.files.length + own.drafts.length > 0) return verdict(true, "");
  const saysSo = !row.spec.pathsAllowed?.length && row.claim?.noBranch === true;
  if (readonly || saysSo || row.repair || isMergeTask(row.spec.name)) return verdict(true, "no changes");
  const fork = await mergeBase(git, own.before, checkRun.commit);
  const didWork = fork !== null && (await changedFiles(git, fork, checkRun.commit)).length > 0;
  return didWork
    ? verdict(true, "no changes: the result already has the same ones")
    : verdict(false, "the branch has no changes");
}

/** Conflicted files that a repair left exactly as one side had them, which usually means that the other was lost. */
export async function oneSidedFiles(git: Git, repair: Repair, commit: string): Promise<string[]> {
  const sides = await Promise.all([repair.before, repair.commit].map((side) => changedFiles(git, side, commit)));
  return repair.paths.filter(
    (path) => sides.filter((changes) => changes.some((file) => file.path === path)).length === 1,
  );
}
