// The only code that changes the state. It changes it in place, since a copy per event would be too slow for large runs.
import { must } from "../util/errors.ts";
import { linesOf } from "./checks.ts";
import type { Event, Recorded } from "./events.ts";
import { AUDIT, ROOT, taskId } from "./names.ts";
import { answerToEdit, editInWords } from "./plan-edit.ts";
import { addOwnTask, landMerge, reduceRun, watchChecks } from "./reduce-run.ts";
import { holdingVerifiers } from "./schedule.ts";
import type { Plan, Task } from "./schemas/plan.ts";
import type { Evidence, Scope, Steer, TaskState } from "./schemas/state.ts";
import { steersDue } from "./steering.ts";
import {
  dismissAgent,
  endRow,
  isLateVerifier,
  newRow,
  newScope,
  newState,
  redirectRow,
  restartRow,
  setSpec,
} from "./task-state.ts";
import { isAccepted, isFault, isPassing, isPlanning, ownScope, Tree } from "./tree.ts";
import { addUsage } from "./usage.ts";
import { rememberVerdict } from "./verdicts.ts";

type Of<T extends Event["type"]> = Extract<Recorded, { type: T }>;
type AboutTask = Extract<Recorded, { task: string }>;

/** Applies `events` to `from`, or to the run that the first of them creates. */
export function replay(events: readonly Recorded[], from: Tree | null = null): Tree | null {
  let tree = from;
  for (const event of events) {
    if (event.type === "run_created") tree = new Tree(newState(event, event.at));
    reduce(must(tree, "run_created event"), event);
  }
  return tree;
}

/** Applies events that are in no journal, to show what would follow from them. */
export const preview = (events: readonly Event[], at: string, from: Tree | null = null): Tree =>
  must(
    replay(
      events.map((event) => ({ ...event, seq: 0, at })),
      from,
    ),
    "run",
  );

export function reduce(tree: Tree, event: Recorded): void {
  const { state } = tree;
  state.journal.seq = event.seq;
  state.updatedAt = event.at;
  if (!("task" in event)) return reduceRun(tree, event);
  const row = tree.row(event.task);
  row.lastUpdate = event.at;
  reduceTask(tree, row, event);
  if ("evidence" in event)
    watchChecks(
      tree.state,
      event.evidence.filter(isFailedCheck).map(({ name }) => name),
    );
  state.result.commit = must(state.root.commit, "result commit");
}

function reduceTask(tree: Tree, row: TaskState, event: AboutTask): void {
  const scope = () => tree.scope(row.name);
  switch (event.type) {
    case "plan_changed":
      return changePlan(tree, row, event);
    case "own_task_added":
      return addOwnTask(tree, event);
    case "plan_file_synced":
      scope().file = { hash: event.hash, current: event.current };
      return;
    case "news_added":
      row.scope?.news.push(event.news);
      if (event.news.kind === "reopened") scope().reopenedFor = event.news.text;
      if (event.news.kind === "steer") {
        const { news, question } = event;
        addSteer(tree, event, { by: news.subject, text: news.text, ...(question && { question }), answer: null });
      }
      return;
    case "steers_answered":
      for (const steer of tree.state.steers ?? []) if (event.ids.includes(steer.id)) steer.answer = event.answer;
      return;
    case "task_redirected":
      redirectRow(tree, row);
      if (event.edited) must(row.next, "next turn").edited = true;
      return;
    case "agent_briefed":
      must(row.agent, "agent").briefed = true;
      return;
    case "planner_woken":
      row.phase = "ready";
      row.next = { reason: "wake", detail: "" };
      return;
    case "planner_answered":
      // Format 1 recorded no answers.
      for (const steer of steersDue(tree, row)) steer.answer = "";
      for (const news of scope().news.splice(0, scope().heard)) if (news.kind === "steer") scope().steers.push(news);
      Object.assign(scope(), { heard: 0, given: null, invalidPlans: 0, crashes: 0 });
      row.phase = event.closing ? "closing" : "waiting";
      if (!event.closing) row.next = null;
      return;
    case "planner_crashed":
      scope().crashes++;
      return;
    case "scope_closed":
      row.evidence = event.evidence;
      // `result_tested` follows, if they passed.
      if (row === tree.root) delete tree.state.tested;
      return;
    case "result_moved":
      for (const task of event.tasks) landMerge(tree, tree.row(task), event.commit);
      row.commit = event.commit;
      for (const id of event.tasks.flatMap((task) => tree.row(task).changes?.drafts ?? [])) tree.row(id).landed = true;
      return;
    case "turn_started":
      return startTurn(tree, row, event);
    case "turn_based":
      row.commit = event.commit;
      row.startingRef = event.startingRef;
      row.startingCommit = event.startingCommit;
      must(row.turn, "turn").start = event.commit;
      return;
    case "agent_started":
      Object.assign(must(row.agent, "agent"), { id: event.agentId, url: event.url, session: event.session });
      Object.assign(must(row.turn, "turn"), {
        runId: event.runId,
        agentStartedAt: row.turn?.agentStartedAt ?? event.at,
      });
      row.agentId = event.agentId;
      row.runId = event.runId;
      return;
    case "turn_stuck":
      must(row.turn, "turn").stuck = event.stuck;
      return;
    case "turn_ended":
      row.turn = null;
      row.resultStatus = event.resultStatus;
      if (row.program && event.commit && event.commit !== row.commit)
        row.authors = [...new Set(row.authors).add(row.program)];
      row.commit = event.commit ?? row.commit;
      row.usage = addUsage(row.usage, event.usage);
      // It was redirected, and the same agent goes on.
      if (row.phase === "ready") return;
      if (row.phase !== "turn") return dismissAgent(tree.state, row);
      if (event.resultStatus !== "finished") return;
      Object.assign(must(row.agent, "agent"), { briefed: true, toldAt: row.toldAt });
      row.retries = 0;
      return;
    case "turn_requeued": {
      const { notBefore: _past, ...next } = must(row.next, "next turn");
      row.phase = "ready";
      row.note = event.note;
      row.next = {
        ...next,
        ...(event.resumed && { resumed: true }),
        ...(event.notBefore && { notBefore: event.notBefore }),
      };
      if (event.notBefore) row.retries++;
      // A turn that the planner was not allowed to finish does not count against its limit.
      if (row.scope && row.agent?.type !== "worker") row.scope.plannerTurns--;
      return;
    }
    case "tools_used":
      must(row.agent, "agent").usedTools = true;
      return;
    case "usage_added":
      row.usage = addUsage(row.usage, event.usage);
      return;
    case "agent_released":
      tree.state.releases = tree.state.releases.filter(
        ({ task, agent }) => task !== row.name || agent.number !== event.number,
      );
      return;
    case "handed_off":
      row.claim = event.claim;
      row.handoffPath = event.handoffPath;
      row.prNumber = event.prNumber ?? row.prNumber;
      // A verifier's verdict outranks the task's own report.
      if (!tree.verifiers(row.name).some((verifier) => verifier.judged)) row.verification = event.claim.verification;
      return;
    case "reminded":
      row.phase = "ready";
      row.next = { reason: row.next?.reason ?? "wake", detail: row.next?.detail ?? "", reminder: true };
      return;
    case "gates_started":
      row.phase = "gates";
      row.next = null;
      return;
    case "gates_judged":
      row.evidence = [...row.evidence.filter(({ gate }) => gate === "final"), ...event.evidence];
      row.changes = event.changes;
      if (event.observations) row.observations = event.observations;
      return;
    case "verifiers_called":
      row.phase = "verifiers";
      // The work of a task that changes nothing is its answer, which is new although the commit is not.
      if (row.changes?.files === 0) for (const verifier of holdingVerifiers(tree, row)) verifier.judged = null;
      return;
    case "verdict_given":
      return giveVerdict(tree, row, event);
    case "landing_queued":
      Object.assign(row, { phase: "landing", status: "running", startedAt: row.startedAt ?? event.at });
      return;
    case "landing_judged":
      row.evidence = [...row.evidence.filter(({ gate }) => gate !== "landing" && gate !== "tests"), ...event.evidence];
      if (event.observations) row.observations = [...(row.observations ?? []), ...event.observations];
      return;
    case "conflict_found":
      row.phase = "conflict";
      row.repair = null;
      return;
    case "repair_started":
      row.phase = "ready";
      row.repair = event.repair;
      row.next = { reason: "conflict", detail: "" };
      return;
    case "sent_back":
      if (event.next.reason === "void") dismissAgent(tree.state, row);
      return sendBack(row, event);
    case "task_accepted":
      row.landed = event.landed;
      endRow(tree, row, "accepted", null, event.at);
      return tellPlanner(tree, row, false);
    case "task_ended":
      row.failureMode = event.failureMode ?? null;
      endRow(tree, row, event.ending, event.note, event.at);
      if (event.output) row.output = event.output;
      return tellPlanner(tree, row, true);
    case "task_respawned":
      return restartRow(
        tree,
        row,
        tree.parent(row).scope?.plan.tasks.find(({ name }) => taskId(row.parent ?? ROOT, name) === row.name) ??
          row.spec,
      );
    case "commit_rebuilt":
      if (row.turn?.start === row.commit) row.turn.start = event.commit;
      row.commit = event.commit;
      return;
    case "task_linked":
      row.slackTs = event.slackTs ?? row.slackTs;
      row.prNumber = event.prNumber ?? row.prNumber;
      return;
    case "task_imported":
      Object.assign(row, event.fields);
      if (row.phase === "judged") rememberVerdict(tree, row, event.at);
  }
}

const isFailedCheck = (one: Evidence) => isFault(one) && ["check", "landing", "final"].includes(one.gate);

function tellPlanner(tree: Tree, row: TaskState, urgent: boolean): void {
  if (row.merge) return;
  if (row.parent === null || row.name === AUDIT || (row.parent === ROOT && tree.state.planner === "caller")) return;
  tree.scope(row.parent).news.push({ kind: "task", subject: row.name, text: "", urgent });
}

function changePlan(tree: Tree, planner: TaskState, event: Of<"plan_changed">): void {
  const scope = tree.scope(planner.name);
  // With no sandbox, an agent can edit the plan's file as a person does.
  if (event.by === "person" && !event.isUsers && tree.rows.some(({ turn }) => turn)) {
    const kept = new Set(linesOf(event.plan.checks));
    watchChecks(
      tree.state,
      linesOf(scope.plan.checks).filter((line) => !kept.has(line)),
    );
  }
  const text = event.isUsers && tree.state.planner === "agent" && editInWords(scope.plan, event.plan);
  if (text) addSteer(tree, event, { by: "The editor of the plan", text, answer: answerToEdit(tree, event) });
  setPlan(scope, event.plan);
  if (planner.parent === null) tree.state.goal = event.plan.goal;
  const specs = new Map(event.plan.tasks.map((task) => [task.name, task]));
  for (const { name, effect, late } of event.edits) {
    const spec = () => must(specs.get(name), `spec of ${name}`);
    if (effect === "add") tree.add(newRow(tree.state.rootSlug, planner.name, spec(), planner.branch));
    const row = tree.row(taskId(planner.name, name));
    row.listed = effect !== "remove";
    row.lastUpdate = event.at;
    if (effect === "add") row.addedAt = event.seq;
    if (effect === "add" && event.adHoc) row.adHoc = true;
    if (effect === "update") setSpec(row, spec());
    if (effect === "restart") restartRow(tree, row, spec());
    if (effect === "redirect") reassign(tree, row, spec());
    if (effect === "remove" && event.forSteer && row.phase !== "ended" && row.attempts <= 1) row.withdrawn = true;
    else delete row.withdrawn;
    if (effect === "remove" && row.phase !== "ended") endRow(tree, row, "cancelled", "removed from the plan", event.at);
    if (row.phase === "pending") row.late = late;
  }
  tree.reindex();
}

function addSteer(
  { state }: Tree,
  { seq, at, task }: AboutTask,
  said: Pick<Steer, "by" | "text" | "question" | "answer">,
): void {
  const steers = (state.steers ??= []);
  steers.push({ id: steers.length + 1, seq, at, task, ...said });
}

function setPlan(scope: Scope, plan: Plan): void {
  if (scope.file.current) scope.file = { ...scope.file, current: false, behind: scope.plan };
  scope.plan = plan;
}

/** A planner hears of it like any news, and a worker or verifier is stopped to hear it. */
function reassign(tree: Tree, row: TaskState, spec: Task): void {
  setSpec(row, spec);
  if (!isPlanning(row)) redirectRow(tree, row);
  const scope = ownScope(row);
  if (!scope) return void (must(row.next, "next turn").edited = true);
  scope.news.push({ kind: "edit", subject: row.name, text: "", urgent: true });
  setPlan(scope, { ...scope.plan, goal: spec.scopedGoal });
}

function startTurn(tree: Tree, row: TaskState, event: Of<"turn_started">): void {
  const opening = row.phase === "pending" || row.phase === "judged";
  if (opening) {
    row.attempts++;
    row.attemptsLeft--;
    row.late = isLateVerifier(tree, row);
    row.next = { reason: "start", detail: "" };
    row.startedAt ??= event.at;
    row.parentAgentId = tree.parent(row).agentId;
    if (row.type === "subplanner") row.scope ??= newScope({ goal: row.spec.scopedGoal, tasks: [] });
  }
  if (row.agent?.type !== event.agentType) {
    dismissAgent(tree.state, row);
    row.agent = { number: ++row.agents, type: event.agentType, id: null, url: null, session: null, briefed: false };
  }
  // Another program takes over the clone and the files, but has heard nothing.
  if (row.program && row.program !== event.program)
    Object.assign(row.agent, { session: null, briefed: false, usedTools: false });
  if (event.program) row.program = event.program;
  else delete row.program;
  // Until a turn has been based, the next one must choose the commit again.
  const isFresh = row.next?.reason === "start" || row.next?.reason === "void";
  const start = opening || (isFresh && !row.agent.id && row.parent !== null) ? null : row.commit;
  row.turn = { number: ++row.turns, startedAt: event.at, agentStartedAt: null, start, runId: null, stuck: false };
  row.toldAt = event.seq;
  row.phase = "turn";
  row.status = "running";
  if (row.scope && (event.agentType === "planner" || event.agentType === "subplanner")) {
    row.scope.plannerTurns++;
    row.scope.heard = row.scope.news.length;
    // A planner that mends its invalid plan still edits the plan that it was first given.
    if (row.next?.reason !== "invalid-plan" || !row.scope.given) row.scope.given = row.scope.plan;
  }
}

function giveVerdict(tree: Tree, row: TaskState, event: Of<"verdict_given">): void {
  const target = tree.row(event.target);
  Object.assign(row, { phase: "judged", status: "handed-off", verification: event.verdict, next: null });
  row.judged = { commit: target.commit ?? "", digest: target.changes?.digest ?? null };
  dismissAgent(tree.state, row);
  rememberVerdict(tree, row, event.at);
  const dissent = tree
    .verifiers(target.name)
    .find((other) => other.judged?.commit === target.commit && other.listed && !isPassing(other.verification));
  target.verification = dissent?.verification ?? event.verdict;
  const evidence = {
    gate: "verifier" as const,
    name: row.name,
    passed: isPassing(event.verdict),
    detail: event.verdict,
  };
  target.evidence = [...target.evidence.filter(({ gate, name }) => gate !== "verifier" || name !== row.name), evidence];
  if (isAccepted(target)) row.late = true;
}

function sendBack(row: TaskState, event: Of<"sent_back">): void {
  row.phase = "ready";
  row.next = event.next;
  row.note = event.note;
  row.commit = event.commit ?? row.commit;
  if (event.usesAttempt) {
    row.attempts++;
    row.attemptsLeft--;
  }
  const { reason } = event.next;
  if (reason === "verifier" || reason === "landing") row.repair = null;
  if (reason === "one-sided") must(row.repair, "repair").asked = true;
  if (!row.scope) return;
  if (reason === "invalid-plan") row.scope.invalidPlans++;
  else row.scope.warned = reason === "not-done";
}
