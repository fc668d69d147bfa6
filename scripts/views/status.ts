import { ROOT } from "../model/names.ts";
import type { State, TaskState } from "../model/schemas/state.ts";
import { cordWords, isAndonRaised, isDropped, isFinished, stateWord, type Tree } from "../model/tree.ts";
import { formatTokens, formatTotalCost, totalUsage } from "../model/usage.ts";
import { listSome, oneLine, oneLineWithEnd } from "../util/text.ts";
import { openAttention, openNotices } from "./attention.ts";
import { briefFailure, failuresOf } from "./failures.ts";
import { nextStep, nextStepLines, resultRefOf } from "./next-step.ts";
import { proofLines, proofView } from "./proof.ts";
import type { RunFacts } from "./run-facts.ts";
import { steerLines } from "./steers.ts";
import { engineWork, runningSteps, stepLines, type Moment } from "./steps.ts";
import { runWord, taskWord, verdictWords } from "./words.ts";

const MAX_FINDING_LINES = 5;
const MAX_WORK_LINES = 12;
const MAX_STEERS = 3;
const MAX_NOTICE_LINES = 3;

export const droppedNames = ({ tasks }: State): string[] => tasks.filter(isDropped).map(({ name }) => name);

/** Where the audit stands, in a few words. */
export function auditWords({ phase, outcome, note, judged }: TaskState, { result }: State): string {
  if (phase !== "ended") return phase === "turn" ? "holding the result to the goal" : "waits for its turn";
  const when = judged && judged.commit !== result.commit ? " on an earlier result" : "";
  if (outcome === "accepted") return `passed${when}`;
  return `${outcome === "rejected" ? "failed" : "no verdict"}${when}: ${oneLine(note ?? "", 400)}`;
}

export function auditData({ audit }: State) {
  if (!audit) return null;
  const { status, outcome, verification, attempts, note, usage, handoffPath } = audit;
  return { status, outcome, verification, commit: audit.judged?.commit ?? null, attempts, note, usage, handoffPath };
}

/** In alphabetical order. */
export function countBy(rows: readonly TaskState[], word: (row: TaskState) => string): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const one of rows.map(word)) counts[one] = (counts[one] ?? 0) + 1;
  return Object.fromEntries(Object.entries(counts).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export const countsText = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .map(([word, count]) => `${count} ${word}`)
    .join(", ") || "no tasks";

export function statusData(tree: Tree, facts: RunFacts, now = Date.now()) {
  const { rootSlug, status, stop, goal, result, base, tasks, andon } = tree.state;
  return {
    rootSlug,
    workspace: facts.workspacePath,
    status,
    live: facts.isLive,
    engine: facts.engine ?? null,
    waiting: facts.waiting ?? null,
    stop,
    next: nextStep(tree, facts),
    follow: tree.state.follow ?? null,
    proof: tree.state.proof ?? null,
    steps: runningSteps(tree, { now, isLive: facts.isLive }),
    goal,
    base,
    result,
    counts: countBy(tasks, (row) => row.status),
    states: countBy(tasks, stateWord),
    steers: tree.state.steers ?? [],
    verdicts: Object.fromEntries(judged(tree).map((row) => [row.name, row.verification])),
    dropped: droppedNames(tree.state),
    audit: auditData(tree.state),
    usage: totalUsage(tree.rows),
    attention: openAttention(tree, facts),
    andon: andon ?? null,
  };
}

/** The tasks on which a verifier has given a verdict. */
const judged = (tree: Tree): TaskState[] =>
  tree.state.tasks.filter(
    (row) => row.verification && tree.verifiers(row.name).some(({ verification }) => verification),
  );

export function statusText(tree: Tree, facts: RunFacts, now = Date.now(), { withSteers = true } = {}): string {
  const { state } = tree;
  const { tasks } = state;
  const word = (row: TaskState) => taskWord(tree, row, facts.isLive);
  // The first line has the record's coarse statuses, but tells apart what is under way, as every other line does.
  const counts = countBy(tasks, (row) => (row.status === "running" && state.journal.seq > 0 ? word(row) : row.status));
  const open = openAttention(tree, facts).length;
  const lines = [`orchestrate[${state.rootSlug}]: ${countsText(counts)}${open > 0 ? `, ${open} attention` : ""}`];
  // In a run of ours, the next step says this.
  if (isAndonRaised(state) && state.journal.seq === 0) {
    const { raisedBy, raisedAt, reason } = state.andon ?? {};
    lines.push(`ANDON raised by ${cordWords(`${raisedBy} at ${raisedAt}`, reason)}`);
  }
  lines.push(`run: ${runWord(tree, facts)}`);
  if (facts.engine && !isFinished(state)) lines.push(`engine: ${facts.engine.text}`);
  lines.push(...nextStepLines(nextStep(tree, facts)));
  const proof = proofView(tree, String, facts);
  if (proof) lines.push(...proofLines(proof, MAX_FINDING_LINES, true));
  // With no journal, as in a workspace of Cursor's plugin, nothing has been judged and there is no result.
  if (!facts.hasRun || state.journal.seq === 0) return lines.join("\n");
  if (withSteers) lines.push(...steerLines(tree, MAX_STEERS));
  const handedOff = tasks.filter(({ status }) => status === "handed-off");
  if (handedOff.length > 0) lines.push(`outcome of the handed-off tasks: ${countsText(countBy(handedOff, word))}`);
  lines.push(
    ...failuresOf(tree)
      .slice(0, MAX_FINDING_LINES)
      .map((one) => `failed: ${oneLineWithEnd(briefFailure(one), 600)}`),
  );
  if (facts.isLive) lines.push(...workLines(tree, { now, isLive: true }));
  const verdicts = judged(tree).map((row) => `${row.name} ${verdictWords(row.verification)}`);
  if (verdicts.length > 0) lines.push(`verdicts: ${listSome(verdicts, 10)}`);
  const dropped = droppedNames(tree.state);
  if (dropped.length > 0) lines.push(`dropped: ${listSome(dropped, 10)}`);
  if (state.audit) lines.push(`audit: ${auditWords(state.audit, state)}`);
  lines.push(`result: ${resultRefOf(state)} at ${state.result.commit.slice(0, 10)}`);
  lines.push(`cost: ${formatTotalCost(tree.rows)}; tokens: ${formatTokens(totalUsage(tree.rows))}`);
  const notices = openNotices(tree, facts).slice(-MAX_NOTICE_LINES);
  return [...lines, ...notices.map(({ message }) => `! ${oneLine(message, 300)}`)].join("\n");
}

/** Tasks with a step of their own come before those that wait. */
function workLines(tree: Tree, moment: Moment): string[] {
  const running = new Set(runningSteps(tree, moment).map(({ task }) => task));
  const rows = tree.rows.toSorted((a, b) => Number(running.has(b.name)) - Number(running.has(a.name)));
  const ofTask = (row: TaskState) => {
    const work = engineWork(tree, row, moment);
    return work ? `${row.name === ROOT ? "planner" : row.name}: ${work}` : [];
  };
  const all = [...stepLines(tree, ROOT, moment), ...rows.flatMap(ofTask)];
  const more = all.length > MAX_WORK_LINES ? [`${all.length - MAX_WORK_LINES} more; see \`orchestrate tree\``] : [];
  return [...all.slice(0, MAX_WORK_LINES), ...more].map((line) => `now: ${line}`);
}
