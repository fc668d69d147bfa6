import { ROOT } from "../model/names.ts";
import type { State, TaskState } from "../model/schemas/state.ts";
import { isAndonRaised, isDropped, isFinished, stateWord, type Tree } from "../model/tree.ts";
import { formatTokens, formatTotalCost, totalUsage } from "../model/usage.ts";
import { listSome, oneLine, shellWord } from "../util/text.ts";
import { proofLines, proofView } from "./proof.ts";
import { engineWork, runningSteps, stepLines, type Moment } from "./steps.ts";

export interface StatusFacts {
  workspacePath: string;
  /** An engine owns the run. */
  isLive: boolean;
  /** False for a plan that has not run yet. */
  hasRun: boolean;
  /** For a run that was read through git: where its engine is. */
  engine?: { text: string; standing: string; url: string | null } | null;
  /** What the backend says that turns are waiting for. */
  waiting?: string | null;
}

const MAX_FINDING_LINES = 5;
const MAX_WORK_LINES = 12;

/** `stateWord`, but that a task which left its plan is called dropped. */
export const wordOf = (row: TaskState): string => (isDropped(row) ? "dropped" : stateWord(row));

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
  for (const row of rows) counts[word(row)] = (counts[word(row)] ?? 0) + 1;
  return Object.fromEntries(Object.entries(counts).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export const countsText = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .map(([word, count]) => `${count} ${word}`)
    .join(", ") || "no tasks";

export function statusData(tree: Tree, facts: StatusFacts, now = Date.now()) {
  const { rootSlug, status, stop, goal, result, base, tasks, attention, andon } = tree.state;
  return {
    rootSlug,
    workspace: facts.workspacePath,
    status,
    live: facts.isLive,
    engine: facts.engine ?? null,
    waiting: facts.waiting ?? null,
    stop,
    proof: tree.state.proof ?? null,
    steps: runningSteps(tree, { now, isLive: facts.isLive }),
    goal,
    base,
    result,
    counts: countBy(tasks, (row) => row.status),
    states: countBy(tasks, stateWord),
    verdicts: Object.fromEntries(judged(tree).map((row) => [row.name, row.verification])),
    dropped: droppedNames(tree.state),
    audit: auditData(tree.state),
    usage: totalUsage(tree.rows),
    attention,
    andon: andon ?? null,
  };
}

/** The tasks on which a verifier has given a verdict. */
const judged = (tree: Tree): TaskState[] =>
  tree.state.tasks.filter(
    (row) => row.verification && tree.verifiers(row.name).some(({ verification }) => verification),
  );

export function statusText(tree: Tree, facts: StatusFacts, now = Date.now()): string {
  const { state } = tree;
  const { tasks, attention, andon } = state;
  // Only a turn can go on without an engine. A workspace of Cursor's plugin has no journal to tell.
  const isStopped = (row: TaskState) => row.status === "running" && !row.turn && !facts.isLive && state.journal.seq > 0;
  const counts = countBy(tasks, (row) => (isStopped(row) ? "stopped" : row.status));
  const lines = [
    `orchestrate[${state.rootSlug}]: ${countsText(counts)}${attention.length > 0 ? `, ${attention.length} attention` : ""}`,
  ];
  if (isAndonRaised(state)) lines.push(`ANDON raised by ${andon?.raisedBy} at ${andon?.raisedAt}: ${andon?.reason}`);
  else if (andon?.cleared) lines.push(`Andon was cleared at ${andon.clearedAt}`);

  lines.push(`run: ${runLine(tree, facts)}`);
  const proof = proofView(tree);
  if (proof) lines.push(...proofLines(proof, MAX_FINDING_LINES));
  if (facts.engine && !isFinished(state)) lines.push(`engine: ${facts.engine.text}`);
  if (facts.waiting) lines.push(`waiting: ${oneLine(facts.waiting, 1000)}`);
  // With no journal, as in a workspace of Cursor's plugin, nothing has been judged and there is no result.
  if (!facts.hasRun || state.journal.seq === 0) return lines.join("\n");
  lines.push(`tasks: ${countsText(countBy(tasks, stateWord))}`);
  lines.push(...workLines(tree, { now, isLive: facts.isLive }));
  const verdicts = judged(tree).map((row) => `${row.name} ${row.verification}`);
  if (verdicts.length > 0) lines.push(`verdicts: ${listSome(verdicts, 10)}`);
  const dropped = droppedNames(tree.state);
  if (dropped.length > 0) lines.push(`dropped: ${listSome(dropped, 10)}`);
  if (state.audit) lines.push(`audit: ${auditWords(state.audit, state)}`);
  lines.push(`result: ${state.result.branch} at ${state.result.commit.slice(0, 10)}`);
  lines.push(`cost: ${formatTotalCost(tree.rows)}; tokens: ${formatTokens(totalUsage(tree.rows))}`);
  return [...lines, ...attention.slice(-3).map(({ message }) => `! ${oneLine(message, 300)}`)].join("\n");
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

function runLine({ state }: Tree, { isLive, hasRun, workspacePath, engine }: StatusFacts): string {
  if (!hasRun) return `not started; start it with \`orchestrate run ${shellWord(workspacePath)}\``;
  if (state.status === "running" && !isLive)
    return `its engine is gone; carry it on with \`orchestrate resume ${shellWord(engine ? state.rootSlug : workspacePath)}\``;
  return state.stop?.message ? `${state.status}: ${oneLine(state.stop.message, 400)}` : state.status;
}
