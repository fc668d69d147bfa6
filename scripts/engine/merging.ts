// The engine's own merge tasks on their way through the queue. What the merged commit brings is other people's work, so
// such a task answers only for its repair: the difference between its commit and what git makes of the two sides.
import { mergedResult } from "../checks/merged-result.ts";
import { overlay } from "../checks/overlay.ts";
import { isPassed, type CheckResult } from "../checks/result.ts";
import { seenIn, type Seen } from "../gates/gate.ts";
import { plainMerge } from "../gates/own-changes.ts";
import { standardChange } from "../gates/standard.ts";
import type { Event } from "../model/events.ts";
import { failedMerges } from "../model/own-tasks.ts";
import { isRequired } from "../model/run-rules.ts";
import { wantsTurn } from "../model/schedule.ts";
import type { Merge } from "../model/schemas/shipping.ts";
import type { Tree } from "../model/tree.ts";
import { must } from "../util/errors.ts";
import type { EngineContext } from "./context.ts";
import { failRun } from "./outcomes.ts";

/** A merge goes straight to the queue, and one that cannot be repaired ends a run that needs it. */
export function mergeTransitions(tree: Tree): Event[] {
  const [failed] = failedMerges(tree);
  if (failed && !tree.state.stop) {
    const note = `${failed.merge?.what} could not be merged: ${failed.note}`;
    return failRun("rejected", note);
  }
  const due = tree.merges.find((row) => row.phase === "pending" && row.turns === 0 && wantsTurn(tree, row));
  return due && !failed ? [{ type: "landing_queued", task: due.name }] : [];
}

/**
 * The commit with which the tests gate compares the candidate `commit`. A file in conflict has no old form that could
 * run, so it stands there as it was settled, and is reported if it is of the standard and has lost a line.
 */
export async function beforeRepair(
  { commits, settings }: EngineContext,
  merge: Merge,
  { parent, commit, lines }: { parent: string; commit: string; lines: string[] },
): Promise<{ since: string; seen: Seen[] }> {
  const { commit: plain, conflicts } = await plainMerge(commits, parent, merge.commit);
  if (conflicts.length === 0) return { since: plain, seen: [] };
  const since = await overlay(commits, plain, commit, conflicts);
  const standard = { to: since, lines, standard: settings.standard };
  const sides = await Promise.all([parent, merge.commit].map((from) => standardChange(commits, { ...standard, from })));
  const settled = conflicts.filter((path) => sides.every(({ tests, config }) => [...tests, ...config].includes(path)));
  const oneSided = conflicts.filter((path) => sides.some(({ tests }) => tests.includes(path)));
  const lost: string[] = [];
  for (const path of new Set([...settled, ...oneSided])) {
    const [marked, now] = await commits.readObjects([`${plain}:${path}`, `${commit}:${path}`]);
    const kept = new Set(now?.text.split("\n"));
    if (marked?.text.split("\n").some((line) => !kept.has(line) && !/^([<>|=])\1{6}/.test(line))) lost.push(path);
  }
  return { since, seen: seenIn("test-changed", "settles a conflict in tests or their config by dropping lines", lost) };
}

/** What the checks should do on the merge. `resultsOn` gives what they do on a commit. */
export async function expectedResults(
  { commits, tree, settings }: EngineContext,
  merge: Merge,
  parent: string,
  resultsOn: (commit: string) => Promise<CheckResult[]>,
): Promise<CheckResult[]> {
  const forkedAt = (await commits.mergeBase(parent, merge.commit)) ?? parent;
  const [onFork, onOurs, onTheirs] = await Promise.all([forkedAt, parent, merge.commit].map(resultsOn));
  return must(onOurs, "results").map((ours, at) => {
    const merged = mergedResult({ fork: must(onFork?.[at], "result"), ours, theirs: must(onTheirs?.[at], "result") });
    return isPassed(ours) && isRequired(tree, settings, ours.run) ? { ...merged, outcome: "passed" } : merged;
  });
}
