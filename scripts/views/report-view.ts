// What a report adds to the view model: claims beside evidence, decisions, and where the time went.
import type { Evidence, TaskState, Usage } from "../model/schemas/state.ts";
import { formatTotalCost, totalUsage } from "../model/usage.ts";
import { keepStart, oneLine, printable } from "../util/text.ts";
import { isTurn, type Decision, type Setback, type Step } from "./history.ts";
import type { RunView, TaskView, ViewFacts } from "./run-view.ts";
import { checksLine } from "./summary.ts";
import { diffstat } from "./tables.ts";

export interface GateResult {
  gate: Evidence["gate"];
  /** What was checked, in words, with a shell line between backticks. */
  label: string;
  passed: boolean;
  detail: string;
}

export interface TaskReport extends TaskView {
  goal: string;
  /** Null until it has one. */
  branch: string | null;
  commit: string | null;
  diffstat: string;
  /** What its latest handoff says. */
  claim: { words: string[]; summary: string } | null;
  proofs: GateResult[];
  setbacks: Setback[];
}

export interface Speed {
  /** All the steps, one after another. */
  serialMs: number;
  speedUp: number;
  peakAgents: number;
  criticalMs: number;
  criticalPath: { task: string; ms: number }[];
}

export interface ReportView extends RunView {
  tasks: TaskReport[];
  /** The root planner's latest message, in Markdown. */
  summary: string;
  checks: string;
  base: { ref: string; commit: string };
  result: { branch: string; commit: string };
  decisions: Decision[];
  /** By kind of agent; empty if none reported anything. */
  costs: { who: string; cost: string; usage: Usage }[];
  /** Null when nothing has run. */
  speed: Speed | null;
}

export interface ReportFacts extends ViewFacts {
  message: string | null;
  userChecks: readonly string[];
}

const GATE_WORDS = {
  paths: "paths allowed",
  change: "something was done",
  whole: "no conflict marker or lost submodule",
  merge: "result merged in",
};

export function reportView(view: RunView, facts: ReportFacts): ReportView {
  const { tree, history, mask } = facts;
  const { base, result } = tree.state;
  // A plan that has not run, or a workspace of Cursor's plugin, has only a ref's name in the commit's place.
  const known = (commit: string) => (/^[0-9a-f]{40,}$/.test(commit) ? commit : "");
  return {
    ...view,
    tasks: view.tasks.map((task) => taskReport(task, tree.row(task.id), facts)),
    summary: printable(mask(facts.message ?? "")),
    checks: printable(mask(checksLine(tree, facts.userChecks))),
    base: { ref: oneLine(base.ref), commit: known(base.commit) },
    result: { branch: result.branch, commit: known(result.commit) },
    decisions: (history?.decisions ?? []).map(({ at, text }) => ({ at, text: mask(text) })),
    costs: Object.values(view.usage).some((value) => value !== null) ? costsOf(tree.rows) : [],
    speed: speedOf(view, history?.criticalPath() ?? []),
  };
}

function taskReport(task: TaskView, row: TaskState, { history, mask }: ViewFacts): TaskReport {
  const clean = (text: string, maxChars = 2000) => text && keepStart(printable(mask(text)).trim(), maxChars);
  // Cursor's plugin keeps no more of a claim than its verification.
  const bare = { status: null, verification: row.verification, measurements: [], summary: "", findings: "" };
  const claim = row.claim ?? (row.verification && bare);
  const words = [
    claim?.status,
    claim?.verification,
    ...(claim?.measurements ?? []).map(({ name, after }) => `${name}: ${after}`),
  ];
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
      return { gate, label: proofLabel(gate, oneLine(mask(name), 120)) + remark, passed, detail: clean(detail, 5000) };
    }),
    setbacks: (history?.setbacks(task.id) ?? []).map(({ claimed, found }) => ({ claimed, found: clean(found, 500) })),
  };
}

function proofLabel(gate: Evidence["gate"], name: string): string {
  if (gate === "paths" || gate === "change" || gate === "whole" || gate === "merge") return GATE_WORDS[gate];
  return `${gate === "landing" || gate === "final" ? `${gate} check` : gate} \`${name}\``;
}

function costsOf(rows: readonly TaskState[]): ReportView["costs"] {
  return Object.entries({ subplanner: "planners", worker: "workers", verifier: "verifiers" }).flatMap(([type, who]) => {
    const group = rows.filter((row) => row.type === type && row.turns > 0);
    return group.length > 0 ? { who, cost: formatTotalCost(group), usage: totalUsage(group) } : [];
  });
}

function speedOf({ tasks, elapsedMs }: RunView, criticalPath: Speed["criticalPath"]): Speed | null {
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
