// Holds a task's commit to the gates, and acts on what they find.
import { describeFaults } from "../briefs/parts.ts";
import { describeFailure } from "../checks/result.ts";
import { inspect, stepsOf } from "../gates/judge.ts";
import { oneSidedFiles } from "../gates/merge.ts";
import type { Event } from "../model/events.ts";
import { gateWords } from "../model/gate-words.ts";
import { guardingChecks } from "../model/run-rules.ts";
import { holdingVerifiers, isReadonly, willLand } from "../model/schedule.ts";
import type { Changes, Evidence, TaskState } from "../model/schemas/state.ts";
import { ruleOn } from "../proof/rulings.ts";
import { errorMessage, isDiskFull, must } from "../util/errors.ts";
import { withinScope } from "../util/shared.ts";
import { listSome, oneLine } from "../util/text.ts";
import { stopsForOutsideCause } from "./baseline.ts";
import { blame, candidateOn, check, judge } from "./candidate.ts";
import { checkOptions, runAndConfirm, whileHeld } from "./checking.ts";
import { latestTurnLog, type EngineContext } from "./context.ts";
import { despiteLostCommits } from "./lost-commits.ts";
import { addNotice, faultNote, giveUp, sendBack } from "./outcomes.ts";
import { verdictEvents } from "./task-answer.ts";

export async function runGates(run: EngineContext, row: TaskState, signal: AbortSignal): Promise<void> {
  const gates = row.type === "verifier" ? verifierGates : taskGates;
  const judged = async () => {
    const events = await gates(run, row, signal);
    const evidence = events.flatMap((event) => ("evidence" in event ? event.evidence : []));
    const isFinal = events.some(({ type }) => type === "task_ended");
    return (await stopsForOutsideCause(run, evidence, { isFinal, signal })) ? [] : events;
  };
  const events = await despiteLostCommits(run, signal, judged).catch((error: unknown) => {
    if (signal.aborted || isDiskFull(error)) throw error;
    run.log.error({ err: error, task: row.name }, "the gates threw");
    return giveUp(row, "error", `its commit could not be checked: ${oneLine(errorMessage(error), 400)}`);
  });
  if (row.phase === "gates" && !signal.aborted) run.record.write(...events);
}

/** The task's own checks and measurements on `commit`. With none, no clone is prepared. */
async function runSteps(run: EngineContext, row: TaskState, commit: string, signal: AbortSignal): Promise<Evidence[]> {
  const steps = stepsOf(row);
  const options = { ...checkOptions(run, row, "gates", signal), ignoresPaths: true };
  const results = await runAndConfirm(
    run,
    commit,
    steps.map(({ check }) => check),
    options,
    { stopsAtFirst: true },
  );
  const inSetup = results.find((result) => result.inSetup);
  if (!inSetup) return steps.map((step, at) => step.judge(must(results[at], "result")));
  const name = options.setup ?? "";
  return [{ gate: "setup", name, passed: false, detail: describeFailure(inSetup).replace(`setup (${name}) `, "") }];
}

/**
 * Runs the task's own steps, and beside them tries its landing where that saves time: so that no verifier judges work
 * which the tests gate would refuse, and when no other task could share or outdate the landing's run.
 */
async function stepsAndTrial(
  run: EngineContext,
  row: TaskState,
  changes: Changes,
  signal: AbortSignal,
): Promise<{ evidence: Evidence[]; refusal: Event[] }> {
  const { tree } = run;
  const planner = tree.parent(row);
  const [commit, result] = [must(row.commit, "commit"), must(planner.commit, "result")];
  const hasVerifier = holdingVerifiers(tree, row).length > 0;
  const isAlone = !tree.children(planner.name).some((one) => one !== row && ["gates", "landing"].includes(one.phase));
  const savesTime = isAlone && stepsOf(row).length > 0 && guardingChecks(tree, run.settings, planner).length > 0;
  const candidate =
    willLand({ ...row, changes }) && (hasVerifier || savesTime) && (await candidateOn(run, row, result));
  if (!candidate || Array.isArray(candidate) || (hasVerifier && !candidate.needsOwnRun))
    return { evidence: await runSteps(run, row, commit, signal), refusal: [] };

  const trial = async (inner: AbortSignal) => {
    const running = check(run, candidate, inner);
    // It is cancelled, and so rejects, if a step fails.
    running.catch(() => {});
    const evidence = await runSteps(run, row, commit, inner);
    if (evidence.some(({ passed }) => !passed)) return { evidence, refusal: [] };
    await running;
    const judgement = await judge(run, candidate, { against: result, confirms: true, signal: inner });
    const isStillDue = () => row.phase === "gates" && !signal.aborted;
    return { evidence, refusal: judgement.isGreen ? [] : await blame(run, candidate, judgement, isStillDue) };
  };
  return whileHeld(run, { row, name: "trial", commit: candidate.commit }, () => withinScope(signal, trial));
}

async function taskGates(run: EngineContext, row: TaskState, signal: AbortSignal): Promise<Event[]> {
  const { tree, commits, settings } = run;
  const task = row.name;
  const commit = must(row.commit, "commit");
  const readonly = isReadonly(tree, row, run.roles);
  const input = { tree, row, readonly, settings, commits, commit };
  const { seen, changes, patch } = await inspect(input, must(tree.parent(row).commit, "result"));
  const { evidence, observations } = ruleOn(run, row, seen);
  const stepped = evidence.every(({ passed }) => passed) ? await stepsAndTrial(run, row, changes, signal) : null;
  evidence.push(...(stepped?.evidence ?? []));
  const log = latestTurnLog(run, row);
  log.write("diff.patch", patch);
  log.append(
    "gates.log",
    evidence.map((one) => `${one.passed ? "pass" : "FAIL"}: ${gateWords(one)} ${oneLine(one.detail, 2000)}\n`).join(""),
  );

  const judged: Event = { type: "gates_judged", task, evidence, observations, changes };
  if (evidence.some(({ passed }) => !passed)) {
    return [judged, ...sendBack(row, { reason: "gates", detail: describeFaults(evidence), note: faultNote(evidence) })];
  }
  if (stepped?.refusal.length) return [judged, ...stepped.refusal];
  const oneSided = row.repair && !row.repair.asked ? await oneSidedFiles(commits, row.repair, commit) : [];
  if (oneSided.length === 0) return [judged, { type: "verifiers_called", task }];
  const note = `its conflict repair kept only one side of ${listSome(oneSided)}`;
  return [
    judged,
    {
      type: "sent_back",
      task,
      next: { reason: "one-sided", detail: listSome(oneSided, 100) },
      note,
      usesAttempt: false,
    },
    addNotice(
      tree.parent(row).name,
      task,
      `${row.spec.name}: ${note}, and was asked whether it meant to. See that nothing needed was lost.`,
    ),
    { type: "attention", message: `${task}: ${note}` },
  ];
}

/** A verifier's own checks run on the commit that it judged, and its pass counts only if they bear it out. */
async function verifierGates(run: EngineContext, row: TaskState, signal: AbortSignal): Promise<Event[]> {
  const commit = row.late ? row.commit : must(run.tree.target(row), "target").commit;
  const evidence = await runSteps(run, row, must(commit, "commit"), signal);
  const judged: Event = { type: "gates_judged", task: row.name, evidence, changes: null };
  if (evidence.some(({ passed }) => !passed)) return [judged, ...giveUp(row, "rejected", faultNote(evidence))];
  return [judged, ...verdictEvents(run, row, must(row.claim?.verification, "verdict"))];
}
