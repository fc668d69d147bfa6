import Type, { type Static } from "typebox";
import type { Settings } from "../settings.ts";
import { Attention } from "./attention.ts";
import { Earlier } from "./follow-up.ts";
import { Follow } from "./follow.ts";
import { closed, nullable } from "./parts.ts";
import { Plan, Task, TaskType } from "./plan.ts";
import { Observation, Proof } from "./proof.ts";
import { Base, Merge, Shipped, ShipWish } from "./shipping.ts";
import { Outage, Stop } from "./stop.ts";

const { Array: List, Boolean: Flag, Enum, Integer, Optional } = Type;
const Text = Type.String();
const MaybeText = nullable(Text);
const MaybeNumber = nullable(Type.Number());
const about = (description: string) => ({ description });

const Verdict = Enum([
  "live-ui-verified",
  "unit-test-verified",
  "type-check-only",
  "verifier-blocked",
  "verifier-failed",
  "not-verified",
]);
const FailureMode = Enum(["oom", "cap-hit", "tool-error", "network-drop", "unknown"]);
const TaskStatus = Enum(["pending", "running", "handed-off", "error", "cancelled", "pruned"]);
const Phase = Enum(
  ["pending", "ready", "turn", "waiting", "closing", "gates", "verifiers", "judged", "landing", "conflict", "ended"],
  about("The task's place in its life; see docs/architecture.md"),
);

export const Usage = closed(
  {
    costUsd: MaybeNumber,
    inputTokens: MaybeNumber,
    outputTokens: MaybeNumber,
    estimatedUsd: Optional(Type.Number(about("Beside costUsd: the list price of tokens that came with no cost"))),
  },
  about("null means that the agent reported nothing"),
);

const Evidence = closed({
  gate: Enum([
    "paths",
    "change",
    "whole",
    "merge",
    "setup",
    "check",
    "content",
    "measurement",
    "verifier",
    "tests",
    "landing",
    "final",
  ]),
  name: Type.String(about("The check's shell line, the measurement's name or the verifier's id")),
  passed: Flag(),
  detail: Text,
  flaky: Optional(Flag(about("Failed once, then passed"))),
  redOnBase: Optional(Flag(about("Failed before the run too, so it is only reported"))),
});

const Claim = closed(
  {
    status: nullable(Enum(["success", "answered", "partial", "blocked"])),
    verification: nullable(Verdict),
    measurements: List(closed({ name: Text, after: Text })),
    noBranch: Flag(),
    summary: Text,
    findings: Text,
    risks: Text,
    commitMessage: Optional(Text),
  },
  about("What the latest handoff says; none of it is proven"),
);

const Changes = closed({
  files: Integer(),
  added: Integer(),
  deleted: Integer(),
  paths: List(Text, about("The first 50")),
  digest: Type.String(about("Stays the same while the changed files do")),
  drafts: List(Text, about("Accepted tasks with integrate: false that this one builds on")),
  holdsFailed: Optional(List(Integer(), about("The places in failedVerdicts of those on others' work that it holds"))),
  editedTests: Optional(
    closed(
      { from: Text, paths: List(Text) },
      about("The tests that it did more than add to, and a commit that has their old form"),
    ),
  ),
});

const FailedVerdict = closed({
  verifier: Text,
  target: Text,
  commit: Text,
  work: Type.String(about("Stays the same while the target's work does")),
  paths: List(Text, about("The first 50 that the target had changed")),
  findings: Text,
  at: Text,
  late: Flag(about("The target had been accepted already")),
  lifted: Flag(about("It was late, and the target has passed since")),
});

const NextTurn = closed(
  {
    reason: Enum([
      "start",
      "wake",
      "gates",
      "verifier",
      "landing",
      "conflict",
      "one-sided",
      "invalid-plan",
      "not-done",
      "void",
      "audit",
    ]),
    detail: Text,
    reminder: Optional(Flag(about("The last message held no handoff"))),
    resumed: Optional(Flag(about("An earlier try at this turn was cut short"))),
    edited: Optional(Flag(about("Its assignment has changed since its agent was told it"))),
    notBefore: Optional(Text),
  },
  about("Why the task needs a turn; kept until one finishes"),
);

const Agent = closed({
  number: Integer(about("1 for the task's first agent")),
  type: Enum(["planner", "subplanner", "worker", "verifier"]),
  id: MaybeText,
  url: MaybeText,
  session: MaybeText,
  briefed: Flag(about("Has finished a turn, so it knows the task")),
  toldAt: Optional(Integer(about("The task's `toldAt` in the last turn that this agent finished"))),
  usedTools: Optional(Flag(about("A verifier that may have called a tool in an earlier turn"))),
});

const Turn = closed({
  number: Integer(),
  startedAt: Text,
  agentStartedAt: MaybeText,
  start: nullable(Type.String(about("The commit that the agent is given"))),
  runId: MaybeText,
  stuck: Flag(),
});

const News = closed({
  kind: Enum(["task", "steer", "edit", "notice", "reopened"]),
  subject: Text,
  text: Text,
  urgent: Flag(),
});

const Steer = closed({
  id: Integer(about("1 for the run's first")),
  seq: Integer(about("The number of its event; 0 if it came from an earlier run")),
  at: Text,
  by: Text,
  task: Type.String(about("Whom it was said to")),
  text: Text,
  question: Optional(Type.String(about("What the run had paused to ask, if this was said in reply"))),
  answer: nullable(Type.String(about("Empty if none was given, and none will be"))),
});

const LiftedCord = closed({ seq: Integer(), by: Text, reason: Text, clearedBy: Text, note: Text });

const Scope = closed({
  plan: Plan,
  given: nullable(Plan),
  news: List(News),
  reopenedFor: Optional(Type.String(about("The news with which the run was last reopened"))),
  steers: List(News, about("What people said to this planner, once it has answered")),
  heard: Integer(about("How much of the news the turn in progress was given")),
  plannerTurns: Integer(),
  invalidPlans: Integer(),
  crashes: Integer(),
  warned: Flag(about("Was told once that its success did not hold")),
  file: closed(
    { hash: MaybeText, current: Flag(), behind: Optional(Plan) },
    about("The plan file as last read or written; `behind` is what it holds until it is written again"),
  ),
});

const Repair = closed({
  commit: Type.String(about("The result that must be merged in")),
  before: Text,
  paths: List(Text),
  others: List(Text),
  asked: Flag(),
});

const TaskState = closed({
  name: Text,
  type: TaskType,
  branch: Text,
  startingRef: Text,
  startingCommit: nullable(Type.String(about("What startingRef named when the latest agent began"))),
  dependsOn: List(Text),
  status: TaskStatus,
  outcome: nullable(Enum(["accepted", "rejected", "blocked"])),
  commit: nullable(Type.String(about("The branch's tip; for a planner, its scope's result"))),
  evidence: List(Evidence),
  agentId: MaybeText,
  runId: MaybeText,
  parentAgentId: MaybeText,
  resultStatus: MaybeText,
  handoffPath: MaybeText,
  startedAt: MaybeText,
  finishedAt: MaybeText,
  lastUpdate: MaybeText,
  note: MaybeText,
  output: Optional(Type.String(about("What the note of its ending sums up, if that takes several lines"))),
  attempts: Integer(),
  adHoc: Optional(Flag()),
  slackTs: MaybeText,
  prNumber: nullable(Integer()),
  failureMode: nullable(FailureMode),
  verification: nullable(Verdict),
  parent: nullable(Type.String(about("The id of the task's planner"))),
  phase: Phase,
  spec: Task,
  listed: Flag(about("Still in its planner's plan")),
  withdrawn: Optional(Flag(about("Removed in answer to a steer, before anything had gone wrong with it"))),
  late: Flag(about("A verifier that holds nothing back")),
  landed: Flag(),
  attemptsLeft: Integer(),
  retries: Integer(about("Passing faults in a row")),
  turns: Integer(),
  agents: Integer(),
  usage: Usage,
  program: Optional(Type.String(about("The local agent that was given its latest turn, such as claude"))),
  authors: Optional(List(Text, about("The local agents whose turns changed its branch"))),
  agent: nullable(Agent),
  next: nullable(NextTurn),
  turn: nullable(Turn),
  claim: nullable(Claim),
  changes: nullable(Changes),
  observations: Optional(List(Observation, about("What the gates saw in its commit, and let pass"))),
  addedAt: Optional(Integer(about("The number of the event that added it to its plan"))),
  toldAt: Optional(Integer(about("The number of the event that began its latest turn"))),
  repair: nullable(Repair),
  merge: Optional(Merge),
  judged: nullable(closed({ commit: Text, digest: MaybeText }, about("What a verifier's verdict belongs to"))),
  scope: nullable(Scope),
});

const Baseline = closed(
  {
    setup: MaybeText,
    checks: List(
      closed({
        run: Text,
        outcome: Enum(["passed", "failed", "cannot-run", "timed-out"]),
        ms: Type.Number(),
        tests: nullable(Integer(about("How many its report has"))),
        detail: Type.String(about("If it did not pass: how it ended, its failing tests and its last output")),
      }),
    ),
  },
  about("What setup and the checks do on the base"),
);

const Step = closed(
  {
    id: Integer(),
    task: Type.String(about("The task for which it was first asked")),
    purpose: Enum(["baseline", "gates", "landing", "old-standard", "final", "without-change"]),
    run: Text,
    isSetup: Flag(),
    isRerun: Flag(),
    failed: List(closed({ run: Text }), about("The checks that have failed before it, in the same clone")),
    startedAt: Text,
  },
  about("A setup or a check that is running"),
);

const Person = closed({ name: Text, email: MaybeText }, about("As their git knows them"));

const Cord = closed({
  id: Text,
  by: Text,
  reason: Text,
  at: Text,
  isStranger: Optional(Flag(about("Its puller may not steer the run, so no agent is told their name or reason"))),
});

const Andon = closed({
  lastCheckedAt: Text,
  raisedAt: Optional(Text),
  raisedBy: Optional(Text),
  reason: Optional(Text),
  cleared: Optional(Flag()),
  clearedAt: Optional(Text),
  clearedBy: Optional(Text),
  clearNote: Optional(Text),
  cords: List(Cord),
});

export const State = closed(
  {
    version: Enum([1, 2], about("1 until a run of that format has had an owner that writes 2")),
    rootSlug: Text,
    id: Type.String(about("Random; agent ids derive from it")),
    goal: Text,
    status: Enum(["running", "paused", "succeeded", "failed", "cancelled"]),
    stop: nullable(Stop),
    result: closed({ branch: Text, commit: Text }),
    base: Base,
    planner: Enum(["agent", "caller"]),
    startedBy: Optional(Person),
    solo: Optional(Flag(about("Nobody plans: the goal is one worker's task. The planner is then the caller"))),
    earlier: Optional(Earlier),
    calledRole: MaybeText,
    context: Type.String(about("Notes from the user, which no planner can take away")),
    review: Flag(about("The first plan still needs a person's approval")),
    createdAt: Text,
    updatedAt: Text,
    settings: nullable(
      Type.Unsafe<Settings>({ type: "object", description: "Null until the run first has an engine" }),
    ),
    provenSetup: MaybeText,
    root: TaskState,
    tasks: List(TaskState),
    audit: Optional(TaskState),
    failedVerdicts: Optional(List(FailedVerdict)),
    attention: List(Attention),
    laggingBranches: Optional(
      List(closed({ branch: Text, ref: Text }), about("Branches that could not be moved, each with the run's own ref")),
    ),
    observations: Optional(List(Observation, about("About the run; those about a task's commit are in its row"))),
    proof: Optional(nullable(Proof)),
    failedSetup: Optional(Type.String(about("The digest of a setup that failed, and of which the planner was told"))),
    baseline: Optional(Baseline),
    droppedChecks: Optional(List(closed({ run: Text }), about("Detected checks that cannot run"))),
    watchedChecks: Optional(
      List(closed({ run: Text }), about("Checks that have failed, or that an edit removed during a turn")),
    ),
    steps: Optional(List(Step)),
    waiting: Optional(nullable(Type.String(about("Why turns are not moving, such as a fleet with no runner")))),
    tested: Optional(
      closed(
        { commit: Text, grade: Enum(["proven", "guarded", "unchecked"]), observations: List(Observation) },
        about("What the final checks showed, when they last passed"),
      ),
    ),
    steers: Optional(List(Steer, about("What people have said to the run's agents"))),
    outages: Optional(List(Outage)),
    follow: Optional(Follow),
    andon: Optional(Andon),
    liftedCords: Optional(List(LiftedCord, about("Why the run was last held, for the turns that follow"))),
    reopenedAt: Optional(Integer(about("The turns that the root had taken when the run was last reopened"))),
    shipWish: Optional(ShipWish),
    shipped: Optional(Shipped),
    shipFault: Optional(
      closed({ cause: Text, next: Text, wish: ShipWish }, about("Why the last try at shipping failed")),
    ),
    releases: List(closed({ task: Text, agent: Agent }), about("Agents that are done and not yet released")),
    requests: List(Text, about("The latest requests applied, so that none is applied twice")),
    memos: Type.Record(Text, Type.Unknown(), about("What Slack and other subscribers must remember")),
    journal: closed({ seq: Integer(), bytes: Integer() }, about("How much of events.jsonl this snapshot covers")),
  },
  { title: "orchestrate state" },
);

export type Agent = Static<typeof Agent>;
export type { Attention };
export type Baseline = Static<typeof Baseline>;
export type Step = Static<typeof Step>;
export type Changes = Static<typeof Changes>;
export type Claim = Static<typeof Claim>;
export type Cord = Static<typeof Cord>;
export type Evidence = Static<typeof Evidence>;
export type FailedVerdict = Static<typeof FailedVerdict>;
export type FailureMode = Static<typeof FailureMode>;
export type News = Static<typeof News>;
export type NextTurn = Static<typeof NextTurn>;
export type Person = Static<typeof Person>;
export type Outage = Static<typeof Outage>;
export type Repair = Static<typeof Repair>;
export type TaskState = Static<typeof TaskState>;
export type Scope = Static<typeof Scope>;
export type State = Static<typeof State>;
export type Steer = Static<typeof Steer>;
export type Stop = Static<typeof Stop>;
export type Usage = Static<typeof Usage>;
export type Verdict = Static<typeof Verdict>;
