// The end of a scope. A planner's `success` is a claim like any other.
import { describeFaults } from "../briefs/parts.ts";
import { wasAsRed } from "../checks/checker.ts";
import type { Event } from "../model/events.ts";
import { guardingChecks } from "../model/run-rules.ts";
import { isSettled, unfinishedWork } from "../model/schedule.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import { must } from "../util/errors.ts";
import { keepStart, listSome, oneLine } from "../util/text.ts";
import { checkRun, notify, type EngineContext } from "./context.ts";
import { despiteLostCommits } from "./lost-commits.ts";
import { faultNote, giveUp } from "./outcomes.ts";
import { writeNoHandoffFile } from "./task-answer.ts";

export async function closeScope(run: EngineContext, planner: TaskState, signal: AbortSignal): Promise<void> {
  const { tree, record } = run;
  const task = planner.name;
  const scope = tree.scope(task);
  const isCaller = planner.parent === null && tree.state.planner === "caller";
  const isOver = () => isSettled(tree, task) && (isCaller || scope.news.length === 0);
  const goOn = () => record.write({ type: "planner_answered", task, closing: false });
  if (!isOver()) return goOn();

  const status = isCaller ? "success" : planner.claim?.status;
  if (!status) {
    if (!planner.next?.reminder) return record.write({ type: "reminded", task });
    writeNoHandoffFile(run, planner);
    return record.write(...fail(planner, "blocked", "the planner gave no status, even after a reminder"));
  }
  if (status !== "success") return record.write(...fail(planner, "blocked", `the planner handed off ${status}`));

  const { plan } = scope;
  const { commit } = planner;
  const unfinished = unfinishedWork(tree, task);
  const evidence =
    unfinished.length === 0 ? await despiteLostCommits(run, signal, () => finalChecks(run, planner, signal)) : [];
  if (planner.phase !== "closing") return;
  if (!isOver() || scope.plan !== plan || planner.commit !== commit) return goOn();

  const closed: Event = { type: "scope_closed", task, evidence };
  const note = oneLine([listSome(unfinished, 5), faultNote(evidence)].filter(Boolean).join("; "), 1000);
  if (!note) return record.write(closed, ...succeed(planner));
  if (isCaller || scope.warned) return record.write(closed, ...fail(planner, "rejected", note));
  const detail = keepStart(unfinished.map((line) => `- ${line}\n`).join("") + describeFaults(evidence), 30_000);
  record.write(closed, { type: "sent_back", task, next: { reason: "not-done", detail }, note, usesAttempt: false });
}

function succeed({ name: task, parent }: TaskState): Event[] {
  if (parent !== null) return [{ type: "gates_started", task }];
  return [
    { type: "task_accepted", task, landed: false },
    { type: "run_stopping", stop: { reason: "succeeded", message: "" } },
  ];
}

function fail(planner: TaskState, ending: "blocked" | "rejected", note: string): Event[] {
  if (planner.parent !== null) return giveUp(planner, ending, note);
  return [
    { type: "task_ended", task: planner.name, ending, note },
    { type: "run_stopping", stop: { reason: "failed", message: note } },
  ];
}

async function finalChecks(run: EngineContext, planner: TaskState, signal: AbortSignal): Promise<Evidence[]> {
  const { tree, settings, checker } = run;
  const isRoot = planner.parent === null;
  const own = tree.scope(planner.name).plan.checks ?? [];
  const lines = isRoot ? guardingChecks(tree, settings, planner) : [...new Set(own)];
  const onResult = checkRun(run, { commit: must(planner.commit, "result"), planner, about: [planner], signal });
  const results = await checker.measure(onResult, lines);

  // Only a check that comes from orchestrate.json alone is excused by having been red before the run.
  const isExcusable = ({ name, passed }: Evidence) =>
    !passed && !own.includes(name) && !settings.requiredChecks.includes(name);
  const onBase = results.some(isExcusable)
    ? await checker.measure({ ...onResult, commit: tree.state.base.commit }, lines)
    : [];
  return results.map((one, index) => {
    const redOnBase = isExcusable(one) && wasAsRed(one, onBase[index]);
    if (redOnBase) notify(run, `The check \`${one.name}\` fails, as it did on the base.`);
    return { ...one, gate: "final", ...(redOnBase && { redOnBase }) };
  });
}
