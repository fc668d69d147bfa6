// What a person reads when a run stops.
import { linesOf } from "../model/checks.ts";
import { ROOT } from "../model/names.ts";
import { pullRequestLine, pullRequestsOf } from "../model/pull-requests.ts";
import { exitCodeOf, userChecksOf } from "../model/run-rules.ts";
import { whyNotAccepted } from "../model/schedule.ts";
import type { Task } from "../model/schemas/plan.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import { isAccepted, type Tree } from "../model/tree.ts";
import { formatSpend, formatTokens, formatTotalCost, spendOf, totalUsage } from "../model/usage.ts";
import { must } from "../util/errors.ts";
import { keepStart, oneLine, plural, shellWord } from "../util/text.ts";
import { breakOf, isUnchecked, proofLines, proofView, remarkLines, tasksOwnChecks, testedNow } from "./proof.ts";
import { auditData, auditWords, countBy, countsText, droppedNames, wordOf } from "./status.ts";
import { columns, diffstat, joinPresent } from "./tables.ts";

export interface SummaryFacts {
  /** The root planner's latest. */
  message: string | null;
  workspacePath: string;
  /** How to name the run in a command typed here. */
  runName: string;
  /** Null if the user is in it. */
  repositoryPath: string | null;
  resultRef: string;
}

const MAX_TASK_LINES = 60;
const MAX_REMARK_LINES = 10;

export function mergeCommand({ state }: Tree, facts: Pick<SummaryFacts, "repositoryPath" | "resultRef">) {
  if (state.result.commit === state.base.commit) return null;
  const git = facts.repositoryPath ? `git -C ${shellWord(facts.repositoryPath)}` : "git";
  if (state.base.commit === state.base.head) return `${git} merge ${facts.resultRef}`;
  // The result holds the user's uncommitted changes, and git will not merge over their originals. Where it refuses, they
  // are staged as they were at kickoff, which writes no file, and HEAD moves up to their commit. Later edits then stand
  // as changes to that. Each step refuses sooner than overwrite a file or a staged version, and none uses the stash.
  const [head, changes] = [state.base.head, state.base.commit].map((commit) => commit.slice(0, 12));
  const merge = `${git} merge --no-autostash`;
  const catchUp = `${git} read-tree -mi ${head} ${changes} && ${merge} --ff ${changes}`;
  return `${merge} ${facts.resultRef} 2>/dev/null || ${catchUp} && ${merge} ${facts.resultRef}`;
}

/** What verifiers warned of or could not verify. */
function verifierNotes(tree: Tree): { verifier: string; target: string; verdict: string; notes: string }[] {
  return tree.state.tasks.flatMap((row) => {
    const { verification: verdict, claim } = row;
    if (row.type !== "verifier" || !verdict) return [];
    const notes = [verdict === "verifier-failed" && claim?.findings, claim?.risks].filter(Boolean).join("\n");
    return [{ verifier: row.name, target: tree.target(row)?.name ?? "", verdict, notes }];
  });
}

export function summaryData(tree: Tree, facts: SummaryFacts) {
  const { rootSlug, status, result, base, tasks, attention } = tree.state;
  const stop = must(tree.state.stop, "reason to stop");
  return {
    rootSlug,
    workspace: facts.workspacePath,
    status,
    stop,
    exitCode: exitCodeOf(stop),
    message: facts.message,
    base,
    result,
    mergeCommand: mergeCommand(tree, facts),
    pullRequests: pullRequestsOf(tree.state),
    proof: tree.state.proof ?? null,
    unchecked: isUnchecked(tree),
    finalChecks: tree.root.evidence,
    tasks: tasks.map(({ name, type, status, outcome, branch, commit, landed, attempts, verification, note, usage }) => {
      return { name, type, status, outcome, branch, commit, landed, attempts, verification, note, usage };
    }),
    dropped: droppedNames(tree.state),
    verifiers: verifierNotes(tree),
    audit: auditData(tree.state),
    usage: totalUsage(tree.rows),
    attention,
  };
}

export function summaryText(tree: Tree, facts: SummaryFacts): string {
  const { state } = tree;
  const stop = must(state.stop, "reason to stop");
  const showsMessage = tree.root.phase === "ended" || stop.reason === "question" || stop.reason === "review";
  const merge = mergeCommand(tree, facts);
  const verdicts = verifierNotes(tree).flatMap(({ verifier, target, verdict, notes }) => {
    const lines = keepStart(notes, 1500).split("\n");
    return [`  ${verifier} on ${target}: ${verdict}`, ...lines.flatMap((line) => (line.trim() ? `    ${line}` : []))];
  });
  const proof = proofView(tree);
  // A long reason for the stop must not push the grade down.
  const [why, ...moreWhy] = stop.message.split("\n");
  const notes = proof ? remarkLines(proof.notes, MAX_REMARK_LINES) : [];
  const head = proof ? [why, ...proofLines(proof, MAX_REMARK_LINES)] : [stop.message];
  const resultWord = !merge ? " (nothing changed)" : proof ? ` (${proof.grade})` : "";
  return joinPresent("\n\n", [
    joinPresent("\n", [`\norchestrate summary (${state.rootSlug}): ${state.status}`, ...head]),
    proof && moreWhy.length > 0 && stop.message,
    showsMessage && facts.message,
    stop.reason === "review" ? planLines(tree) : taskLines(tree),
    verdicts.length > 0 && `Verifiers:\n${verdicts.join("\n")}`,
    notes.length > 0 && `Notes:\n${notes.join("\n")}`,
    joinPresent("\n", [
      `Checks: ${checksLine(tree)}`,
      state.audit && `Audit: ${auditWords(state.audit, state)}`,
      `Cost: ${formatTotalCost(tree.rows)}; tokens: ${formatTokens(totalUsage(tree.rows))}`,
      `Handoffs: ${facts.workspacePath}/handoffs`,
      state.attention.length > 0 && `Attention: ${state.attention.length} in ${facts.workspacePath}/attention.log`,
      `Result: ${facts.resultRef} at ${state.result.commit.slice(0, 10)}${resultWord}`,
      merge && `${state.status === "succeeded" ? "To merge it" : "To merge what has landed so far"}: ${merge}`,
      ...pullRequestsOf(state).map(pullRequestLine),
      nextStep(tree, facts),
    ]),
  ]);
}

function taskLines(tree: Tree): string {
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
    isAccepted(row) || !["ended", "pending", "verifiers"].includes(row.phase)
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
  if (!isTested && (root.phase !== "ended" || root.evidence.length === 0)) return "the final checks have not run";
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

function nextStep({ state }: Tree, { runName, workspacePath }: SummaryFacts): string {
  const run = shellWord(runName);
  const reason = state.stop?.reason;
  if (reason === "succeeded" || reason === "cancelled") return "";
  if (reason === "question") return `To answer: orchestrate steer ${run} "<your answer>"`;
  if (reason === "review")
    return `Edit ${workspacePath}/plan.json if you wish. To approve it: orchestrate resume ${run}`;
  if (reason === "andon") return `To go on: orchestrate andon clear --workspace ${run} && orchestrate resume ${run}`;
  if (state.planner === "caller" && (reason === "failed" || reason === "decision" || reason === "fail-fast"))
    return `To go on: in plan.json, change the failed tasks or raise their "retry", then: orchestrate run ${run}`;
  if (reason === "failed") return `To follow it up: orchestrate kickoff --from ${run} "<goal>"`;
  return `To go on: ${resumeCommand(state, run)}`;
}

/** With the flags that get the run past its pause. */
export const resumeCommand = ({ stop }: Tree["state"], run: string): string =>
  ["orchestrate resume", run, stop?.flags].filter(Boolean).join(" ");
