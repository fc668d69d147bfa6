// What follows from a planner's turn: its edit of the plan, and its message.
import type { Event } from "../model/events.ts";
import { mergePlannerEdit, planChange, refusalsIn } from "../model/plan-edit.ts";
import { formatPlan, parsePlan, parsePlannerAnswer } from "../model/plan.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { isChangeOfMind } from "../model/steering.ts";
import { keepStart, oneLine } from "../util/text.ts";
import type { RecordContext } from "./context.ts";
import { addNotice, endInError, stopRun } from "./outcomes.ts";
import { planContext, syncPlanFile } from "./plan-files.ts";
import { answerToSteers, receiveHandoff } from "./task-answer.ts";
import { keepRefusedPlan } from "./turn-request.ts";

const MAX_INVALID_PLANS = 2;

/** The planner always goes on to `closing`, where the engine sees what its edit has set in motion. */
export function plannerAnswer(run: RecordContext, row: TaskState, message: string, text: string | null): Event[] {
  const task = row.name;
  // A person's edit that was saved a moment ago must not be overwritten.
  syncPlanFile(run, task);
  const scope = run.tree.scope(task);
  const { claim, events } = receiveHandoff(run, row, message);

  const edit = text === null ? unanswered(row) : readEdit(run, row, text);
  if ("errors" in edit) {
    keepRefusedPlan(run, row, text?.trim() ?? "");
    const note = `invalid plan: ${oneLine(edit.errors.join("; "), 400)}`;
    if (scope.invalidPlans >= MAX_INVALID_PLANS) return [...events, ...endInError(run, row, note)];
    const next = { reason: "invalid-plan" as const, detail: keepStart(edit.errors.join("\n"), 20_000) };
    return [...events, { type: "sent_back", task, next, note, usesAttempt: false }];
  }

  const isAnswered = scope.news.slice(scope.heard).some(({ kind }) => kind === "steer");
  const isAsking = row.parent === null && claim.status === "blocked" && !isAnswered;
  const question = isAsking ? stopRun(run, { reason: "question", message: "The planner has a question for you." }) : [];
  const answered: Event = { type: "planner_answered", task, closing: !isAsking };
  return [...events, ...answerToSteers(run, row, message), answered, ...edit.events, ...question];
}

/** Leaving the plan alone is an answer, unless the plan that it leaves is one that was refused. */
function unanswered({ next }: TaskState): { events: Event[] } | { errors: string[] } {
  return next?.reason === "invalid-plan" ? { errors: [next.detail] } : { events: [] };
}

function readEdit(run: RecordContext, row: TaskState, text: string): { events: Event[] } | { errors: string[] } {
  const { tree } = run;
  const scope = tree.scope(row.name);
  const context = planContext(run, row);
  const returned = parsePlannerAnswer(text, "plan.json", {
    ...context,
    bans: run.settings,
  });
  if (!returned.ok) return returned;
  const { vault } = run.record;
  const given = scope.given ?? scope.plan;
  const { plan, overruled } = mergePlannerEdit({
    given,
    returned: vault.sealed(vault.withoutPlaceholders(returned.value)),
    current: scope.plan,
  });
  if (given !== scope.plan) {
    const joined = parsePlan(formatPlan(plan), "the plan with a person's edits of a moment ago", context);
    if (!joined.ok) return joined;
  }

  const forSteer = scope.news.slice(0, scope.heard).some(isChangeOfMind) && { forSteer: true as const };
  const change = planChange(tree, row.name, plan, "planner").map((event) => ({ ...event, ...forSteer }));
  const errors = refusalsIn(tree, change).map(
    ({ name, refusal }) => `Your change to ${name} cannot act, as ${refusal}.`,
  );
  if (errors.length > 0) return { errors };
  return {
    events: [
      ...change,
      ...overruled.map((name) =>
        addNotice(row.name, name, `A person changed ${name} during your turn, so their version stands.`),
      ),
    ],
  };
}
