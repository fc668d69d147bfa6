// What a person reads when a run stops.
import { linesOf } from "../model/checks.ts";
import { splitCommitMessage } from "../model/commit-message.ts";
import { ROOT } from "../model/names.ts";
import { pullRequestLine, pullRequestsOf } from "../model/pull-requests.ts";
import { exitCodeOfRun, userChecksOf } from "../model/run-rules.ts";
import { whyNotAccepted } from "../model/schedule.ts";
import type { Task } from "../model/schemas/plan.ts";
import type { Evidence, TaskState, Verdict } from "../model/schemas/state.ts";
import { isAccepted, isFault, type Tree } from "../model/tree.ts";
import { formatSpend, formatTokens, formatTotalCost, spendOf, totalUsage } from "../model/usage.ts";
import { must } from "../util/errors.ts";
import { keepBothEnds, keepStart, listSome, oneLine, plural } from "../util/text.ts";
import { openAttention, openNotices } from "./attention.ts";
import { failureLine, failuresOf, type FailureView } from "./failures.ts";
import { mergeCommand, nextStep, nextStepLines, withoutStatus } from "./next-step.ts";
import { breakOf, isUnchecked, proofLines, proofView, remarkLines, tasksOwnChecks, testedNow } from "./proof.ts";
import type { RunFacts } from "./run-facts.ts";
import { shippedLines } from "./shipped.ts";
import { auditData, auditWords, countBy, countsText, droppedNames } from "./status.ts";
import { steerLines } from "./steers.ts";
import { columns, diffstat, joinPresent } from "./tables.ts";
import { verdictWords, wordOf } from "./words.ts";

/** What merging a run's result into the user's HEAD would change. */
export interface MergeDiff {
  into: string;
  files: number;
  /** Of the files that merge cleanly. */
  added: number;
  deleted: number;
  /** The first 50 of each. */
  paths: string[];
  conflicts: string[];
}

type SummaryFacts = RunFacts & { diff: MergeDiff | null };

const MAX_TASK_LINES = 60;
const MAX_REMARK_LINES = 10;
const MAX_FAILURES = 5;
const MAX_OUTPUT_CHARS = 1200;

/** What verifiers warned of or could not verify. */
function verifierNotes(tree: Tree): { verifier: string; target: string; verdict: Verdict; notes: string }[] {
  return tree.state.tasks.flatMap((row) => {
    const { verification: verdict, claim } = row;
    if (row.type !== "verifier" || !verdict) return [];
    const notes = [verdict === "verifier-failed" && claim?.findings, claim?.risks].filter(Boolean).join("\n");
    return [{ verifier: row.name, target: tree.target(row)?.name ?? "", verdict, notes }];
  });
}

export function summaryData(tree: Tree, facts: SummaryFacts) {
  const { rootSlug, status, result, base, tasks } = tree.state;
  const stop = must(tree.state.stop, "reason to stop");
  return {
    rootSlug,
    workspace: facts.workspacePath,
    status,
    stop,
    exitCode: exitCodeOfRun(tree.state),
    next: nextStep(tree, facts),
    message: facts.message,
    base,
    result,
    mergeCommand: mergeCommand(tree, facts),
    diff: facts.diff,
    follow: tree.state.follow ?? null,
    shipped: tree.state.shipped ?? null,
    shipFault: tree.state.shipFault ?? null,
    pullRequests: pullRequestsOf(tree.state),
    proof: tree.state.proof ?? null,
    unchecked: isUnchecked(tree),
    finalChecks: tree.root.evidence,
    tasks: tasks.map(({ name, type, status, outcome, branch, commit, landed, attempts, verification, note, usage }) => {
      return { name, type, status, outcome, branch, commit, landed, attempts, verification, note, usage };
    }),
    dropped: droppedNames(tree.state),
    steers: tree.state.steers ?? [],
    verifiers: verifierNotes(tree),
    audit: auditData(tree.state),
    usage: totalUsage(tree.rows),
    attention: openAttention(tree, facts),
  };
}

export function summaryText(tree: Tree, facts: SummaryFacts): string {
  const { state } = tree;
  const stop = must(state.stop, "reason to stop");
  const showsMessage = tree.root.phase === "ended" || stop.reason === "review";
  const message = withoutStatus(splitCommitMessage(facts.message ?? "").rest);
  const indented = (text: string) =>
    keepStart(text, 1500)
      .split("\n")
      .flatMap((line) => (line.trim() ? `    ${line}` : []));
  const verdicts = verifierNotes(tree).flatMap(({ verifier, target, verdict, notes }) => [
    `  ${verifier} on ${target}: ${verdictWords(verdict)}`,
    ...indented(notes),
  ]);
  const auditNotes = indented(state.audit?.claim?.risks ?? "");
  const proof = proofView(tree, String, facts);
  const notes = proof ? remarkLines(proof.notes, MAX_REMARK_LINES) : [];
  const notices = openNotices(tree, facts).map(({ message }) => `- ${oneLine(message, 300)}`);
  const failures = failuresOf(tree).slice(0, MAX_FAILURES);
  const resultWord =
    state.result.commit === state.base.commit ? " (nothing changed)" : proof ? ` (${proof.grade})` : "";
  return joinPresent("\n\n", [
    [
      `\norchestrate summary (${state.rootSlug}): ${state.status}`,
      ...nextStepLines(nextStep(tree, facts)),
      ...(proof ? proofLines(proof, MAX_REMARK_LINES, true) : []),
    ].join("\n"),
    failures.length > 0 && `What failed:\n${failures.map(failureText).join("\n")}`,
    steerLines(tree, MAX_REMARK_LINES).join("\n"),
    showsMessage && message && `The ${state.solo ? "worker" : "planner"} says:\n\n${message}`,
    stop.reason === "review" ? planLines(tree) : taskLines(tree, new Set(failures.flatMap(({ tasks }) => tasks))),
    verdicts.length > 0 && `Verifiers:\n${verdicts.join("\n")}`,
    auditNotes.length > 0 && `The audit notes:\n${auditNotes.join("\n")}`,
    notes.length > 0 && `Notes:\n${notes.join("\n")}`,
    notices.length > 0 && `Attention:\n${notices.slice(-MAX_REMARK_LINES).join("\n")}`,
    joinPresent("\n", [
      `Checks: ${checksLine(tree)}`,
      state.audit && `Audit: ${auditWords(state.audit, state)}`,
      `Cost: ${formatTotalCost(tree.rows)}; tokens: ${formatTokens(totalUsage(tree.rows))}`,
      `Handoffs: ${facts.workspacePath}/handoffs`,
      `Result: ${facts.resultRef} at ${state.result.commit.slice(0, 10)}${resultWord}`,
      ...(state.shipped ? shippedLines(tree, state.shipped) : []),
      facts.diff && mergeDiffLine(facts.diff),
      ...pullRequestsOf(state).map(pullRequestLine),
    ]),
  ]);
}

function mergeDiffLine(diff: MergeDiff): string {
  const { into, files, paths, conflicts } = diff;
  if (files === 0) return oneLine(`Diff: none, since ${into} has all of it already`);
  const named = paths.slice(0, 5).join(", ") + (files > 5 ? ` and ${files - 5} more` : "");
  const clashes =
    conflicts.length > 0 ? `; it conflicts in ${listSome(conflicts, 5)}, whose lines are not counted` : "";
  return oneLine(`Diff: a merge into ${into} would change ${diffstat({ changes: diff })} (${named})${clashes}`, 1000);
}

function failureText(failure: FailureView): string {
  const output = failure.output && keepBothEnds(failure.output, MAX_OUTPUT_CHARS).replace(/^(?=.)/gm, "    ");
  return joinPresent("\n", [`- ${failureLine(failure)}`, output]);
}

/** The faults of those that are `explained` stand above. */
function taskLines(tree: Tree, explained: ReadonlySet<string>): string {
  const all = tree.descendants(ROOT);
  const isTroubled = (row: TaskState) => !isAccepted(row) && row.phase !== "pending";
  const shown = all.length > MAX_TASK_LINES ? all.filter(isTroubled).slice(0, MAX_TASK_LINES) : all;
  const details = (row: TaskState) =>
    joinPresent(", ", [
      diffstat(row),
      isAccepted(row) && !!row.changes?.files && !row.landed && "not landed",
      row.attempts > 1 && `${row.attempts} attempts`,
      spendOf(row.usage) !== null && formatSpend(row.usage),
    ]);
  const cells = (row: TaskState) => [`  ${row.name}`, wordOf(row), row.commit ? row.branch : "", details(row)];
  const table = columns(shown.map(cells)).split("\n");
  const why = (row: TaskState) =>
    isAccepted(row) || explained.has(row.name) || !["ended", "pending", "gates", "verifiers"].includes(row.phase)
      ? ""
      : `\n      ${oneLine(whyNotAccepted(tree, row), 400)}`;
  const more = shown.length < all.length ? [`  and ${all.length - shown.length} more; see \`orchestrate tree\``] : [];
  const counts = countsText(countBy(all, wordOf));
  return [`Tasks: ${counts}`, ...shown.map((row, index) => `${table[index]}${why(row)}`), ...more].join("\n");
}

function planLines(tree: Tree): string {
  const { setup, checks = [], notes, tasks } = tree.scope(ROOT).plan;
  const fields = (indent: string, named: Record<string, readonly (string | undefined)[] | undefined>) =>
    Object.entries(named).flatMap(([name, values]) =>
      values?.some(Boolean) ? `${indent}${name}: ${oneLine(values.join(", "), 600)}` : [],
    );
  const describe = ({ name, type, scopedGoal, verifies, dependsOn, pathsAllowed, checks }: Task) => [
    `  ${name} (${type}): ${oneLine(scopedGoal, 600)}`,
    ...fields("    ", { verifies: [verifies], after: dependsOn, paths: pathsAllowed, checks: linesOf(checks) }),
  ];
  return [
    "Plan:",
    ...fields("  ", { setup: [setup], checks: linesOf(checks), notes: [notes] }),
    ...tasks.flatMap(describe),
  ].join("\n");
}

/** What the final checks did. What that proves is for the grade to say. */
export function checksLine(tree: Tree): string {
  const { state, root } = tree;
  const isSet = ({ listed, spec, scope }: TaskState) => listed && (spec.checks?.length || scope?.plan.checks?.length);
  if (userChecksOf(state.settings).length + root.evidence.length === 0 && !tree.rows.some(isSet)) return "none was set";
  const isTested = !!testedNow(state);
  if (!isTested && (root.phase !== "ended" || root.evidence.length === 0))
    return root.evidence.some(isFault) ? "the final checks failed when they last ran" : "the final checks have not run";
  const word = ({ passed, flaky, redOnBase }: Evidence) =>
    passed ? (flaky ? "passed (flaky)" : "passed") : redOnBase ? "failed, as on the base" : "FAILED";
  const own = isTested ? tasksOwnChecks(tree).filter((line) => !root.evidence.some(({ name }) => name === line)) : [];
  const holding = own.filter((line) => !breakOf(state, line));
  const parts = [
    ...root.evidence.map((one) => `\`${oneLine(one.name, 100)}\` ${word(one)}`),
    own.length > 0 && `${holding.length} of ${plural(own.length, "task check")} passed on the result`,
  ];
  return joinPresent("; ", parts) || "none ran on the result";
}
