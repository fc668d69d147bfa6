// How far a run's result is proven.
import { linesOf } from "../model/checks.ts";
import { isPlannersSetup, setupOf, userChecksOf } from "../model/run-rules.ts";
import type { Observation, Proof } from "../model/schemas/proof.ts";
import type { State, TaskState } from "../model/schemas/state.ts";
import { ceilingOf, type Settings } from "../model/settings.ts";
import { isAccepted, isDropped, isInResult, type Tree } from "../model/tree.ts";
import { formatCost, spendOf, totalUsage } from "../model/usage.ts";
import { oneLine } from "../util/text.ts";
import { auditFindings, currentAudit } from "./audit.ts";
import { isNote } from "./policy.ts";

/** What has been observed so far about the run, and about the work in its result. */
export function findingsAndNotes(tree: Tree): Pick<Proof, "findings" | "notes"> {
  const { state } = tree;
  const all = [
    ...state.tasks.filter((row) => isInResult(tree, row)).flatMap((row) => row.observations ?? []),
    ...(testedResult(tree)?.observations ?? []),
    ...removedChecks(tree),
    ...droppedTasks(tree),
    ...droppedVerifiers(tree),
    ...auditFindings(tree),
    ...(state.observations ?? []),
    ...(state.settings ? [...plannersSetup(tree, state.settings), ...overspends(tree, state.settings)] : []),
  ];
  return { findings: all.filter((one) => !isNote(one)), notes: all.filter(isNote) };
}

/** Null if nothing has changed. A result is unchecked until its final checks have passed. */
export function proofOf(tree: Tree): Proof | null {
  if (tree.state.result.commit === tree.state.base.commit) return null;
  return graded(testedResult(tree)?.grade ?? "unchecked", findingsAndNotes(tree));
}

/** For a commit that has the result's work less that of the tasks `without`, by what the final checks showed on it. */
export function proofOfWork(tree: Tree, tested: NonNullable<State["tested"]>, without: readonly string[]): Proof {
  const { findings, notes } = findingsAndNotes(tree);
  const ofResult = new Set(testedResult(tree)?.observations);
  const holds = (one: Observation) => !ofResult.has(one) && !without.includes(one.task ?? "");
  const all = [...[...findings, ...notes].filter(holds), ...tested.observations];
  return graded(tested.grade, { findings: all.filter((one) => !isNote(one)), notes: all.filter(isNote) });
}

function graded(strength: Proof["grade"], { findings, notes }: Omit<Proof, "grade">): Proof {
  return { grade: strength !== "unchecked" && findings.length > 0 ? "review" : strength, findings, notes };
}

const testedResult = ({ state }: Tree) => (state.tested?.commit === state.result.commit ? state.tested : undefined);

const about = (kind: Observation["kind"], detail: string, row?: TaskState): Observation => ({
  kind,
  task: row?.name ?? null,
  files: [],
  detail,
});

function removedChecks(tree: Tree): Observation[] {
  const inForce = tree.rows.filter(({ listed }) => listed);
  const kept = new Set([
    ...userChecksOf(tree.state.settings),
    ...inForce.flatMap((row) => linesOf([...(row.spec.checks ?? []), ...(row.scope?.plan.checks ?? [])])),
  ]);
  return linesOf(tree.state.watchedChecks)
    .filter((line) => !kept.has(line))
    .map((line) =>
      about("check-removed", `The check \`${oneLine(line, 200)}\` was removed or changed before it had passed`),
    );
}

function droppedTasks(tree: Tree): Observation[] {
  const isWork = ({ type, merge }: TaskState) => type !== "verifier" && !merge;
  const isReplaced = (row: TaskState) =>
    tree
      .children(tree.parent(row).name)
      .some((other) => isWork(other) && isAccepted(other) && (other.addedAt ?? 0) > (row.addedAt ?? 0));
  return tree.state.tasks
    .filter((row) => isDropped(row) && isWork(row) && isInResult(tree, tree.parent(row)) && !isReplaced(row))
    .map((row) => {
      const goal = oneLine(row.spec.scopedGoal);
      // A planner could drop anything under cover of a steer, but the audit has read that steer too.
      return row.withdrawn && isAccepted(currentAudit(tree))
        ? about("task-withdrawn", `was dropped after a steer, and the audit did not miss it: ${goal}`, row)
        : about("task-dropped", `was dropped, and no task took its place: ${goal}`, row);
    });
}

function droppedVerifiers(tree: Tree): Observation[] {
  return tree.state.tasks.flatMap((row) => {
    const verifiers = tree.verifiers(row.name);
    const isUnjudged = verifiers.some(isDropped) && !verifiers.some(isAccepted) && isInResult(tree, row);
    if (!isUnjudged) return [];
    const finding = about("task-dropped", "landed with no verdict, since its verifier was dropped", row);
    return [{ ...finding, files: row.changes?.paths ?? [] }];
  });
}

function plannersSetup(tree: Tree, settings: Settings): Observation[] {
  const setup = oneLine(setupOf(tree, settings) ?? "", 400);
  return isPlannersSetup(tree, settings) ? [about("planner-setup", `The planner wrote the setup: \`${setup}\``)] : [];
}

function overspends(tree: Tree, { limits }: Settings): Observation[] {
  return tree.rows.flatMap((row) => {
    const limit = row === tree.root ? ceilingOf(limits) : row.spec.budgetUsd;
    if (limit === undefined) return [];
    const spent = spendOf(totalUsage(row === tree.root ? tree.rows : [row, ...tree.descendants(row.name)])) ?? 0;
    if (spent <= limit) return [];
    const detail = `spent ${formatCost(spent)}, against a limit of ${formatCost(limit)}`;
    return [row === tree.root ? about("overspend", `The run ${detail}`) : about("overspend", detail, row)];
  });
}
