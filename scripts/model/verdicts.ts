// Failed verdicts. They are kept apart from the rows, since a planner can remove, rename or rerun any task.
import { must } from "../util/errors.ts";
import type { FailedVerdict, TaskState } from "./schemas/state.ts";
import { isAccepted, isPassing, type Tree } from "./tree.ts";

/** Stays the same while a task's work does. The work of a task that changes nothing is its latest answer. */
export const workOf = ({ changes, turns }: TaskState): string => (changes?.files ? changes.digest : `turn ${turns}`);

/** Call when a verifier has become `judged`. */
export function rememberVerdict(tree: Tree, verifier: TaskState, at: string): void {
  const { state } = tree;
  const [target, verdict] = [must(tree.target(verifier), "target"), verifier.verification];
  if (verdict === "verifier-failed") {
    (state.failedVerdicts ??= []).push({
      verifier: verifier.name,
      target: target.name,
      commit: verifier.judged?.commit ?? "",
      work: workOf(target),
      paths: target.changes?.paths ?? [],
      findings: verifier.claim?.findings ?? "",
      at,
      late: isAccepted(target),
      lifted: false,
    });
  }
  if (!isPassing(verdict)) return;
  for (const failed of state.failedVerdicts ?? []) {
    const hasHeard = failed.verifier === verifier.name || `${verifier.startedAt}` >= failed.at;
    if (failed.late && failed.target === target.name && hasHeard) failed.lifted = true;
  }
}

/** The failed verdicts on the task's own work, and on others' work that its commit holds. */
export const verdictsAgainst = ({ state }: Tree, row: TaskState): FailedVerdict[] =>
  (state.failedVerdicts ?? []).filter(
    ({ target, lifted }, index) => !lifted && (target === row.name || row.changes?.holdsFailed?.includes(index)),
  );

/** The tasks that were accepted with the failed work in them, and so with a pass that came after it. */
export const menders = (tree: Tree, failed: FailedVerdict): TaskState[] =>
  tree.state.tasks.filter(
    (row) =>
      isAccepted(row) && !(failed.late && row.name === failed.target) && verdictsAgainst(tree, row).includes(failed),
  );

/** Verdicts that came too late to hold a scope's work back. Each keeps the scope from succeeding until a new pass. */
export function failuresInResult(tree: Tree, scope: string): FailedVerdict[] {
  const standing = (tree.state.failedVerdicts ?? []).filter((failed) => {
    const { parent, landed } = tree.row(failed.target);
    return failed.late && !failed.lifted && landed && parent === scope && menders(tree, failed).length === 0;
  });
  return [...new Map(standing.map((failed) => [failed.target, failed])).values()];
}
