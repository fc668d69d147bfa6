// How rows and the state begin, and how a row ends or starts again.
import type { Ending, RunCreated } from "./events.ts";
import { AUDIT, branchOf, ROOT, taskId } from "./names.ts";
import type { Plan, Task } from "./schemas/plan.ts";
import type { Scope, State, Steer, TaskState } from "./schemas/state.ts";
import { isAccepted, ownScope, type Tree } from "./tree.ts";
import { NO_USAGE } from "./usage.ts";

const DEFAULT_MAX_ATTEMPTS = 3;

/** The first event of a run. Unless told otherwise, its caller is its planner, and its result starts at the base. */
export function runCreated(given: Pick<RunCreated, "rootSlug" | "base" | "plan"> & Partial<RunCreated>): RunCreated {
  const usual = { commit: given.base.commit, planner: "caller", calledRole: null, context: "", review: false } as const;
  return { type: "run_created", version: 2, id: crypto.randomUUID(), ...usual, ...given };
}

export function newState(event: RunCreated, at: string): State {
  const { id, rootSlug, base, planner, calledRole, context, review, plan, commit } = event;
  const root = newRow(rootSlug, null, { name: "root", type: "subplanner", scopedGoal: plan.goal }, base.ref);
  root.commit = commit;
  root.scope = newScope({ ...plan, tasks: [] });
  root.status = "running";
  root.startedAt = at;
  root.phase = planner === "agent" ? "ready" : "waiting";
  if (planner === "agent") root.next = { reason: "start", detail: "" };
  return {
    version: event.version,
    rootSlug,
    id,
    goal: plan.goal,
    status: "running",
    stop: null,
    result: { branch: root.branch, commit },
    base,
    planner,
    ...(event.startedBy && { startedBy: event.startedBy }),
    ...(event.solo && { solo: true }),
    ...(event.earlier && { earlier: event.earlier }),
    calledRole,
    context,
    review,
    createdAt: at,
    updatedAt: at,
    settings: null,
    provenSetup: null,
    root,
    tasks: [],
    ...(event.steers && { steers: event.steers.map(inherited) }),
    attention: [],
    releases: [],
    requests: [],
    memos: {},
    journal: { seq: 0, bytes: 0 },
  };
}

const inherited = (steer: Steer, index: number): Steer => ({
  ...steer,
  id: index + 1,
  seq: 0,
  answer: steer.answer ?? "",
});

export function newScope(plan: Plan): Scope {
  const counters = { heard: 0, plannerTurns: 0, invalidPlans: 0, crashes: 0 };
  return { plan, given: null, news: [], steers: [], ...counters, warned: false, file: { hash: null, current: false } };
}

export function newRow(slug: string, parent: string | null, spec: Task, defaultRef: string): TaskState {
  const name = parent === null ? ROOT : taskId(parent, spec.name);
  const row: TaskState = {
    name,
    type: spec.type,
    branch: branchOf(slug, name),
    startingRef: defaultRef,
    startingCommit: null,
    dependsOn: [],
    status: "pending",
    outcome: null,
    commit: null,
    evidence: [],
    agentId: null,
    runId: null,
    parentAgentId: null,
    resultStatus: null,
    handoffPath: null,
    startedAt: null,
    finishedAt: null,
    lastUpdate: null,
    note: null,
    attempts: 0,
    slackTs: spec.slackTs ?? null,
    prNumber: null,
    failureMode: null,
    verification: null,
    parent,
    phase: "pending",
    spec,
    listed: true,
    late: false,
    landed: false,
    attemptsLeft: 0,
    retries: 0,
    turns: 0,
    agents: 0,
    usage: NO_USAGE,
    agent: null,
    next: null,
    turn: null,
    claim: null,
    changes: null,
    repair: null,
    judged: null,
    scope: null,
  };
  setSpec(row, spec);
  return row;
}

export function setSpec(row: TaskState, spec: Task): void {
  const isAtWork = row.phase !== "pending";
  const used = isAtWork ? (row.spec.maxAttempts ?? DEFAULT_MAX_ATTEMPTS) - row.attemptsLeft : 0;
  const names = new Set([...(spec.verifies ? [spec.verifies] : []), ...(spec.dependsOn ?? [])]);
  row.spec = spec;
  row.type = spec.type;
  row.dependsOn = [...names].map((name) => taskId(row.parent ?? ROOT, name));
  row.attemptsLeft = Math.max((spec.maxAttempts ?? DEFAULT_MAX_ATTEMPTS) - used, 0);
  if (row.commit === null && spec.startingRef) row.startingRef = spec.startingRef;
}

/** Queues the row's agent for release. One that is still in a turn follows when that turn has ended. */
export function dismissAgent(state: State, row: TaskState): void {
  if (!row.agent || row.turn) return;
  state.releases.push({ task: row.name, agent: row.agent });
  row.agent = null;
}

export function endRow(tree: Tree, row: TaskState, ending: Ending | "accepted", note: string | null, at: string): void {
  if (ending === "cancelled") row.status = row.phase === "pending" ? "pruned" : "cancelled";
  else row.status = ending === "error" ? "error" : "handed-off";
  row.outcome = ending === "cancelled" || ending === "error" ? null : ending;
  Object.assign(row, { phase: "ended", note, finishedAt: at, lastUpdate: at, next: null, repair: null });
  delete row.output;
  dismissAgent(tree.state, row);
  // A root planner that failed can still answer after `resume`.
  if (row.name !== ROOT || ending !== "error")
    for (const steer of tree.state.steers ?? []) if (steer.task === row.name) steer.answer ??= "";
  if (ending === "accepted") return;

  // Nothing may go on working for a task that has ended.
  stopVerifiers(tree, row);
  const { audit } = tree.state;
  if (row.name === ROOT && audit && audit.phase !== "ended") endRow(tree, audit, "cancelled", "the run has ended", at);
  if (ending === "rejected" || ending === "blocked") return;
  for (const child of tree.children(row.name)) {
    // The root's pending tasks can still run after `resume`.
    if (child.phase === "ended" || (row.name === ROOT && ending === "error")) continue;
    endRow(tree, child, "cancelled", `its planner ${row.name} was stopped`, at);
  }
}

function stopVerifiers(tree: Tree, row: TaskState): void {
  for (const verifier of tree.verifiers(row.name)) {
    if (verifier.late || !["ready", "turn", "gates"].includes(verifier.phase)) continue;
    Object.assign(verifier, { phase: "pending", status: "pending", next: null });
    dismissAgent(tree.state, verifier);
  }
}

/** The row's agent gets another turn, which uses no attempt. What was judged so far was judged by the old words. */
export function redirectRow(tree: Tree, row: TaskState): void {
  if (ownScope(row) || ["verifiers", "landing", "conflict"].includes(row.phase)) row.repair = null;
  const wasAtWork = row.phase === "turn" && !!row.turn?.agentStartedAt;
  row.next = { ...(row.next ?? { reason: "wake", detail: "" }), ...(wasAtWork && { resumed: true }) };
  delete row.next.reminder;
  row.phase = "ready";
  stopVerifiers(tree, row);
  for (const verifier of tree.verifiers(row.name)) if (!verifier.late) verifier.judged = null;
}

/** The row runs again, with a new agent and fresh attempts, on from its branch. */
export function restartRow(tree: Tree, row: TaskState, spec: Task): void {
  Object.assign(row, { phase: "pending", status: "pending", outcome: null, finishedAt: null, failureMode: null });
  delete row.output;
  setSpec(row, spec);
  Object.assign(row, { retries: 0, next: null, repair: null, listed: true });
  if (row.scope && spec.type !== "subplanner") {
    for (const child of tree.children(row.name)) child.listed = false;
    row.scope.plan = { goal: spec.scopedGoal, tasks: [] };
  }
  if (row.scope) Object.assign(row.scope, { given: null, invalidPlans: 0, crashes: 0, warned: false });
  dismissAgent(tree.state, row);
}

/** The audit begins, with a new agent, on the result as it is now. Like a late verifier, it waits for no task. */
export function callAudit(tree: Tree, digest: string): void {
  const { rootSlug, result } = tree.state;
  const spec: Task = { name: "audit", type: "verifier", scopedGoal: "Hold the result to what the user asked for" };
  if (!tree.state.audit)
    tree.add({ ...newRow(rootSlug, ROOT, spec, result.branch), name: AUDIT, branch: branchOf(rootSlug, AUDIT) });
  const row = tree.row(AUDIT);
  restartRow(tree, row, spec);
  Object.assign(row, { late: true, note: null, verification: null, judged: { commit: result.commit, digest } });
}

/** A verifier that starts after its target was accepted has nothing left to hold back. */
export const isLateVerifier = (tree: Tree, row: TaskState): boolean =>
  row.type === "verifier" && (row.late || isAccepted(tree.target(row)));
