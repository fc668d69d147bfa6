// What a report adds to the view model: claims beside evidence, decisions, and where the time went.
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import { formatTotalCost, totalUsage } from "../model/usage.ts";
import { keepStart, oneLine, printable } from "../util/text.ts";
import { isTurn, type Step } from "./history.ts";
import { runView, type RunView, type TaskView, type ViewFacts } from "./run-view.ts";
import { checksLine } from "./summary.ts";
import { diffstat } from "./tables.ts";

export type ReportView = ReturnType<typeof reportView>;
export type TaskReport = ReturnType<typeof taskReport>;
export type GateResult = TaskReport["proofs"][number];

/** The gates that take no command or name, each with what passing it means. */
export const ROUTINE_GATES: Partial<Record<Evidence["gate"], string>> = {
  paths: "paths allowed",
  change: "something was done",
  whole: "no conflict marker or lost submodule",
  merge: "result merged in",
};

/** `message` is the root planner's latest, in Markdown. */
export function reportView(facts: ViewFacts, message: string | null, userChecks: readonly string[]) {
  const { tree, history, mask } = facts;
  const { base, result } = tree.state;
  const view = runView(facts);
  // A plan that has not run, or a workspace of Cursor's plugin, has only a ref's name in the commit's place.
  const known = (commit: string) => (/^[0-9a-f]{40,}$/.test(commit) ? commit : "");
  return {
    ...view,
    tasks: view.tasks.map((task) => taskReport(task, tree.row(task.id), facts)),
    summary: printable(mask(message ?? "")),
    checks: printable(mask(checksLine(tree, userChecks))),
    base: { ref: oneLine(base.ref), commit: known(base.commit) },
    result: { branch: result.branch, commit: known(result.commit) },
    decisions: (history?.decisions ?? []).map(({ at, text }) => ({ at, text: mask(text) })),
    costs: Object.values(view.usage).some((value) => value !== null) ? costsByKind(tree.rows) : [],
    speed: speedOf(view, history?.criticalPath() ?? []),
  };
}

function taskReport(task: TaskView, row: TaskState, { history, mask }: ViewFacts) {
  const clean = (text: string, maxChars = 2000) => text && keepStart(printable(mask(text)).trim(), maxChars);
  // Cursor's plugin keeps no more of a claim than its verification.
  const bare = { status: null, verification: row.verification, measurements: [], summary: "", findings: "" };
  const claim = row.claim ?? (row.verification && bare);
  const measured = (claim?.measurements ?? []).map(({ name, after }) => `${name}: ${after}`);
  const words = [claim?.status, claim?.verification, ...measured];
  return {
    ...task,
    goal: clean(row.spec.scopedGoal),
    branch: row.commit || row.handoffPath ? oneLine(row.branch, 500) : null,
    commit: row.commit,
    diffstat: diffstat(row),
    claim: claim && {
      words: words.flatMap((word) => (word ? clean(word, 200) : [])),
      summary: clean(claim.summary || claim.findings),
    },
    proofs: row.evidence.map(({ gate, name, passed, detail, flaky, redOnBase }) => {
      const remark = flaky ? " (flaky)" : redOnBase ? " (fails on the base too)" : "";
      return { gate, label: gateLabel(gate, oneLine(mask(name), 120)) + remark, passed, detail: clean(detail, 5000) };
    }),
    setbacks: (history?.setbacks(task.id) ?? []).map(({ claimed, found }) => ({ claimed, found: clean(found, 500) })),
  };
}

/** What was checked, in words, with a shell line between backticks. */
const gateLabel = (gate: Evidence["gate"], name: string): string =>
  ROUTINE_GATES[gate] ?? `${gate === "landing" || gate === "final" ? `${gate} check` : gate} \`${name}\``;

function costsByKind(rows: readonly TaskState[]) {
  return Object.entries({ subplanner: "planners", worker: "workers", verifier: "verifiers" }).flatMap(([type, who]) => {
    const group = rows.filter((row) => row.type === type && row.turns > 0);
    return group.length > 0 ? { who, cost: formatTotalCost(group), usage: totalUsage(group) } : [];
  });
}

/** Null when nothing has run. `serialMs` is all the steps, one after another. */
function speedOf({ tasks, elapsedMs }: RunView, criticalPath: { task: string; ms: number }[]) {
  const steps = tasks.flatMap((task) => task.steps);
  if (steps.length === 0 || elapsedMs <= 0) return null;
  const ownMs = steps
    .filter(({ kind }) => kind !== "landing")
    .reduce((sum, { startMs, endMs }) => sum + (endMs ?? elapsedMs) - startMs, 0);
  // Tasks share a landing, and queue for it, so each moment of landing counts once.
  const landings = steps.filter(({ kind }) => kind === "landing");
  const serialMs = ownMs + overlap(landings, elapsedMs).coveredMs;
  return {
    serialMs,
    speedUp: serialMs / elapsedMs,
    peakAgents: overlap(steps.filter(isTurn), elapsedMs).peak,
    criticalMs: criticalPath.reduce((sum, { ms }) => sum + ms, 0),
    criticalPath,
  };
}

function overlap(steps: readonly Step[], clockMs: number): { peak: number; coveredMs: number } {
  const edges = steps
    .flatMap(({ startMs, endMs }) => [
      { ms: startMs, change: 1 },
      { ms: endMs ?? clockMs + 1, change: -1 },
    ])
    .sort((a, b) => a.ms - b.ms || a.change - b.change);
  let [open, peak, coveredMs, lastMs] = [0, 0, 0, 0];
  for (const { ms, change } of edges) {
    if (open > 0) coveredMs += ms - lastMs;
    open += change;
    peak = Math.max(peak, open);
    lastMs = ms;
  }
  return { peak, coveredMs };
}
