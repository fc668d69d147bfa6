import { linesOf } from "../model/checks.ts";
import { depthOf } from "../model/names.ts";
import { roleOf } from "../model/role.ts";
import { guardingChecks, setupOf, userChecksOf, userSetupOf } from "../model/run-rules.ts";
import { whyNotAccepted } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { isAccepted, stateWord, type Tree } from "../model/tree.ts";
import { fenced, keepBothEnds, keepStart, listSome, oneLine } from "../util/text.ts";
import {
  bullets,
  describeBaseline,
  describeChanges,
  describeFaults,
  quoteHandoffs,
  shellBlock,
  type Briefing,
} from "./parts.ts";
import { assignmentView, lastMessage } from "./task-brief.ts";
import { packageText, render } from "./template.ts";

const MAX_PLAN_CHARS = 60_000;
const MAX_LISTED_TASKS = 300;
const MAX_TASKS_BELOW = 30;
const MAX_FAULT_CHARS = 60_000;

/** The planner's job and the plan format, as a new agent needs them. */
export function plannerBrief(briefing: Briefing, row: TaskState): string {
  const { tree, settings, roles, catalog } = briefing;
  const isRoot = row.parent === null;
  const userSetup = userSetupOf(settings);
  const own = roleOf(briefing, row);
  const offered = [...roles.values()].filter(
    ({ name }) => !own?.collaboratesWith.length || own.collaboratesWith.includes(name),
  );
  const inherited = tree
    .lineage(row)
    .slice(0, -1)
    .flatMap((planner) => planner.scope?.plan.checks ?? []);
  const isFixed = new Set([...userChecksOf(settings), ...linesOf(inherited)]);
  return render("planner", {
    ...assignmentView(briefing, row),
    isRoot,
    manual: packageText("references/planner.md").replace(/^#/gm, "##").trim(),
    agentsPush: briefing.capabilities.agentsPush,
    userSetup: shellBlock(userSetup ? [userSetup] : []),
    guessedSetup: isRoot && !userSetup && shellBlock(settings.setup ? [settings.setup] : []),
    fixedChecks: shellBlock(guardingChecks(tree, settings, row).filter(({ run }) => isFixed.has(run))),
    wantsNoSetup: isRoot && userSetup?.trim() === "",
    needsSetup: isRoot && (userSetup ?? row.scope?.plan.setup) === undefined && !setupOf(tree, settings),
    needsChecks: guardingChecks(tree, settings, row).length === 0,
    isAudited: isRoot && settings.audit !== false,
    maxParallel: settings.limits.maxParallel,
    maxPlannerTurns: settings.limits.maxPlannerTurns,
    mayNest: depthOf(row.name) < settings.limits.maxDepth,
    roles: bullets(
      offered.map((role) => `${role.name}${role.readonly ? " (read-only)" : ""}: ${oneLine(role.description, 600)}`),
    ),
    mustDelegate: !!own?.collaboratesWith.length,
    calledRole: isRoot && !own ? tree.state.calledRole : null,
    models: bullets(catalog?.models.map(({ id, description }) => (description ? `${id}: ${description}` : id))),
  });
}

/** Where the scope stands. An agent that remembers its earlier turns is spared the handoffs that it has read. */
export function plannerNews(briefing: Briefing, row: TaskState, remembers: boolean): string {
  const { tree } = briefing;
  const { agentsPush } = briefing.capabilities;
  const scope = row.scope;
  const news = scope?.news.slice(0, row.turn ? scope.heard : undefined) ?? [];
  const children = tree.children(row.name);
  const isNew = new Set(news.filter(({ kind }) => kind === "task").map(({ subject }) => subject));
  const needsAttention = (child: TaskState) => child.listed && !isAccepted(child) && child.phase !== "pending";
  const isReported = ({ name, listed, phase, merge }: TaskState) =>
    isNew.has(name) || (listed && !merge && (phase === "judged" || (!remembers && phase === "ended")));
  const acceptedLast = (a: TaskState, b: TaskState) => Number(isAccepted(a)) - Number(isAccepted(b));
  const reported = children
    .filter(isReported)
    .sort((a, b) => acceptedLast(a, b) || Number(isNew.has(b.name)) - Number(isNew.has(a.name)))
    .slice(0, MAX_LISTED_TASKS);
  const quotes = quoteHandoffs(briefing, reported);
  const faultChars = MAX_FAULT_CHARS / Math.max(reported.filter(needsAttention).length, 1);
  const plan = planToShow(tree, row);
  const hasReport = new Set(reported);
  const listed = children.filter((child) => child.listed && !child.merge && !hasReport.has(child)).sort(acceptedLast);
  const line = (child: TaskState) => `${child.spec.name} ${standing(briefing, child)}`;
  const notices = news.filter(({ kind }) => kind === "notice").slice(0, 100);
  const reason = row.next?.reason ?? "start";
  const { audit, result, steers = [] } = tree.state;
  const hasFailedAudit = row.parent === null && audit?.outcome === "rejected" && (!remembers || reason === "audit");

  return render("planner-turn", {
    agentsPush,
    isRoot: row.parent === null,
    branch: row.branch,
    commit: row.turn?.start ?? row.commit ?? tree.parent(row).commit,
    isFirst: children.every(({ merge }) => merge),
    baseline: describeBaseline(tree, true),
    // A remote planner has no file, and must answer with the whole plan, so it is never given a cut one.
    plan:
      plan &&
      (agentsPush || plan.length <= MAX_PLAN_CHARS
        ? fenced(plan, "json")
        : "It is too long to show here; read the file."),
    standing: bullets(listed.slice(0, MAX_LISTED_TASKS).map((child) => line(child) + tasksBelow(briefing, child, 1))),
    unlisted: Math.max(listed.length - MAX_LISTED_TASKS, 0),
    notices: bullets(notices.map(({ text }) => keepStart(text, 2000))),
    reopened: news.flatMap(({ kind, text }) => (kind === "reopened" ? { text } : [])),
    reopenedFor: !remembers && !scope?.news.some(({ kind }) => kind === "reopened") && scope?.reopenedFor,
    reports: reported.map((child) => {
      const faults = isAccepted(child) ? "" : keepBothEnds(describeFaults(child.evidence), faultChars);
      const handoff = quotes.get(child) ?? "";
      // Its note would only repeat what follows.
      const isExplained = child.outcome === "rejected" ? faults : handoff && child.note?.startsWith("handed off");
      const title = isExplained ? `${child.spec.name} is ${child.outcome}` : line(child);
      return { title, facts: bullets(factsOf(child)), below: tasksBelow(briefing, child, 0).trim(), faults, handoff };
    }),
    invalidPlan: reason === "invalid-plan" && fenced(row.next?.detail ?? "", "text"),
    notDone: reason === "not-done" && row.next?.detail,
    audit: hasFailedAudit && {
      report: quoteHandoffs(briefing, [audit]).get(audit),
      isOutdated: audit.judged?.commit !== result.commit || steers.some(({ seq }) => seq > (audit.toldAt ?? 0)),
      isLast: row.attempts > 1,
    },
    sentBack: ["gates", "verifier", "landing"].includes(reason) && row.next?.detail,
    lastMessage: !remembers && news.some(({ kind }) => kind === "steer") && lastMessage(briefing, row),
  });
}

/** What of the plan is the planner's to change, less what the prompt has said already. Empty if that is nothing. */
function planToShow({ state }: Tree, { scope }: TaskState): string {
  const { summary, setup, checks, notes, acceptanceCriteria, tasks = [] } = scope?.given ?? scope?.plan ?? {};
  const own = { summary, setup, checks, notes: notes === state.context ? undefined : notes, acceptanceCriteria };
  const isEmpty = tasks.length === 0 && Object.values(own).every((value) => value === undefined);
  return isEmpty ? "" : JSON.stringify({ ...own, tasks }, null, 2);
}

/** A subplanner's tasks, which are in no plan that this planner is given. */
function tasksBelow(briefing: Briefing, planner: TaskState, depth: number): string {
  const tasks = isAccepted(planner) ? [] : briefing.tree.children(planner.name).filter(({ listed }) => listed);
  const line = (task: TaskState) => {
    const { name, scopedGoal, pathsAllowed } = task.spec;
    const paths = pathsAllowed?.length ? ` (in ${listSome(pathsAllowed)})` : "";
    return `\n${"  ".repeat(depth)}- its task ${name} ${standing(briefing, task)}. Assignment: ${oneLine(scopedGoal, 200)}${paths}`;
  };
  const shown = tasks.slice(0, MAX_TASKS_BELOW).map((task) => line(task) + tasksBelow(briefing, task, depth + 1));
  const more = tasks.length - shown.length;
  return shown.join("") + (more > 0 ? `\n${"  ".repeat(depth)}- and ${more} more` : "");
}

function standing({ tree }: Briefing, row: TaskState): string {
  if (isAccepted(row)) return row.landed ? "is accepted and has landed" : "is accepted";
  return ["ended", "pending", "judged", "verifiers"].includes(row.phase)
    ? oneLine(whyNotAccepted(tree, row), 600)
    : `is in progress (${row.phase === "waiting" ? "its tasks are at work" : stateWord(row)})`;
}

function factsOf(row: TaskState): string[] {
  const passed = row.evidence.filter(
    ({ gate, passed }) => passed && ["check", "measurement", "verifier", "landing"].includes(gate),
  );
  return [
    row.commit ? `Branch ${row.branch}${row.spec.integrate === false && !row.landed ? " (not landed)" : ""}` : "",
    describeChanges(row),
    ...(row.observations ?? [])
      .slice(0, 10)
      .map(({ detail }) => oneLine(`Reported to the user: ${detail.split("\n", 1)[0]}`, 400)),
    ...row.evidence.flatMap(({ name, redOnBase }) =>
      redOnBase ? oneLine(`Failed, but no worse than before: ${name}`) : [],
    ),
    ...passed
      .slice(0, 10)
      .map(({ gate, name, detail, flaky }) => oneLine(`Passed (${gate}${flaky ? ", flaky" : ""}): ${name} ${detail}`)),
  ].filter(Boolean);
}
