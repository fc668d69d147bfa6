import Type, { type Static } from "typebox";
import { closed, count, dollars, text, texts } from "./parts.ts";

const { Optional } = Type;
const name = (description: string) => Type.String({ pattern: "^[a-z0-9-]+$", description });

const Measurement = closed({
  name: text("The name under which the handoff claims a value"),
  command: text("Shell line whose output gives the value"),
  parser: Optional(
    closed({
      kind: Type.Enum(["wc-l", "regex"], { description: "wc-l counts non-blank lines; regex takes group 1" }),
      pattern: Optional(text("For regex: the pattern")),
      flags: Optional(Type.String({ pattern: "^[gimsuy]*$" })),
    }),
  ),
  toleranceFraction: Optional(Type.Number({ minimum: 0, maximum: 1, description: "Allowed drift; default 0.1" })),
});

const CheckSpec = closed({
  run: Type.String({ pattern: "\\S", description: "The shell line" }),
  report: Optional(text("A glob of the JUnit XML, TAP or JSON files in which it reports each test")),
  independent: Optional(Type.Boolean({ description: "It needs no other check, and none needs it" })),
  paths: Optional(texts("Whose change makes it worth running at a landing; implies independent")),
  exclusive: Optional(Type.Boolean({ description: "No other check may run beside it" })),
});

const checks = (description: string) =>
  Type.Array(Type.Union([Type.String({ pattern: "\\S" }), CheckSpec]), { description });

export const TaskType = Type.Enum(["worker", "subplanner", "verifier"]);

export const Task = closed({
  name: name("Unique in this plan; names the task's branch"),
  type: TaskType,
  scopedGoal: text("The assignment"),
  verifies: Optional(name("Verifiers only: the task to judge")),
  brief: Optional(Type.String({ description: "Markdown shown before the assignment" })),
  pathsAllowed: Optional(texts("Files, folders or globs that the task may change")),
  pathsForbidden: Optional(texts("Files, folders or globs that the task must not change")),
  mayChangeTests: Optional(texts("Files, folders or globs whose tests the task may remove, skip or reconfigure")),
  acceptance: Optional(texts("What must be true when the task is done")),
  verify: Optional(Type.String({ description: "How to check the work, in prose" })),
  checks: Optional(checks("Shell lines that must exit 0 on the task's commit")),
  measurements: Optional(Type.Array(Measurement)),
  startingRef: Optional(Type.String({ description: "A task or git ref to start from, instead of the result so far" })),
  dependsOn: Optional(Type.Array(name("A task of this plan"), { description: "Tasks that must be accepted first" })),
  readonly: Optional(Type.Boolean({ description: "The task must change nothing" })),
  integrate: Optional(Type.Boolean({ description: "false: accept the task without landing it" })),
  role: Optional(text("A role whose prompt and model the task takes")),
  model: Optional(Type.String()),
  maxAttempts: Optional(count("Tries at getting the task accepted; default 3")),
  retry: Optional(count("Raise it to run an unaccepted task again", 0)),
  timeoutSec: Optional(Type.Number({ exclusiveMinimum: 0, description: "Time limit of each turn" })),
  budgetUsd: Optional(dollars("Spending limit of the task and its subtree")),
  openPR: Optional(Type.Boolean({ description: "Open a draft pull request once the task is accepted" })),
  slackTs: Optional(Type.String({ description: "An existing Slack message to edit" })),
});

export const Plan = closed(
  {
    $schema: Optional(Type.String()),
    goal: text("What the user asked for"),
    summary: Optional(text("One line about the plan")),
    notes: Optional(Type.String({ description: "Markdown that every task below this plan is given" })),
    setup: Optional(Type.String({ description: "Root only: shell line that prepares a clone" })),
    checks: Optional(checks("Shell lines that guard each landing and must pass at the end")),
    acceptanceCriteria: Optional(texts("The planner's own checklist")),
    tasks: Type.Array(Task),
    rootSlug: Optional(name("Names the run; default: the workspace's folder")),
    baseBranch: Optional(text("Where the result starts; default: HEAD")),
    repoUrl: Optional(text("The remote that cloud agents clone; default: origin")),
    prBase: Optional(text("The target of pull requests; default: baseBranch")),
    syncStateToGit: Optional(Type.Boolean({ description: "false: keep no state branch" })),
    dispatcher: Optional(closed({ firstName: Type.String() })),
    slackChannel: Optional(text("Slack channel id")),
    slackKickoffRef: Optional(closed({ channel: Type.String(), ts: Type.String() })),
    andonStateRef: Optional(Type.String()),
    andonStatePath: Optional(Type.String()),
    selfAgentId: Optional(Type.String()),
  },
  { title: "orchestrate plan" },
);

export type CheckSpec = Static<typeof CheckSpec>;
export type Measurement = Static<typeof Measurement>;
export type TaskType = Static<typeof TaskType>;
export type Task = Static<typeof Task>;
export type Plan = Static<typeof Plan>;
