// The state.json that Cursor's orchestrate plugin writes.
import stateSchema from "../../../schemas/state.schema.json" with { type: "json" };
import type { State, TaskState } from "../../model/schemas/state.ts";
import { parseDocument, type Parsed, type Problem } from "../../util/json-document.ts";

const NULL_BY_DEFAULT = [
  "agentId",
  "runId",
  "parentAgentId",
  "resultStatus",
  "handoffPath",
  "startedAt",
  "finishedAt",
  "lastUpdate",
  "note",
  "slackTs",
  "failureMode",
  "verification",
] as const;

/** Our tasks began as the plugin's rows, so these fields mean the same in both. */
export type PluginRow = Pick<TaskState, "name" | "type" | "branch" | "startingRef" | "dependsOn" | "status"> &
  Partial<Pick<TaskState, (typeof NULL_BY_DEFAULT)[number] | "attempts" | "adHoc" | "prNumber">>;

export interface PluginState {
  rootSlug: string;
  tasks: PluginRow[];
  attention?: State["attention"];
  andon?: Omit<NonNullable<State["andon"]>, "cords">;
}

const ours = stateSchema.properties.root.properties;
const text = { type: "string" };
const flag = { type: "boolean" };
const name = { ...text, pattern: "^[a-z0-9-]+$" };
const each = (keys: readonly string[], schema: object) => Object.fromEntries(keys.map((key) => [key, schema]));
const object = (required: object, optional: object = {}) => ({
  type: "object",
  additionalProperties: false,
  required: Object.keys(required),
  properties: { ...required, ...optional },
});

const row = object(
  { name, type: ours.type, branch: text, startingRef: text, dependsOn: ours.dependsOn, status: ours.status },
  {
    ...each(NULL_BY_DEFAULT, { ...text, nullable: true }),
    attempts: { type: "integer", minimum: 0 },
    prNumber: { type: "integer", minimum: 1, nullable: true },
    adHoc: flag,
    // The first is Slack's business, and the plugin itself drops the second.
    slackRendered: {},
    trackerRef: {},
  },
);

const schema = object(
  { rootSlug: name, tasks: { type: "array", items: row } },
  {
    attention: stateSchema.properties.attention,
    andon: object(
      { lastCheckedAt: text },
      { ...each(["raisedAt", "raisedBy", "reason", "clearedAt", "clearedBy", "clearNote"], text), cleared: flag },
    ),
  },
);

/** A schema would report a wrong one of these twice: as not null, and as not in the list. */
const CHOICES = Object.fromEntries(
  (["failureMode", "verification"] as const).map((key) => [key, ours[key].anyOf.flatMap((one) => one.enum ?? [])]),
);

export function parsePluginState(source: string, file: string): Parsed<PluginState> {
  const parsed = parseDocument<PluginState>(source, { file, schema, check: checkRows });
  if (!parsed.ok) return parsed;
  const isKept = ([key]: [string, unknown]) => key !== "slackRendered" && key !== "trackerRef";
  const tasks = parsed.value.tasks.map((one) => Object.fromEntries(Object.entries(one).filter(isKept)) as PluginRow);
  return { ok: true, value: { ...parsed.value, tasks } };
}

function checkRows(value: unknown): Problem[] {
  const tasks = (value as { tasks?: unknown } | null)?.tasks;
  if (!Array.isArray(tasks)) return [];
  const names = new Set<unknown>();
  return tasks.flatMap((one: Record<string, unknown> | null, index) => {
    const problems: Problem[] = [];
    const report = (key: string, message: string) => problems.push({ path: ["tasks", index, key], message });
    if (typeof one?.name === "string" && names.has(one.name)) report("name", "an earlier row has this name; keep one");
    names.add(one?.name);
    for (const [key, choices] of Object.entries(CHOICES)) {
      const given = one?.[key];
      if (typeof given === "string" && !choices.includes(given))
        report(key, `must be null or one of ${choices.join(", ")}`);
    }
    return problems;
  });
}
