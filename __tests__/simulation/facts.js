// What the oracles ask of the fakes and the journal.
import { isDeepStrictEqual as same } from "node:util";
import { linesOf } from "../../scripts/model/checks.ts";
import { AUDIT, ROOT, taskId } from "../../scripts/model/names.ts";
import { SECRET } from "./scenario.js";

/** The first objection that `judge` has to any of `items`. */
export function anyOf(items, judge) {
  for (const item of items) {
    const objection = judge(item);
    if (objection) return objection;
  }
}

export const when = (type, judge) => (world, event) => event.type === type && judge(world, event);
export const eventsOf = ({ history }, type, task) =>
  history.filter((one) => one.type === type && (!task || one.task === task));
export const isWithin = (task, scope) => scope === ROOT || task === scope || task.startsWith(`${scope}.`);
export const costOf = (turns) => turns.reduce((sum, { usage }) => sum + (usage.costUsd ?? 0), 0);
export const workIn = (files) => Object.keys(files).filter((path) => path.startsWith("work/"));
export const unsealed = (line) => line.replace(/\[redacted:\w+\]/, SECRET);

/** A verifier's turn may begin with the scratch file of its last. */
export const hasPassedFiles = (turn, files) =>
  turn.passes && same({ ...turn.files, scratch: "" }, { ...files, scratch: "" });

/** Whether a check clone ran the line on exactly these files, with that result. */
export const ranOn = ({ run: { ran, git } }, line, commit, passed) =>
  ran.some((one) => one.line === line && one.passed === passed && same(git.files(one.commit), git.files(commit)));

/** The user's checks, and those of the plans at and above `scope`. */
export function checksOf({ run: { settings }, tree }, scope) {
  const planned = tree.lineage(tree.row(scope)).flatMap((row) => row.scope.plan.checks ?? []);
  return linesOf([...settings.checks, ...settings.requiredChecks, ...planned]).map(unsealed);
}

export const hasEdit = (event, task, effects) =>
  event.type === "plan_changed" &&
  event.edits.some(({ name, effect }) => effects.includes(effect) && taskId(event.task, name) === task);

export const restarts = (event, task) =>
  task === ROOT
    ? event.type === "run_resumed"
    : (event.type === "audit_called" && task === AUDIT) ||
      (event.type === "task_respawned" && event.task === task) ||
      hasEdit(event, task, ["restart"]);

/** Why the task must be at rest: a person or a plan stopped it or a planner above it, and nobody has restarted that. */
export function whyStopped({ history, person, tree }, task) {
  return anyOf(tree.lineage(tree.row(task)), ({ name }) => {
    const since = history.findLastIndex((event) => restarts(event, name) || restarts(event, task));
    return anyOf(history.slice(since + 1), (event) => {
      const { type, task: target } = (event.type === "request_applied" && person.requests.get(event.id).request) || {};
      if ((type === "cancel" || type === "kill") && target === name) return `${type} of ${name} at event ${event.seq}`;
      return hasEdit(event, name, ["remove"]) && `removal of ${name} at event ${event.seq}`;
    });
  });
}

/** A landing as git has it: the result before, and the commit that was merged for each task. */
export function landingIn({ run: { git } }, { commit, tasks }) {
  const merged = new Map();
  let before = commit;
  for (const task of tasks.toReversed()) {
    merged.set(task, git.parents(before)[1]);
    [before] = git.parents(before);
  }
  return { before, merged };
}

/** The scope's result as the journal last named it before the event `seq`. */
export const resultBefore = ({ history }, scope, seq) =>
  history.findLast((one) => one.seq < seq && one.commit && (one.task ?? ROOT) === scope).commit;
