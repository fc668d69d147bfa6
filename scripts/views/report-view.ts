// What a report adds to the view model: claims beside evidence, decisions, and where the time went.
import { linesOf } from "../model/checks.ts";
import { gateWords } from "../model/gate-words.ts";
import { AUDIT, ROOT } from "../model/names.ts";
import { guardingChecks, notesOf, setupOf } from "../model/run-rules.ts";
import type { TaskState, Verdict } from "../model/schemas/state.ts";
import { isFault, shippedNow } from "../model/tree.ts";
import { formatTotalCost, totalUsage } from "../model/usage.ts";
import { keepBothEnds, oneLine, printable } from "../util/text.ts";
import { failuresOf } from "./failures.ts";
import { isTurn, type Step } from "./history.ts";
import { resultRefOf } from "./next-step.ts";
import { breakOf } from "./proof.ts";
import { duration, runView, type RunView, type TaskView, type ViewFacts } from "./run-view.ts";
import { shippedLines } from "./shipped.ts";
import { auditWords } from "./status.ts";
import { steersOf } from "./steers.ts";
import { baselineWords, PURPOSES, stepLines } from "./steps.ts";
import { checksLine } from "./summary.ts";
import { diffstat, joinPresent } from "./tables.ts";
import type { TimePart } from "./time-split.ts";
import { verdictWords } from "./words.ts";

export type ReportView = ReturnType<typeof reportView>;
export type TaskReport = ReturnType<typeof taskReport>;
export type GateResult = TaskReport["proofs"][number];

/** `message` is the root planner's latest, in Markdown. */
export function reportView(facts: ViewFacts, message: string | null) {
  const { tree, history, mask } = facts;
  const { base, result, baseline, audit } = tree.state;
  const shipped = shippedNow(tree.state);
  const clean = (text: string, maxChars: number) => keepBothEnds(printable(mask(text)).trim(), maxChars);
  const view = runView(facts);
  // A plan that has not run, or a workspace of Cursor's plugin, has only a ref's name in the commit's place.
  const known = (commit: string) => (/^[0-9a-f]{40,}$/.test(commit) ? commit : "");
  return {
    ...view,
    tasks: view.tasks.map((task) => taskReport(task, tree.row(task.id), facts)),
    running: view.tasks.flatMap(({ id }) =>
      stepLines(tree, id, facts).map((text) => clean(id === ROOT ? text : `${id}: ${text}`, 600)),
    ),
    shipped: shipped ? shippedLines(tree, shipped).map((line) => clean(line, 300)) : [],
    steers: steersOf(tree, mask),
    failures: failuresOf(tree, mask),
    // A question stands in the next step.
    summary: view.next.kind === "answer" ? "" : printable(mask(message ?? "")),
    checks: printable(mask(checksLine(tree))),
    baseline: (baseline?.checks ?? []).map((check) => ({
      words: clean(baselineWords(check), 300),
      passed: check.outcome === "passed",
      output: clean(check.detail, 2000),
    })),
    audit: audit
      ? {
          words: clean(auditWords(audit, tree.state), 500),
          findings: clean(audit.claim?.findings ?? "", 4000),
          notes: clean(audit.claim?.risks ?? "", 4000),
        }
      : null,
    base: { ref: oneLine(base.ref), commit: known(base.commit) },
    result: { branch: result.branch, ref: resultRefOf(tree.state), commit: known(result.commit) },
    decisions: (history?.decisions ?? []).map(({ at, text }) => ({ at, text: mask(text) })),
    costs: Object.values(view.usage).some((value) => value !== null) ? costsByKind(tree.rows) : [],
    speed: speedOf(view, history?.criticalPath() ?? []),
    time: timeOf(facts, view),
  };
}

function taskReport(task: TaskView, row: TaskState, { tree, history, mask }: ViewFacts) {
  const clean = (text: string, maxChars = 2000) => text && keepBothEnds(printable(mask(text)).trim(), maxChars);
  const whole = (text = "") =>
    printable(mask(text))
      .replace(/^\s*\n/, "")
      .trimEnd();
  const all = (texts: readonly string[] = []) => texts.map((text) => whole(text));
  const { spec, scope } = row;
  const { settings } = tree.state;
  const lineage = tree.lineage(row);
  const inherited = (key: "pathsForbidden" | "mayChangeTests") => lineage.flatMap((one) => one.spec[key] ?? []);
  const setbacks = history?.setbacks(task.id) ?? [];
  // A fault for which it was sent back stands among its setbacks, where the next attempt will not replace it.
  const evidence = row.evidence.filter((one) => !isFault(one) || row.outcome === "rejected" || setbacks.length === 0);
  // Cursor's plugin keeps no more of a claim than its verification.
  const bare = { status: null, verification: row.verification, measurements: [], summary: "", findings: "" };
  const claim = row.claim ?? (row.verification && bare);
  const measured = (claim?.measurements ?? []).map(({ name, after }) => `${name}: ${after}`);
  const words = [claim?.status, verdictWords(claim?.verification), ...measured];
  const breakIn = (line: string) => (row.landed ? breakOf(tree.state, line) : undefined);
  const broken = linesOf([...(row.spec.checks ?? []), ...(row.scope?.plan.checks ?? [])]).find(breakIn);
  return {
    ...task,
    ...(broken && { tone: "bad" as const, activity: `its check \`${oneLine(mask(broken), 80)}\` fails on the result` }),
    goal: whole(spec.scopedGoal),
    brief: whole(spec.brief),
    verify: whole(spec.verify),
    acceptance: all(spec.acceptance),
    checks: all(linesOf(spec.checks)),
    measurements: all(spec.measurements?.map(({ name, command }) => `${name}: ${command}`)),
    pathsAllowed: all(spec.pathsAllowed),
    pathsForbidden: all([...inherited("pathsForbidden"), ...(settings?.protect ?? [])]),
    mayChangeTests: all(inherited("mayChangeTests")),
    /** What a planner's plan sets for all of its tasks. */
    forItsTasks: scope && {
      notes: whole(notesOf(tree, row)),
      setup: whole((settings ? setupOf(tree, settings) : scope.plan.setup) ?? ""),
      checks: all(linesOf(settings ? guardingChecks(tree, settings, row) : scope.plan.checks)),
    },
    // The audit is told nothing of any plan.
    planners: row.name === AUDIT ? [] : lineage.slice(0, -1).map(({ name }) => name),
    branch: row.commit || row.handoffPath ? oneLine(row.branch, 500) : null,
    commit: row.commit,
    diffstat: diffstat(row),
    claim: claim && {
      words: words.flatMap((word) => (word ? clean(word, 200) : [])),
      summary: clean(claim.summary || claim.findings),
    },
    proofs: evidence.map(({ gate, name, passed, detail, flaky, redOnBase }) => {
      const label = gateWords({ gate, name: oneLine(mask(name), 120), passed });
      const later = passed && breakIn(name);
      if (later) {
        const output = later.detail.slice(later.detail.indexOf("\n") + 1);
        return {
          gate,
          label: `${label} (passed, and fails on the result)`,
          passed: false,
          detail: clean(output, 5000),
        };
      }
      const remark = flaky ? " (flaky)" : redOnBase ? " (fails on the base too)" : "";
      return {
        gate,
        label: label + remark,
        passed,
        detail: gate === "verifier" ? verdictWords(detail as Verdict) : clean(detail, 5000),
      };
    }),
    setbacks: setbacks.map(({ claimed, found, output }) => ({
      claimed,
      found: clean(found, 500),
      output: clean(output, 10_000),
    })),
  };
}

function costsByKind(rows: readonly TaskState[]) {
  return Object.entries({ subplanner: "planners", worker: "workers", verifier: "verifiers" }).flatMap(([type, who]) => {
    const group = rows.filter((row) => row.type === type && row.turns > 0);
    return group.length > 0 ? { who, cost: formatTotalCost(group), usage: totalUsage(group) } : [];
  });
}

/** Empty for a run of an earlier release, whose journal does not say when its checks ran. */
function timeOf({ tree, history }: ViewFacts, { elapsedMs }: RunView) {
  const { status, proof } = tree.state;
  if (!history || elapsedMs <= 0 || (status !== "running" && proof === undefined)) return [];
  return history.time.parts(elapsedMs).map((part) => ({ ...part, words: timeWords(part) }));
}

function timeWords({ part, ms, busyMs, purposes }: TimePart): string {
  if (part === "agents") return "At least one agent was at work.";
  if (part === "waiting") return "None of those ran: git and the engine's own work, Andon, or a delay before a retry.";
  if (busyMs === 0) return "None ran.";
  const names: Record<string, string> = { ...PURPOSES, gates: "on tasks' commits", landing: "on merges" };
  const shares = Object.entries(purposes)
    .sort(([, a], [, b]) => b - a)
    .map(([purpose, spent]) => `${duration(spent)} ${names[purpose]}`);
  const waited =
    part === "setup" ? "Only setup ran, or a clone was being prepared" : `No agent was at work: ${shares.join(", ")}`;
  return joinPresent(" ", [
    ms > 0 && `${waited}.`,
    busyMs - ms >= 50 &&
      `${duration(busyMs - ms)} more ran beside ${part === "setup" ? "agents or checks" : "agents"}.`,
  ]);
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
