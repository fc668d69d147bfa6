import schema from "../../schemas/plan.schema.json" with { type: "json" };
import { BOUNDS } from "../util/bounds.ts";
import { parseDocument, type Parsed } from "../util/json-document.ts";
import { checkPlan, type PlanContext } from "./plan-rules.ts";
import type { Plan } from "./schemas/plan.ts";

const RETIRED = "Issue trackers are no longer mirrored; remove it.";
const KEY_HINTS = new Map([
  ...["tracker", "linearTeam", "trackerRef", "parentTrackerRef"].map((key) => [key, RETIRED] as const),
  ["controlRef", "It is retired; remove it, and pause a run with `orchestrate andon raise`."],
  ["slack", 'It is retired; use "slackChannel".'],
]);

// A planner cannot change the goal, so its answer need not repeat it.
const answerSchema = { ...schema, required: ["tasks"] };

export function parsePlan(text: string, file: string, context: PlanContext): Parsed<Plan> {
  return parse(text, file, context, schema);
}

export function parsePlannerAnswer(text: string, file: string, context: PlanContext): Parsed<Omit<Plan, "goal">> {
  return parse(text, file, context, answerSchema);
}

function parse(text: string, file: string, context: PlanContext, schema: object): Parsed<Plan> {
  if (Buffer.byteLength(text) > BOUNDS.planBytes) return { ok: false, errors: [planTooLarge(file)] };
  return parseDocument(text, { file, schema, keyHints: KEY_HINTS, check: (value) => checkPlan(value, context) });
}

const planTooLarge = (file: string) => `${file}: the plan is over the limit of 10 MB; shorten it or use subplanners`;

export const formatPlan = (plan: Plan): string => `${JSON.stringify(plan, null, 2)}\n`;
