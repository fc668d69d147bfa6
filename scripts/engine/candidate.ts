// A task merged onto its scope's result, or onto the candidate before it, and whether it may land.
import { describeFaults } from "../briefs/parts.ts";
import { evidenceOf, isPassed, isWorse, testsOf, type CheckResult } from "../checks/result.ts";
import type { CheckOptions } from "../checks/runner.ts";
import { seenIn, type Seen } from "../gates/gate.ts";
import { beyondReports, standardChange, withOldStandard, type StandardChange } from "../gates/standard.ts";
import { changesStandard, testsGate } from "../gates/tests.ts";
import { distinctChecks, linesOf } from "../model/checks.ts";
import type { Event } from "../model/events.ts";
import { guardingChecks, setupOf } from "../model/run-rules.ts";
import type { CheckSpec } from "../model/schemas/plan.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { ruleOn, type Rulings } from "../proof/rulings.ts";
import { must } from "../util/errors.ts";
import { checkOptions, forAnyone, runAndConfirm, whileHeld } from "./checking.ts";
import type { EngineContext } from "./context.ts";
import { landedTasks, ownChecksOf } from "./final-checks.ts";
import { holdFor } from "./lost-commits.ts";
import { beforeRepair, expectedResults } from "./merging.ts";
import { faultNote, sendBack } from "./outcomes.ts";

export interface Candidate {
  row: TaskState;
  /** The task's own commit. */
  work: string;
  parent: string;
  commit: string;
  /** All that differs from this commit is the task's doing. It is `parent`, but for one of the engine's merges. */
  since: string;
  change: StandardChange;
  /** What the tests gate cannot see, since it lies in a merge's conflicts. */
  seenInConflicts: Seen[];
  /** It changes the standard, so a later candidate's checks cannot vouch for it. */
  needsOwnRun: boolean;
}

export interface Judgement extends Rulings {
  /** The checked ancestor with which it was compared. */
  against: string;
  isGreen: boolean;
  /** A check has failed once. It is null if none has, and says whether the second try must wait to run alone. */
  doubt: { isAlone: boolean } | null;
}

/** Gives the paths in conflict instead, if there are any. */
export async function candidateOn(run: EngineContext, row: TaskState, parent: string): Promise<Candidate | string[]> {
  const { commits, tree, settings } = run;
  const work = must(row.commit, "commit");
  const merged = await commits.mergeTrees(parent, work);
  if (merged.conflicts.length > 0) return merged.conflicts;
  const commit = await commits.commitTree(merged.tree, [parent, work], `Land ${row.name}`);
  const checks = distinctChecks(guardingChecks(tree, settings, tree.parent(row)), row.spec.checks);
  const lines = [setupOf(tree, settings) ?? [], linesOf(checks)].flat();
  const { since, seen } = row.merge
    ? await beforeRepair(run, row.merge, { parent, commit, lines })
    : { since: parent, seen: [] };
  const change = await standardChange(commits, { from: since, to: commit, lines, standard: settings.standard });
  const needsOwnRun = !!row.merge || (changesStandard(change) && !wasJudged(row, parent));
  return { row, work, parent, commit, since, change, seenInConflicts: seen, needsOwnRun };
}

/** A subplanner's result that grew from this very commit has been through the tests gate, task by task. */
const wasJudged = (row: TaskState, parent: string) => !!row.scope && row.startingCommit === parent && row.agents === 1;

/** A merge may break any work that has landed, so it is held to those tasks' own checks too. */
function guardsOf({ tree, settings }: EngineContext, { row }: Candidate): CheckSpec[] {
  const guards = guardingChecks(tree, settings, tree.parent(row));
  if (!row.merge) return guards;
  return distinctChecks(guards, ...landedTasks(tree, row.merge.without).map(ownChecksOf));
}

function optionsFor(run: EngineContext, { row, change, needsOwnRun }: Candidate, signal: AbortSignal): CheckOptions {
  // A script can weaken a check from outside that check's `paths`.
  return { ...checkOptions(run, row, "landing", signal), ignoresPaths: needsOwnRun && !change.onlyAddsTests };
}

/** Runs the scope's checks on it. `judge` then finds their results stored. */
export async function check(
  run: EngineContext,
  candidate: Candidate,
  signal: AbortSignal,
  onStart: () => void = () => {},
): Promise<void> {
  const checks = guardsOf(run, candidate);
  const { commit, change, needsOwnRun } = candidate;
  const running = run.checks.run(commit, checks, { ...optionsFor(run, candidate, signal), onStart });
  // The tests gate is sure to ask for this one, so it runs beside the other.
  const isAsked = needsOwnRun && !change.onlyAddsTests;
  await Promise.all([running, isAsked && runWithOld(run, candidate, { checks, part: "standard", signal })]);
}

/** With `confirms`, a failure has its second try first. */
export async function judge(
  run: EngineContext,
  candidate: Candidate,
  { against, confirms, signal }: { against: string; confirms: boolean; signal: AbortSignal },
): Promise<Judgement> {
  const { row, commit, parent } = candidate;
  const checks = guardsOf(run, candidate);
  const options = optionsFor(run, candidate, signal);
  const resultsOn = (side: string) => resultsBefore(run, { row, commit: side, checks, options });
  if (row.merge && row.turns === 0) {
    // No agent has had a hand in it, so there is nothing to compare unless a check fails.
    const results = await run.checks.run(commit, checks, options);
    const evidence = results.map((result) => evidenceOf("landing", result));
    if (results.every(isPassed)) return { against, isGreen: true, doubt: null, evidence, observations: [] };
  }
  const before = await (row.merge ? expectedResults(run, row.merge, against, resultsOn) : resultsOn(against));
  const isFault = (result: CheckResult, at: number) => !isPassed(result) && isWorse(must(before[at], "result"), result);
  const after = confirms
    ? await runAndConfirm(run, commit, checks, options, { isDoubted: isFault, stopsAtFirst: true })
    : await run.checks.run(commit, checks, options);
  const evidence = after.map((result, at) => ({
    ...evidenceOf("landing", result, before[at]),
    ...(!isPassed(result) && !isFault(result, at) && { redOnBase: true }),
  }));
  const faults = after.filter(isFault);
  if (faults.length > 0) {
    const doubt = faults.some(({ isConfirmed }) => isConfirmed) ? null : { isAlone: !!faults[0]?.hadCompany };
    return { against, isGreen: false, doubt, evidence, observations: [] };
  }

  const seen =
    (row.turns === 0 && row.merge) || (against === parent && wasJudged(row, parent))
      ? []
      : [
          ...candidate.seenInConflicts,
          ...(await seeTests(run, candidate, { against, checks, before, after, options })),
        ];
  const rulings = ruleOn(run, row, new Map(seen.length > 0 ? [["tests", seen]] : []));
  // Whatever it saw may be the doing of a task in between.
  const isGreen = rulings.evidence.every(({ passed }) => passed) && (seen.length === 0 || against === parent);
  return { against, isGreen, doubt: null, ...rulings, evidence: [...evidence, ...rulings.evidence] };
}

/** What needs no check to be seen. */
export function ciObservations(run: EngineContext, { row, change }: Candidate): Rulings["observations"] {
  return ruleOn(run, row, new Map([["tests", seenIn("ci-changed", "changes how the project is checked", change.ci)]]))
    .observations;
}

/** A failure there excuses the same one in a candidate, so it must be sure. One that has landed was excused in its turn. */
async function resultsBefore(
  run: EngineContext,
  { row, commit, checks, options }: { row: TaskState; commit: string; checks: CheckSpec[]; options: CheckOptions },
): Promise<CheckResult[]> {
  const asked = forAnyone(options);
  const hasLanded = run.tree.children(run.tree.parent(row).name).some(({ landed }) => landed);
  const isSure = hasLanded && (await run.checks.isStored(commit, checks, asked));
  return runAndConfirm(run, commit, checks, asked, { isDoubted: ({ outcome }) => !isSure && outcome === "failed" });
}

async function seeTests(
  run: EngineContext,
  candidate: Candidate,
  known: { against: string; checks: CheckSpec[]; before: CheckResult[]; after: CheckResult[]; options: CheckOptions },
): Promise<Seen[]> {
  const { row, work, since, commit, change, needsOwnRun } = candidate;
  const { against, options } = known;
  let { checks, before, after } = known;
  const hasReport = (results: CheckResult[]) => results.some((result) => testsOf(result).length > 0);
  if (!needsOwnRun && !hasReport(before)) return [];
  // Where the scope's checks run no tests, the task's own stand in for them.
  if (needsOwnRun && !change.onlyAddsTests && !hasReport(before) && row.spec.checks?.length) {
    const own = distinctChecks(row.spec.checks);
    const [ownBefore, ownAfter] = await Promise.all([
      resultsBefore(run, { row, commit: against, checks: own, options }),
      run.checks.run(work, own, options),
    ]);
    if (hasReport(ownBefore) || checks.length === 0) [checks, before, after] = [own, ownBefore, ownAfter];
  }
  const { signal } = options;
  const again = (side: string) => run.checks.run(side, checks, { ...forAnyone(options), variant: "again" });
  const between = { from: since, to: commit, standard: run.settings.standard };
  return testsGate({
    change,
    files: await run.commits.changedFiles(since, commit),
    before,
    after,
    beforeAgain: () => (row.merge ? expectedResults(run, row.merge, against, again) : again(against)),
    withOld: (part, isDoubted) => runWithOld(run, candidate, { checks, part, isDoubted, signal }),
    async beyondReports() {
      const each = after.map((result) =>
        beyondReports(run.commits, {
          ...between,
          line: result.run,
          isReported: hasReport([result]) && !!result.report?.isWhole,
        }),
      );
      return [...new Set((await Promise.all(each)).flat())];
    },
  });
}

async function runWithOld(
  run: EngineContext,
  candidate: Candidate,
  wish: {
    checks: CheckSpec[];
    part: "standard" | "config";
    isDoubted?: (result: CheckResult) => boolean;
    signal: AbortSignal;
  },
): Promise<CheckResult[]> {
  const { row, since: from, commit: to, change } = candidate;
  const { checks, part, isDoubted, signal } = wish;
  if (checks.length === 0) return [];
  const undone = part === "config" ? { ...change, tests: [] } : change;
  const commit = await withOldStandard(run.commits, { from, to, change: undone });
  const options = { ...checkOptions(run, row, "old-standard", signal), ignoresPaths: true };
  return whileHeld(run, { row, name: `old-${part}`, commit }, () =>
    isDoubted ? runAndConfirm(run, commit, checks, options, { isDoubted }) : run.checks.run(commit, checks, options),
  );
}

/** The events that send a red candidate's task back, or none if `isStillDue` has become false. */
export async function blame(
  run: EngineContext,
  { row, work, parent }: Candidate,
  { evidence }: Pick<Judgement, "evidence">,
  isStillDue: () => boolean,
): Promise<Event[]> {
  // The agent can only see the failure with the others' work in its clone.
  const commit = (await run.commits.mergeCleanly(work, parent, `Merge ${run.tree.parent(row).branch}`)) ?? work;
  if (isStillDue()) await holdFor(run, row, commit);
  if (!isStillDue()) return [];
  const isCheck = evidence.some(({ gate, passed, redOnBase }) => gate === "landing" && !passed && !redOnBase);
  const fault = { detail: describeFaults(evidence), note: faultNote(evidence), commit };
  return [
    { type: "landing_judged", task: row.name, evidence },
    ...sendBack(row, { ...fault, reason: isCheck ? "landing" : "gates" }),
  ];
}
