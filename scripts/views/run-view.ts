// The view model: all that the terminal, the report and the page say of a run. Its text is masked and printable.
import prettyMs from "pretty-ms";
import { AUDIT, ROOT } from "../model/names.ts";
import { holdingVerifiers, lacksVerifier, whyNotAccepted } from "../model/schedule.ts";
import type { Attention, TaskState, Usage } from "../model/schemas/state.ts";
import { isDropped, type Tree } from "../model/tree.ts";
import { formatTotalCost, totalUsage } from "../model/usage.ts";
import { stringifyMasked, type Mask } from "../util/secrets.ts";
import { keepBothEnds, oneLine, printable } from "../util/text.ts";
import { openAttention, openNotices } from "./attention.ts";
import type { History, Step } from "./history.ts";
import { nextStep, type NextStep } from "./next-step.ts";
import { turnKindOf } from "./progress.ts";
import { proofView, type ProofView } from "./proof.ts";
import type { RunFacts } from "./run-facts.ts";
import { countBy } from "./status.ts";
import { engineWork, stepLines } from "./steps.ts";
import { diffstat, joinPresent } from "./tables.ts";
import { isStopped, runWord, taskWord, verdictWords, wordOf } from "./words.ts";

/** How a state is coloured and counted. */
export type Tone = "good" | "bad" | "active" | "waiting" | "off";

export interface TaskView {
  id: string;
  /** Its name in its planner's plan. */
  name: string;
  type: TaskState["type"] | "planner";
  parent: string | null;
  depth: number;
  dependsOn: string[];
  verifies: string | null;
  state: string;
  tone: Tone;
  /** What it is doing, what it waits for, or how it ended. */
  activity: string;
  attempts: number;
  usage: Usage;
  /** From its first step to its last; null before the first. */
  elapsedMs: number | null;
  steps: readonly Step[];
}

type Entry = Pick<Attention, "at" | "message">;

export interface RunView {
  slug: string;
  goal: string;
  status: ReturnType<typeof runWord>;
  tone: Tone;
  next: NextStep;
  stopMessage: string;
  proof: ProofView | null;
  /** The `setup` and checks that are running for the run as a whole. A task's are its activity. */
  running: string[];
  andon: { by: string; reason: string }[];
  /** What is still open; and those of its entries that nothing else in the view says. */
  attention: Entry[];
  notices: Entry[];
  startedAt: string;
  elapsedMs: number;
  /** The total, in words that say whether it is complete. */
  cost: string;
  usage: Usage;
  /** Of the tasks, without the root planner and the audit. */
  tones: Record<Tone, number>;
  states: Record<string, number>;
  total: number;
  /** The root planner first, and each planner right before its tasks. The audit comes last. */
  tasks: TaskView[];
}

export interface ViewFacts extends RunFacts {
  tree: Tree;
  /** Null for a workspace that has no journal. */
  history: History | null;
  mask: Mask;
  now: number;
  /** The latest line of a turn in progress. */
  activityOf(row: TaskState): string;
}

const RUN_TONES = {
  running: "active",
  succeeded: "good",
  failed: "bad",
  stopped: "bad",
  paused: "waiting",
  cancelled: "off",
  "not started": "off",
} as const;

export const SIGNS: Record<Tone, string> = { good: "✓", bad: "✗", active: "●", waiting: "○", off: "–" };

export const duration = (ms: number): string =>
  ms < 10_000 ? `${(ms / 1000).toFixed(1)}s` : prettyMs(ms, { secondsDecimalDigits: 0, unitCount: 2 });

export const labelOf = (id: string): string => (id === ROOT ? "planner" : id === AUDIT ? "the audit" : id);

export function runView(facts: ViewFacts): RunView {
  const { tree, history, mask, isLive, now } = facts;
  const { state } = tree;
  const status = runWord(tree, facts);
  const rows = [tree.root, ...tree.descendants(ROOT), ...(state.audit ? [state.audit] : [])];
  const stepsOf = history ? (row: TaskState) => history.steps(row.name) : stepsFromState(tree);
  const elapsedMs = history
    ? history.clockMs(state.status === "running" && isLive ? now : undefined)
    : rows.flatMap(stepsOf).reduce((latest, { endMs }) => Math.max(latest, endMs ?? 0), 0);
  const tasks = rows.map((row) => taskView(facts, row, stepsOf(row), elapsedMs));
  const tones = { good: 0, bad: 0, active: 0, waiting: 0, off: 0 };
  for (const { id, tone } of tasks) if (id !== ROOT && id !== AUDIT) tones[tone]++;
  const line = (text: string, maxChars = 500) => oneLine(mask(text), maxChars);
  const entry = ({ at, message }: Entry) => ({ at, message: keepBothEnds(printable(mask(message)), 3000) });
  return {
    slug: line(state.rootSlug),
    goal: printable(mask(state.goal)).trim(),
    status,
    tone: RUN_TONES[status],
    next: JSON.parse(stringifyMasked(nextStep(tree, facts), mask)) as NextStep,
    stopMessage: line(state.stop?.message ?? ""),
    proof: proofView(tree, mask, facts),
    running: stepLines(tree, ROOT, facts).map((text) => line(text)),
    andon: (state.andon?.cords ?? []).map(({ by, reason }) => ({ by: line(by, 80), reason: line(reason) })),
    attention: openAttention(tree, facts).map(entry),
    notices: openNotices(tree, facts).map(entry),
    startedAt: history ? state.createdAt : (firstStart(tree) ?? state.createdAt),
    elapsedMs,
    cost: formatTotalCost(rows),
    usage: totalUsage(rows),
    tones,
    states: countBy(state.tasks, (row) => taskWord(tree, row, isLive)),
    total: state.tasks.length,
    tasks,
  };
}

function taskView(facts: ViewFacts, row: TaskState, steps: readonly Step[], clockMs: number): TaskView {
  const { tree, mask } = facts;
  const [first] = steps;
  const isOver = row.phase === "ended" || row.phase === "pending" || row.phase === "judged";
  const hasStopped = facts.hasRun && isStopped(tree, row, facts.isLive);
  const activity = hasStopped ? "stopped until the run is resumed" : activityOf(facts, row);
  return {
    id: row.name,
    name: row.parent === null || row.name === AUDIT ? labelOf(row.name) : row.spec.name,
    type: row.parent === null ? "planner" : row.type,
    parent: row.parent,
    depth: tree.lineage(row).length - 1,
    dependsOn: row.dependsOn,
    verifies: tree.target(row)?.name ?? null,
    state: hasStopped ? "stopped" : wordOf(row),
    tone: hasStopped ? "waiting" : toneOf(row),
    activity: activity && oneLine(mask(activity), 300),
    attempts: row.attempts,
    usage: row.usage,
    elapsedMs: first ? ((isOver ? steps.at(-1)?.endMs : null) ?? clockMs) - first.startMs : null,
    steps,
  };
}

function toneOf(row: TaskState): Tone {
  if (isDropped(row)) return "off";
  if (row.phase === "ended") {
    if (row.outcome === "accepted") return "good";
    return row.outcome || row.status === "error" ? "bad" : "off";
  }
  if (row.turn?.stuck) return "bad";
  return ["turn", "gates", "landing", "closing"].includes(row.phase) ? "active" : "waiting";
}

function activityOf(facts: ViewFacts, row: TaskState): string {
  const { tree } = facts;
  const shortly = (rows: readonly (TaskState | undefined)[]) => {
    const names = rows.flatMap((one) => (one && one.outcome !== "accepted" ? one.spec.name : []));
    return names.length > 3 ? `${names.length} tasks` : names.join(", ");
  };
  switch (row.phase) {
    case "turn":
      return joinPresent(": ", [engineWork(tree, row, facts), facts.activityOf(row)]) || row.spec.scopedGoal;
    case "pending": {
      const awaited = shortly(row.dependsOn.map((id) => tree.find(id)));
      return awaited && `waits for ${awaited}`;
    }
    case "ready":
      return row.note ?? "";
    case "waiting": {
      const children = tree.children(row.name).filter(({ listed }) => listed);
      return `${children.filter(({ outcome }) => outcome === "accepted").length} of ${children.length} accepted`;
    }
    case "closing":
    case "gates":
    case "landing":
      return engineWork(tree, row, facts) || "waits for the checks";
    case "verifiers": {
      if (row.parent === null) return "waits for the audit";
      if (lacksVerifier(tree, row)) return whyNotAccepted(tree, row);
      const awaited = shortly(holdingVerifiers(tree, row));
      return awaited ? `waits for ${awaited}` : "passed the gates";
    }
    case "judged":
      return verdictWords(row.verification);
    case "conflict":
      return "conflicts with the result; waits for a repair";
    case "ended":
      if (row.outcome !== "accepted") return row.note ?? "";
      if (row.type === "verifier") return verdictWords(row.verification);
      return diffstat(row) + (row.changes?.files && !row.landed ? ", not landed" : "");
  }
}

const firstStart = ({ state }: Tree) => state.tasks.flatMap(({ startedAt }) => startedAt ?? []).sort()[0];

/** With no journal, all that is known of a task's time is when it started and finished. */
function stepsFromState(tree: Tree): (row: TaskState) => Step[] {
  const origin = Date.parse(firstStart(tree) ?? "");
  return (row) => {
    const startMs = Date.parse(row.startedAt ?? "") - origin;
    const endMs = Date.parse(row.finishedAt ?? row.lastUpdate ?? "") - origin;
    const isKnown = row.parent !== null && endMs >= startMs;
    return isKnown ? [{ kind: turnKindOf(row.type), startMs, endMs, failed: row.status === "error" }] : [];
  };
}
