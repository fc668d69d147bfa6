// The end of a scope. A planner's `success` is a claim like any other.
import { isDeepStrictEqual } from "node:util";
import { describeFaults } from "../briefs/parts.ts";
import { render } from "../briefs/template.ts";
import { evidenceOf, type CheckResult } from "../checks/result.ts";
import { linesOf } from "../model/checks.ts";
import type { Event } from "../model/events.ts";
import { answersOf, speakersOf } from "../model/follow.ts";
import { gistOf } from "../model/handoff.ts";
import { ROOT } from "../model/names.ts";
import { guardingChecks } from "../model/run-rules.ts";
import { isSettled, unfinishedWork } from "../model/schedule.ts";
import type { Evidence, State, TaskState } from "../model/schemas/state.ts";
import { passToSoloWorker, soloTasks } from "../model/solo.ts";
import type { Tree } from "../model/tree.ts";
import { proofOf } from "../proof/grade.ts";
import { timestamp } from "../util/clock.ts";
import { must } from "../util/errors.ts";
import { keepStart, listSome, oneLine } from "../util/text.ts";
import { heldByAudit } from "./audit.ts";
import { stopsForOutsideCause, takeBaseline } from "./baseline.ts";
import { checkOptions, runAndConfirm } from "./checking.ts";
import type { EngineContext } from "./context.ts";
import { finalChecks } from "./final-checks.ts";
import { handoffFile, withRepair } from "./handoff-file.ts";
import { despiteLostCommits } from "./lost-commits.ts";
import { failRun, faultNote, giveUp, stopRun } from "./outcomes.ts";
import { writeNoHandoffFile } from "./task-answer.ts";

/** Nothing in the planner's scope can move, and it has heard all the news. */
export const isOver = (tree: Tree, { name, parent }: TaskState): boolean =>
  isSettled(tree, name) && ((parent === null && tree.state.planner === "caller") || tree.scope(name).news.length === 0);

export async function closeScope(run: EngineContext, planner: TaskState, signal: AbortSignal): Promise<void> {
  const { tree, record } = run;
  const task = planner.name;
  const scope = tree.scope(task);
  const isCaller = planner.parent === null && tree.state.planner === "caller";
  const goOn = () => record.write({ type: "planner_answered", task, closing: false });
  if (!isOver(tree, planner)) return goOn();

  if (isCaller && tree.state.solo) {
    const question = answerForSoloWorker(run);
    if (question.length > 0) return record.write(...question);
  }
  const status = isCaller ? "success" : planner.claim?.status;
  if (!status) {
    if (!planner.next?.reminder) return record.write({ type: "reminded", task });
    writeNoHandoffFile(run, planner);
    return record.write(...fail(planner, "blocked", "the planner gave no status, even after a reminder"));
  }
  if (status !== "success" && status !== "answered")
    return record.write(...fail(planner, "blocked", `the planner handed off ${status}`));

  const { plan } = scope;
  const { commit } = planner;
  const isAnswer = status === "answered" && neededNoTasks(tree);
  const unfinished = isAnswer ? [] : unfinishedWork(tree, task);
  const checked =
    unfinished.length === 0 && (!isAnswer || hasSomethingToCheck(run))
      ? await despiteLostCommits(run, signal, () => lastChecks(run, planner, signal))
      : { evidence: [], tested: undefined };
  if (checked && (await stopsForOutsideCause(run, checked.evidence, { isFinal: true, signal }))) return;
  if (planner.phase !== "closing") return;
  if (!checked) return isOver(tree, planner) ? undefined : goOn();
  const { evidence, tested } = checked;
  if (!isOver(tree, planner) || scope.plan !== plan || planner.commit !== commit) return goOn();

  const closed: Event = { type: "scope_closed", task, evidence };
  const note = oneLine([listSome(unfinished, 5), faultNote(evidence)].filter(Boolean).join("; "), 1000);
  if (!note) {
    // After its audit, the root closes once more on the same results.
    const isKnown =
      !!tested && JSON.stringify([tested, evidence]) === JSON.stringify([tree.state.tested, planner.evidence]);
    if (!isKnown) record.write(closed, ...(tested ? [{ type: "result_tested" as const, tested }] : []));
    if (planner.parent === null) recordAnswers(run);
    return record.write(...(heldByAudit(run, planner) ?? succeed(run, planner)));
  }
  // A solo worker has had its attempts at its task, but has not yet heard of the final checks.
  const canMend = tree.state.solo && isCaller ? unfinished.length === 0 : !isCaller;
  if (!canMend || scope.warned) return record.write(closed, ...fail(planner, "rejected", note));
  const detail = keepStart(unfinished.map((line) => `- ${line}\n`).join("") + describeFaults(evidence), 30_000);
  record.write(
    closed,
    { type: "sent_back", task, next: { reason: "not-done", detail }, note, usesAttempt: false },
    ...(isCaller ? passToSoloWorker(tree, render("solo-mend", { faults: detail })) : []),
  );
}

/** What reviewers will be told is fixed before the audit, which checks it. */
function recordAnswers({ tree, workspace, record, mask }: EngineContext): void {
  const { follow } = tree.state;
  if (!follow?.round?.asked.length) return;
  const speakers = speakersOf(tree, follow.round);
  const messages = speakers.map(({ name }) => mask(workspace.readHandoff(name) ?? ""));
  const answers = answersOf(follow, messages, speakers[0]?.claim?.summary ?? "");
  if (!isDeepStrictEqual(answers, follow.answers)) record.write({ type: "followed", set: { answers } });
}

/** A planner that has tried tasks and dropped them has failed at the goal, and may not pass that off as an answer. */
const neededNoTasks = (tree: Tree): boolean =>
  tree.children(ROOT).every(({ listed, turns, merge }) => merge ?? (!listed && turns === 0));

/** An answer changes nothing, so it need not wait for the checks that only guard against a change. */
const hasSomethingToCheck = ({ tree, settings }: EngineContext): boolean =>
  tree.root.commit !== tree.state.base.commit ||
  settings.requiredChecks.length + (tree.scope(ROOT).plan.checks?.length ?? 0) > 0;

/** The solo worker's words are the run's answer. If it is blocked they are a question, and the events pause the run. */
function answerForSoloWorker(run: EngineContext): Event[] {
  const { tree, workspace, record } = run;
  const tasks = soloTasks(tree);
  const last = tasks.at(-1);
  const isAsking = last?.outcome === "blocked" && last.claim?.status === "blocked";
  const said = (isAsking ? [last] : tasks).map(({ name }) => gistOf(workspace.readHandoff(name) ?? "")).filter(Boolean);
  if (said.length > 0) {
    const file = handoffFile(tree.root, said.reduce(withRepair), timestamp(record.clock));
    workspace.fs.write(workspace.handoffFile(ROOT), file, { flush: true });
  }
  if (!isAsking) return [];
  const message = "The worker has a question for you.";
  return [{ type: "planner_answered", task: ROOT, closing: false }, ...stopRun(run, { reason: "question", message })];
}

function succeed({ tree, settings }: EngineContext, planner: TaskState): Event[] {
  const task = planner.name;
  if (planner.parent !== null) return [{ type: "gates_started", task }];
  const grade = proofOf(tree)?.grade;
  if (settings.proof === "strict" && grade !== "proven" && grade !== "guarded") {
    const fault = grade ? `the grade is ${grade}` : "nothing changed";
    return fail(planner, "rejected", `--proof strict needs the grade proven or guarded, and ${fault}`);
  }
  return [
    { type: "task_accepted", task, landed: false },
    { type: "run_stopping", stop: { reason: "succeeded", message: "" } },
  ];
}

function fail(planner: TaskState, ending: "blocked" | "rejected", note: string): Event[] {
  if (planner.parent !== null) return giveUp(planner, ending, note);
  return failRun(ending, note);
}

/** Null if `setup` or a check must be mended first. */
async function lastChecks(
  run: EngineContext,
  planner: TaskState,
  signal: AbortSignal,
): Promise<{ evidence: Evidence[]; tested?: State["tested"] } | null> {
  if (!(await takeBaseline(run, signal))) return null;
  if (planner.parent === null) return finalChecks(run, signal);
  const own = linesOf(run.tree.scope(planner.name).plan.checks);
  if (own.length === 0) return { evidence: [] };
  // The scope's last landing ran these very checks, so they are known.
  const checks = guardingChecks(run.tree, run.settings, planner);
  const isOwn = ({ run: line }: CheckResult) => own.includes(line);
  const options = checkOptions(run, planner, "final", signal);
  const results = await runAndConfirm(run, must(planner.commit, "result"), checks, options, { isDoubted: isOwn });
  return { evidence: results.filter(isOwn).map((result) => evidenceOf("final", result)) };
}
