// The part of reduce.ts for events about the run as a whole.
import { must } from "../util/errors.ts";
import { linesOf } from "./checks.ts";
import type { Recorded } from "./events.ts";
import { applyFollowChange } from "./follow.ts";
import { reduceOutage } from "./line-up.ts";
import { branchOf, ROOT } from "./names.ts";
import { failedMerges, isOwnTask } from "./own-tasks.ts";
import { userChecksOf } from "./run-rules.ts";
import type { State, Stop, TaskState } from "./schemas/state.ts";
import { callAudit, newRow, restartRow } from "./task-state.ts";
import { isAccepted, type Tree } from "./tree.ts";

const REMEMBERED_REQUESTS = 200;
const REMEMBERED_CORDS = 10;

function statusAfter({ reason }: Stop): State["status"] {
  if (reason === "succeeded" || reason === "cancelled") return reason;
  return ["failed", "planner", "setup", "fail-fast", "decision"].includes(reason) ? "failed" : "paused";
}

export function reduceRun(tree: Tree, event: Exclude<Recorded, { task: string }>): void {
  const { state, root } = tree;
  switch (event.type) {
    case "run_created":
      // The writer's tree was made a moment before its first event was stamped.
      state.createdAt = root.startedAt = event.at;
      return;
    case "run_upgraded":
      Object.assign(state, { version: 2, goal: event.goal, context: event.context, settings: event.settings });
      for (const { task, plan } of event.plans) {
        const scope = tree.scope(task);
        Object.assign(scope, { plan, given: scope.given === scope.plan ? plan : scope.given });
      }
      for (const { task, spec } of event.specs) tree.row(task).spec = spec;
      return;
    case "settings_changed":
      // A check may do otherwise now. If nothing that it depends on has changed, its result is stored.
      delete state.baseline;
      delete state.outages;
      // The user may drop a check of their own.
      state.watchedChecks &&= state.watchedChecks.filter(({ run }) => !userChecksOf(state.settings).includes(run));
      state.settings = event.settings;
      return;
    case "run_resumed":
      // Whoever resumes a run that had stopped may have added credit. After a crash, nothing has changed.
      if (state.stop && state.stop.reason !== "checkpoint") delete state.outages;
      for (const outage of state.outages ?? []) delete outage.isAwaited;
      state.status = "running";
      state.stop = null;
      delete state.steps;
      delete state.waiting;
      delete state.proof;
      // They may also have mended what made a check fail on the base.
      if (state.baseline?.checks.some(({ outcome }) => outcome !== "passed")) delete state.baseline;
      for (const row of tree.rows) row.retries = 0;
      for (const row of failedMerges(tree)) restartRow(tree, row, row.spec);
      if (root.phase === "ended") {
        Object.assign(root, { phase: "waiting", status: "running", outcome: null, finishedAt: null });
        Object.assign(tree.scope(ROOT), { given: null, invalidPlans: 0, crashes: 0, warned: false });
        // An audit that gave no verdict is tried again.
        if (state.audit && !["accepted", "rejected"].includes(state.audit.outcome ?? "")) state.audit.judged = null;
      }
      return;
    case "run_reopened":
      return reopenRun(tree);
    case "ship_asked":
      state.shipWish = event.wish;
      return;
    case "shipped":
      state.shipped = event.shipped;
      delete state.shipWish;
      delete state.shipFault;
      return;
    case "ship_failed":
      state.shipFault = event.fault;
      delete state.shipWish;
      return;
    case "run_stopping":
      state.stop = event.stop;
      return;
    case "run_stopped":
      state.stop = event.stop;
      state.status = statusAfter(event.stop);
      delete state.steps;
      delete state.waiting;
      return;
    case "plan_approved":
      state.review = false;
      return;
    case "setup_proven":
      state.provenSetup = event.setup;
      return;
    case "setup_failed":
      state.failedSetup = event.digest;
      return;
    case "baseline_measured":
      state.baseline = event.baseline;
      // The planner is told of these, and may be tempted.
      watchChecks(state, linesOf(event.baseline.checks.filter(({ outcome }) => outcome === "failed")));
      return;
    case "check_dropped":
      (state.droppedChecks ??= []).push({ run: event.run });
      return;
    case "step_started":
      (state.steps ??= []).push({ ...event.step, startedAt: event.at });
      return;
    case "step_ended":
      state.steps = (state.steps ?? []).filter(({ id }) => id !== event.id);
      return;
    case "result_tested":
      state.tested = event.tested;
      return;
    case "graded":
      state.proof = event.proof;
      return;
    case "audit_called":
      return callAudit(tree, event.digest);
    case "agent_out":
    case "quota_awaited":
    case "agent_back":
      return reduceOutage(tree, event);
    case "attention":
      state.attention.push({ at: event.at, message: event.message, ...(event.about && { about: event.about }) });
      return;
    case "branches_lag":
      state.laggingBranches = event.branches;
      return;
    case "backend_waiting":
      state.waiting = event.why;
      return;
    case "observed":
      (state.observations ??= []).push(event.observation);
      return;
    case "andon_raised": {
      // A reason may follow its cord.
      const cords = new Map(state.andon?.cords.map((cord) => [cord.id, cord]));
      cords.set(event.cord.id, { ...event.cord, at: cords.get(event.cord.id)?.at ?? event.at });
      return setCords(state, event.at, [...cords.values()]);
    }
    case "andon_lifted": {
      const lifted = (state.andon?.cords ?? [])
        .filter(({ id }) => event.cords.includes(id))
        .map((cord) => (cord.isStranger ? { by: "Someone", reason: "" } : cord))
        .map(({ by, reason }) => ({ seq: event.seq, by, reason, clearedBy: event.by, note: event.note }));
      state.liftedCords = [...(state.liftedCords ?? []), ...lifted].slice(-REMEMBERED_CORDS);
      const cords = (state.andon?.cords ?? []).filter(({ id }) => !event.cords.includes(id));
      if (cords.length > 0) return setCords(state, event.at, cords);
      const cleared = { cleared: true, clearedAt: event.at, clearedBy: event.by, clearNote: event.note };
      state.andon = { ...state.andon, lastCheckedAt: event.at, ...cleared, cords };
      return;
    }
    case "followed":
      return applyFollowChange(state, event, event.at);
    case "request_applied":
      state.requests = [...state.requests.slice(-REMEMBERED_REQUESTS), event.id];
      return;
    case "memo_saved":
      if (event.value === null) delete state.memos[event.key];
      else state.memos[event.key] = event.value;
  }
}

/** If one of these is in no plan at the end, that is a finding. */
export function watchChecks(state: State, lines: readonly string[]): void {
  for (const run of lines)
    if (!state.watchedChecks?.some((one) => one.run === run)) (state.watchedChecks ??= []).push({ run });
}

function setCords(state: State, at: string, cords: NonNullable<State["andon"]>["cords"]): void {
  const first = must(cords[0], "cord");
  state.andon = { lastCheckedAt: at, raisedAt: first.at, raisedBy: first.by, reason: first.reason, cords };
}

function reopenRun(tree: Tree): void {
  const { state, root } = tree;
  state.reopenedAt = root.turns;
  delete state.shipFault;
  delete root.scope?.reopenedFor;
  // What an earlier round failed at is for this one's asker to bring up again.
  for (const row of tree.children(ROOT)) if (isOwnTask(row) && row.phase === "ended") row.listed = isAccepted(row);
  // They count the failed audits.
  root.attempts = 0;
}

export function addOwnTask(tree: Tree, { id, spec, merge, seq }: Extract<Recorded, { type: "own_task_added" }>): void {
  const { rootSlug, result } = tree.state;
  const row = {
    ...newRow(rootSlug, ROOT, spec, result.branch),
    name: id,
    branch: branchOf(rootSlug, id),
    addedAt: seq,
  };
  tree.add(merge ? { ...row, merge, commit: merge.commit } : row);
}

/** Call before the result moves to `commit`. */
export function landMerge(tree: Tree, { merge, turns }: TaskState, commit: string): void {
  if (!merge) return;
  const { state } = tree;
  if (merge.base) {
    state.base = merge.base;
    delete state.baseline;
  }
  const leftOut = (merge.without ?? []).map((id) => tree.row(id)).filter(({ landed }) => landed);
  for (const row of leftOut) row.landed = false;
  const list = leftOut.map(({ name, spec }) => `- ${name}: ${spec.scopedGoal}`).join("\n");
  const words = `The user has left these tasks out. Whatever the goal says, their work is no longer wanted:\n${list}`;
  if (list) state.context = [state.context, words].filter(Boolean).join("\n\n");
  // No agent has changed anything since the audit's verdict.
  if (turns === 0 && state.audit?.judged?.commit === state.result.commit) state.audit.judged.commit = commit;
}
