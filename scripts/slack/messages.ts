// What the thread says, as a function of the run's state.
import type { types } from "@slack/bolt";
import prettyMs from "pretty-ms";
import { awaitedQuota } from "../model/line-up.ts";
import { AUDIT, ROOT } from "../model/names.ts";
import { pullRequestOf } from "../model/pull-requests.ts";
import type { State, TaskState } from "../model/schemas/state.ts";
import { isAccepted, isAndonRaised, isDropped, isRestartable, shippedNow, type Tree } from "../model/tree.ts";
import { formatTotalCost, spendOf, totalUsage } from "../model/usage.ts";
import { shortHash } from "../store/state-folder.ts";
import { listSome, shellWord } from "../util/text.ts";
import { needsPerson, nextStep, type NextStep } from "../views/next-step.ts";
import { auditWords, countBy, countsText } from "../views/status.ts";
import { engineWork, stepLines } from "../views/steps.ts";
import { diffstat } from "../views/tables.ts";
import { isStopped, verdictWords, wordOf } from "../views/words.ts";
import { recall, type Ask } from "./memos.ts";
import { dotted, joinLines, linkTo, localTime, withoutIds, type Message, type Writer } from "./text.ts";

export interface MessageContext {
  tree: Tree;
  write: Writer;
  /** An engine runs it. */
  isLive: boolean;
  /** A process is following its pull request. */
  hasFollower: boolean;
  /** A click would reach the engine. */
  hasButtons: boolean;
  /** So would a reply, and someone may give one. */
  canAnswer: boolean;
  /** Where the result is pushed, if it is. */
  remote: string | null;
}

export const BUTTONS = { pause: "Pause", resume: "Resume", approve: "Approve plan", retry: "Retry", stop: "Stop" };
export type Action = keyof typeof BUTTONS;

const BAR_CELLS = 10;
const MAX_STATUS_TASKS = 8;
const SENT_BACK = ["gates", "verifier", "landing", "conflict", "one-sided", "invalid-plan", "not-done"];

const plain = (text: string) => ({ type: "plain_text" as const, text });

/** Names one stop of the run, with what its message puts before people: a plan, shipped commits, a pull request. */
export function stopKey(tree: Tree): string {
  const { state, root } = tree;
  const { stop, result, shipped, shipFault } = state;
  const plan = stop?.reason === "review" && tree.scope(ROOT).plan;
  // A solo run's root takes no turns, so only the answers tell its questions apart.
  const answers = stop?.reason === "question" && state.steers?.length;
  const shown = [plan, answers, shipped?.commit, shipFault, pullRequestOf(state, root)?.url].filter(Boolean);
  return `closing.${shortHash(JSON.stringify([stop, result.commit, root.turns, ...shown]))}`;
}

/** A question stays open through a `resume`, which then finds the reply that was made meanwhile. */
export function openAsk(tree: Tree): Ask["kind"] | null {
  const { state, root } = tree;
  const asked = recall(state, "asked");
  if (asked?.kind === "review") return asked.key === stopKey(tree) ? "review" : null;
  const isOpen = asked?.turns === root.turns && asked.steers === (state.steers?.length ?? 0) && root.phase !== "ended";
  return isOpen ? "question" : null;
}

/** The value names the run, since Slack may hand a click to any run that shares the app. */
export function button(state: State, action: Action, subject?: string): types.Button {
  const confirm = {
    title: plain("Stop the run?"),
    text: plain("Every agent is cancelled. Work that has landed stays."),
    confirm: plain("Stop"),
    deny: plain("Keep going"),
  };
  return {
    type: "button",
    action_id: action,
    text: plain(BUTTONS[action]),
    value: subject ? `${state.id} ${subject}` : state.id,
    ...(action === "stop" && { style: "danger", confirm }),
    ...(action === "approve" && { style: "primary" }),
  };
}

export function botName({ tree, write }: MessageContext): string {
  const firstName = recall(tree.state, "dispatcher")?.firstName;
  return firstName ? write.username(`${firstName}'s bot`) : "orchestrate";
}

/** A reader may not have a pushed result, so the command then names the commit that was checked. */
export function nextStepIn({ tree, isLive, hasFollower, remote }: MessageContext): NextStep {
  const { result, waiting = null } = tree.state;
  const resultRef = result.commit.slice(0, 12);
  const next = nextStep(tree, { isLive, hasFollower, waiting, ...(remote && { resultRef }) });
  if (!remote) return next;
  const fetch = `git fetch ${shellWord(remote)} ${result.branch}; `;
  const fetching = (command: string) => (command.includes(resultRef) ? fetch + command : command);
  return { ...next, actions: next.actions.map((action) => ({ ...action, command: fetching(action.command) })) };
}

/** The one thing to do, in the thread itself where that works. */
export function whatToDo({ write, canAnswer, hasButtons }: MessageContext, { kind, actions }: NextStep): string {
  const press = (action: Action) => (hasButtons ? `press ${BUTTONS[action]}, or ` : "");
  if (canAnswer && kind === "answer") return "*To answer:* reply in the thread.";
  if (canAnswer && kind === "approve")
    return `*To start it:* ${press("approve")}reply \`approve\` in the thread. To change it, mention me there and say how.`;
  if (canAnswer && kind === "andon") return `*To go on:* ${press("resume")}mention me in the thread with \`resume\`.`;
  if (!actions[0]) return "";
  const { label, command } = actions[0];
  return `*${write.line(label)}:* ${linkTo(command) || `\`${write.line(command, 1000)}\``}`;
}

export const quotaLine = (program: string, resetsAt: string): string =>
  `⏳ ${program} is out of quota. The run sleeps until ${localTime(Date.parse(resetsAt))}, and then goes on by itself.`;

/** A line on what holds the run up or is asked of a person, if anything, and one on what to do. */
function needLines(context: MessageContext): string {
  const next = nextStepIn(context);
  if (!needsPerson(next) && next.kind !== "held") return "";
  const outage = next.kind === "held" && awaitedQuota(context.tree.state);
  if (outage && outage.resetsAt) return quotaLine(context.write.line(outage.program), outage.resetsAt);
  const mark = { held: "⏳", andon: "🚨" }[next.kind as string] ?? "👉";
  const why = next.kind === "approve" ? "The plan waits for review." : withoutIds(next.why);
  return joinLines(
    `${mark} ${context.write.line(why, 500)}`,
    (needsPerson(next) || !!linkTo(next.actions[0]?.command)) && whatToDo(context, next),
  );
}

function progressLines(context: MessageContext, now: number): string {
  const { tree, isLive } = context;
  const { state } = tree;
  const tasks = state.tasks.filter((row) => !isDropped(row));
  const done = tasks.filter(isAccepted).length;
  const filled = tasks.length === 0 ? 0 : Math.floor((done / tasks.length) * BAR_CELLS);
  const bar = tasks.length > 0 && `${"█".repeat(filled)}${"░".repeat(BAR_CELLS - filled)} ${done}/${tasks.length}`;
  const [start, end] = [Date.parse(state.createdAt), tree.root.finishedAt];
  // Whole minutes until the end, so that the clock alone causes few edits.
  const minutesMs = Math.floor((now - start) / 60_000) * 60_000;
  const time = end ? duration(Date.parse(end) - start) : isLive && (minutesMs > 0 ? duration(minutesMs) : "under 1m");
  const cost = spendOf(totalUsage(tree.rows)) === null ? "cost unknown" : formatTotalCost(tree.rows);
  return joinLines(
    dotted(bar, runWord(context), time, cost),
    dotted(
      state.tasks.length > 0 && countsText(countBy(state.tasks, (row) => taskWord(context, row))),
      // An engine that is killed can say nothing, but this then stops moving.
      isLive && !end && `as of ${localTime(start + minutesMs)}`,
    ),
  );
}

export function kickoffMessage(context: MessageContext, now: number): Message {
  const { tree, write } = context;
  const { state, root } = tree;
  const title = tree.scope(ROOT).plan.summary ?? state.goal.trim().split("\n", 1)[0] ?? "";
  const buttons = [
    ...(state.stop?.reason === "review" ? [button(state, "approve", stopKey(tree))] : []),
    button(state, isAndonRaised(state) ? "resume" : "pause"),
    button(state, "stop"),
  ];
  return {
    username: botName(context),
    text: joinLines(
      `\`${write.line(state.rootSlug)}\`: ${write.line(title, 200)} ${linkTo(root.agent?.url, "view")}`.trim(),
      needLines(context),
      progressLines(context, now),
    ),
    buttons: context.hasButtons ? buttons : [],
  };
}

/** The answer to "how is it going?". */
export function statusLines(context: MessageContext, now: number): string {
  const { tree, write, isLive } = context;
  const rows = [...tree.state.tasks, ...(tree.state.audit ? [tree.state.audit] : [])];
  const open = rows.filter((row) => row.listed && !["accepted", "queued"].includes(taskWord(context, row)));
  const line = (row: TaskState) => {
    const word = taskWord(context, row);
    const work = word !== "preparing" && engineWork(tree, row, { now, isLive });
    const doing = work || (isTrouble(row) && row.note) || goalOf(tree, row);
    return `${BADGES[word] ?? "▶︎"} *${write.line(row.name)}* ${word}: ${write.prose(doing, 150)}`;
  };
  return joinLines(
    needLines(context),
    progressLines(context, now),
    ...stepLines(tree, ROOT, { now, isLive }).map((step) => `▶︎ ${write.line(step)}`),
    ...open.slice(0, MAX_STATUS_TASKS).map(line),
    open.length > MAX_STATUS_TASKS && `and ${open.length - MAX_STATUS_TASKS} more`,
  );
}

const duration = (ms: number) => prettyMs(Math.max(ms, 1000), { secondsDecimalDigits: 0, unitCount: 2 });

function runWord(context: MessageContext): string {
  const { state, root } = context.tree;
  if (state.stop?.reason === "question") return "waiting for an answer";
  if (state.stop?.reason === "review") return "waiting for review";
  if (state.follow?.status === "merged") return "merged";
  if (state.status === "succeeded" && shippedNow(state)) return "shipped";
  if (state.status !== "running") return state.status;
  if (!context.isLive) return "stopped";
  if (isAndonRaised(state)) return "paused";
  const isAtWork = state.tasks.some(({ turn }) => turn?.agentStartedAt);
  if (!isAtWork && (state.waiting || awaitedQuota(state))) return "waiting";
  if (root.phase === "ready" || root.phase === "turn") return "planning";
  if (state.audit?.phase === "turn") return "auditing";
  return state.steps?.some(({ purpose }) => purpose === "final") ? "checking the result" : "running";
}

const isSentBack = ({ phase, next }: TaskState) =>
  phase === "conflict" || ((phase === "ready" || phase === "turn") && SENT_BACK.includes(next?.reason ?? ""));

function taskWord({ tree, isLive }: MessageContext, row: TaskState): string {
  return isStopped(tree, row, isLive) ? "stopped" : liveWord(row);
}

/** `status` has a word for each phase. Here those of one kind share a word, so that a task's message needs few edits. */
function liveWord(row: TaskState): string {
  if (isDropped(row) || row.phase === "ended" || row.turn?.stuck) return wordOf(row);
  if (isSentBack(row)) return "sent back";
  if (row.phase === "turn") return wordOf(row);
  if (row.phase === "pending" || row.phase === "ready") return "queued";
  if (row.phase === "judged") return verdictWords(row.verification) || "judged";
  return row.phase === "waiting" ? "running" : "checking";
}

const BADGES: Record<string, string> = {
  queued: "○",
  running: "▶︎",
  stopped: "■",
  stuck: "⚠",
  "sent back": "↩",
  accepted: "✓",
  rejected: "✗",
  error: "✗",
  blocked: "⚠",
  cancelled: "⊘",
  pruned: "⊘",
  dropped: "⊘",
};

export const isTrouble = (row: TaskState): boolean =>
  ["stuck", "sent back", "rejected", "error", "blocked"].includes(liveWord(row));

export function taskMessage(context: MessageContext, row: TaskState): Message {
  const { tree, write } = context;
  const word = taskWord(context, row);
  const canRetry =
    context.hasButtons && row.phase === "ended" && row.listed && isRestartable(row) && row.name !== AUDIT;
  return {
    username: write.username(row.name),
    text: joinLines(
      dotted(
        `${BADGES[word] ?? "▶︎"} *${write.line(row.name)}* ${word}`,
        row.attempts > 1 && `attempt ${row.attempts}`,
        linkTo(row.agent?.url, "view"),
      ),
      write.prose(goalOf(tree, row), 200),
      taskDetail(context, row, word),
    ),
    buttons: canRetry ? [button(tree.state, "retry", row.name)] : [],
  };
}

const goalOf = (tree: Tree, row: TaskState) => (row.name === AUDIT ? auditWords(row, tree.state) : row.spec.scopedGoal);

function taskDetail({ tree, write }: MessageContext, row: TaskState, word: string): string {
  const note = write.line(withoutIds(row.note ?? ""), 600);
  if (row.name === AUDIT) return "";
  switch (word) {
    case "accepted":
      if (row.type === "verifier") return write.line(`${tree.target(row)?.name}: ${verdictWords(row.verification)}`);
      return dotted(
        diffstat(row),
        `\`${write.line(row.branch)}\``,
        !row.landed && !!row.changes?.files && "not landed",
        row.prNumber !== null &&
          (linkTo(pullRequestOf(tree.state, row)?.url, `pull request #${row.prNumber}`) ||
            `pull request #${row.prNumber}`),
      );
    case "sent back":
      return row.phase === "conflict" || row.next?.reason === "conflict" ? "It conflicts with the result." : note;
    case "stuck":
      return "Its agent has been silent for a long time. `orchestrate tail` shows its last words.";
    case "rejected":
    case "blocked":
    case "error": {
      const { planner, solo } = tree.state;
      if (row.parent !== ROOT || planner === "agent")
        return joinLines(note, "Needs its planner's decision, or a retry.");
      return joinLines(note, !solo && "Needs a change to plan.json, or a retry.");
    }
    case "cancelled":
    case "pruned":
    case "dropped":
      return note;
    case "queued":
      return row.phase === "pending" && row.dependsOn.length > 0
        ? write.line(`After ${listSome(row.dependsOn, 5)}`)
        : "";
    default:
      return "";
  }
}
