// What may move next. Pure questions about the tree; the engine acts on the answers.
import { must } from "../util/errors.ts";
import { ROOT, taskId, taskNamedBy } from "./names.ts";
import { waitsForMerge } from "./own-tasks.ts";
import { roleOf, type Roles } from "./role.ts";
import type { Agent, FailedVerdict, TaskState } from "./schemas/state.ts";
import { isLateVerifier } from "./task-state.ts";
import { isAccepted, isPassing, type Tree } from "./tree.ts";
import { failuresInResult, verdictsAgainst, workOf } from "./verdicts.ts";

/** The task whose branch a row's `startingRef` names, if any. */
export function startingTask(tree: Tree, row: TaskState): TaskState | undefined {
  const { startingRef } = row.spec;
  if (!startingRef) return undefined;
  const scope = row.parent ?? ROOT;
  const sibling = taskNamedBy(startingRef, tree.state.rootSlug, scope, (name) => !!tree.find(taskId(scope, name)));
  const named = sibling ? tree.row(taskId(scope, sibling)) : tree.rows.find(({ branch }) => branch === startingRef);
  return named === row ? undefined : named;
}

/** The verifiers whose verdicts the task needs before it can land. */
export const holdingVerifiers = (tree: Tree, row: TaskState): TaskState[] =>
  tree.verifiers(row.name).filter((verifier) => verifier.listed && !verifier.late);

const hasJudged = (verifier: TaskState, target: TaskState) =>
  verifier.phase === "judged" && verifier.judged?.commit === target.commit;

/** The row needs a turn, and waits for nothing but a slot, a limit, Andon or its backoff. */
export function wantsTurn(tree: Tree, row: TaskState): boolean {
  if (waitsForMerge(tree, row)) return false;
  if (row.phase === "ready") return true;
  if (row.phase !== "pending" && row.phase !== "judged") return false;
  if (["ended", "pending"].includes(tree.parent(row).phase)) return false;
  if (row.type === "verifier" && !isLateVerifier(tree, row)) {
    const target = tree.target(row);
    return target?.phase === "verifiers" && !hasJudged(row, target);
  }
  return row.phase === "pending" && hasUpstream(tree, row);
}

function hasUpstream(tree: Tree, row: TaskState): boolean {
  if (!row.dependsOn.every((id) => isAccepted(tree.find(id)))) return false;
  const source = startingTask(tree, row);
  return source?.parent !== row.parent || source.phase === "ended";
}

/**
 * Only a task taken over from Cursor's plugin can reach the gates too early: before the work that it builds on has
 * landed, which would count as its own, or while a verifier is still judging this commit.
 */
export function mayBeGated(tree: Tree, row: TaskState): boolean {
  if (row.type === "verifier" && !row.late) return true;
  return hasUpstream(tree, row) && !holdingVerifiers(tree, row).some(({ phase }) => phase === "turn");
}

/** What the verifiers of a task that waits for them have decided. */
export function verdictOn(tree: Tree, row: TaskState): "passed" | "failed" | "open" {
  const verifiers = holdingVerifiers(tree, row);
  if (verifiers.some((verifier) => verifier.phase !== "ended" && !hasJudged(verifier, row))) return "open";
  if (failedVerdicts(tree, row).length > 0) return "failed";
  if (lacksVerifier(tree, row)) return "open";
  return verifiers.every((verifier) => hasJudged(verifier, row) && isPassing(verifier.verification))
    ? "passed"
    : "open";
}

/** Removing a verifier does not undo its verdict on these files. */
export function failedVerdicts(tree: Tree, row: TaskState): FailedVerdict[] {
  const holding = holdingVerifiers(tree, row);
  const standing = verdictsAgainst(tree, row).filter((failed) => {
    const verifier = holding.find(({ name }) => name === failed.verifier);
    if (verifier) return hasJudged(verifier, row) && verifier.verification === "verifier-failed";
    return failed.target === row.name && failed.work === workOf(row);
  });
  return [...new Map(standing.map((failed) => [failed.verifier, failed])).values()];
}

/** The task holds work that failed a verdict, and its plan has nobody to give a new one. */
export const lacksVerifier = (tree: Tree, row: TaskState): boolean =>
  verdictsAgainst(tree, row).length > 0 && holdingVerifiers(tree, row).length === 0;

function needsNewVerdict({ spec }: TaskState, { verifier, target }: FailedVerdict): string {
  return `holds work of ${target} that ${verifier} failed, and needs a new verdict: add a verifier with "verifies": "${spec.name}"`;
}

export function canMove(tree: Tree, row: TaskState): boolean {
  if (row.phase === "ended") return false;
  if (row.phase === "pending" || row.phase === "judged") return wantsTurn(tree, row);
  if (row.phase === "gates") return mayBeGated(tree, row);
  return row.phase !== "verifiers" || verdictOn(tree, row) !== "open";
}

export const isSettled = (tree: Tree, scope: string): boolean =>
  !tree.children(scope).some((row) => canMove(tree, row));

/** A subplanner's conflict is repaired by a worker on its branch. */
export function agentTypeFor(row: TaskState): Agent["type"] {
  if (row.parent === null) return "planner";
  return row.type === "subplanner" && row.repair ? "worker" : row.type;
}

export const isPlannerType = (type: Agent["type"]): boolean => type === "planner" || type === "subplanner";

export const needsNewAgent = (row: TaskState): boolean => row.agent?.type !== agentTypeFor(row);

export function isReadonly(tree: Tree, row: TaskState, roles: Roles): boolean {
  return tree.lineage(row).some((one) => one.spec.readonly || roleOf({ tree, roles }, one)?.readonly);
}

/** Whether acceptance merges the task's commit into its scope's result. */
export function willLand(row: TaskState): boolean {
  if (row.type === "verifier" || row.spec.integrate === false) return false;
  if (row.merge) return true;
  const { files, drafts } = must(row.changes, "changes");
  return files + drafts.length > 0;
}

// A branch that holds no judged work, such as a reviewer's, must not vouch for the commits that it was started on.
export const hasWork = ({ changes }: TaskState): boolean => !!changes && changes.files + changes.drafts.length > 0;

/** Accepted work that has not landed and that this task may build on: its own scope's, and that of scopes above. */
export function draftsFor(tree: Tree, row: TaskState): TaskState[] {
  return tree
    .lineage(tree.parent(row))
    .flatMap((planner) => tree.children(planner.name))
    .filter((other) => other.spec.integrate === false && isAccepted(other) && hasWork(other));
}

/** Why a scope whose planner says `success` has not succeeded, apart from its final checks. */
export function unfinishedWork(tree: Tree, scope: string): string[] {
  const listed = tree.children(scope).filter((row) => row.listed && !row.merge);
  if (listed.length === 0) return ["the plan has no tasks"];
  const open = listed.filter((row) => !isAccepted(row));
  const failures = failuresInResult(tree, scope).filter((failed) => !open.includes(tree.row(failed.verifier)));
  return [
    ...open.map((row) => `${row.name} ${whyNotAccepted(tree, row)}`),
    ...failures.map((failed) => `the result ${needsNewVerdict(tree.row(failed.target), failed)}`),
  ];
}

export const endingWords = ({ status, outcome }: TaskState): string =>
  status === "error" ? "ended in error" : `is ${outcome ?? status}`;

export function whyNotAccepted(tree: Tree, row: TaskState): string {
  if (row.phase === "ended") return row.note ? `${endingWords(row)}: ${row.note}` : endingWords(row);
  if (row.phase === "verifiers") {
    const failed = lacksVerifier(tree, row) && verdictsAgainst(tree, row).at(-1);
    return failed ? needsNewVerdict(row, failed) : "waits for a passing verdict";
  }
  if (row.phase === "judged") return `gave the verdict ${row.verification}, and its target was not accepted`;
  if (row.phase !== "pending" && (row.phase !== "gates" || mayBeGated(tree, row))) return "has not finished";
  const missing = row.dependsOn.filter((id) => !isAccepted(tree.find(id)));
  const awaited = missing.length > 0 ? missing.join(", ") : startingTask(tree, row)?.name;
  return awaited ? `waits for ${awaited}` : "has not started";
}
