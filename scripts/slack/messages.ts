// What the thread says, as a function of the run's state.
import type { types } from "@slack/bolt";
import prettyMs from "pretty-ms";
import { AUDIT, ROOT } from "../model/names.ts";
import { whyNotAccepted } from "../model/schedule.ts";
import type { State, Stop, TaskState } from "../model/schemas/state.ts";
import { isAccepted, isAndonRaised, isDropped, isRestartable, type Tree } from "../model/tree.ts";
import { formatTotalCost, spendOf, totalUsage } from "../model/usage.ts";
import { listSome, plural } from "../util/text.ts";
import { proofLines, proofView } from "../views/proof.ts";
import { auditWords, countBy, countsText, droppedNames } from "../views/status.ts";
import { diffstat } from "../views/tables.ts";
import { wordOf } from "../views/words.ts";
import { recall } from "./memos.ts";
import { joinLines, linkTo, mention, type Message, type Writer } from "./text.ts";

export interface MessageContext {
  tree: Tree;
  write: Writer;
  /** A click would reach the engine. */
  hasButtons: boolean;
}

export const BUTTONS = { pause: "Pause", resume: "Resume", approve: "Approve plan", retry: "Retry", stop: "Stop" };
export type Action = keyof typeof BUTTONS;

const BAR_CELLS = 10;
const MAX_FINDINGS = 4;
/** Of the 3,000 that a message holds. The rest is for the marks of a quotation. */
const CLOSING_CHARS = 2850;
const SENT_BACK = ["gates", "verifier", "landing", "conflict", "one-sided", "invalid-plan", "not-done"];

const plain = (text: string) => ({ type: "plain_text" as const, text });
const dotted = (...parts: (string | false | null | undefined)[]) => parts.filter(Boolean).join(" · ");

/** The value names the run, since Slack may hand a click to any run that shares the app. */
function button(state: State, action: Action, task?: string): types.Button {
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
    value: task ? `${state.id} ${task}` : state.id,
    ...(action === "stop" && { style: "danger", confirm }),
    ...(action === "approve" && { style: "primary" }),
  };
}

export function botName({ tree, write }: MessageContext): string {
  const firstName = recall(tree.state, "dispatcher")?.firstName;
  return firstName ? write.username(`${firstName}'s bot`) : "orchestrate";
}

export function kickoffMessage(context: MessageContext, now: number): Message {
  const { tree, write } = context;
  const { state, root } = tree;
  const title = tree.scope(ROOT).plan.summary ?? state.goal.trim().split("\n", 1)[0] ?? "";
  const tasks = state.tasks.filter((row) => !isDropped(row));
  const done = tasks.filter(isAccepted).length;
  const filled = tasks.length === 0 ? 0 : Math.floor((done / tasks.length) * BAR_CELLS);
  const elapsedMs = (root.finishedAt ? Date.parse(root.finishedAt) : now) - Date.parse(state.createdAt);
  // Whole minutes until the end, so that the clock alone causes few edits.
  const minutes = Math.floor(elapsedMs / 60_000);
  const time = root.finishedAt ? duration(elapsedMs) : minutes < 1 ? "under 1m" : duration(minutes * 60_000);
  const bar = `${"█".repeat(filled)}${"░".repeat(BAR_CELLS - filled)} ${done}/${tasks.length}`;
  const cost = spendOf(totalUsage(tree.rows)) === null ? "cost unknown" : formatTotalCost(tree.rows);
  const actions: Action[] = [isAndonRaised(state) ? "resume" : "pause", "stop"];
  if (state.stop?.reason === "review") actions.unshift("approve");
  return {
    username: botName(context),
    text: joinLines(
      `\`${write.line(state.rootSlug)}\`: ${write.line(title, 200)} ${linkTo(root.agent?.url, "view")}`.trim(),
      dotted(bar, runWord(state), time, cost),
      state.tasks.length > 0 && countsText(countBy(state.tasks, taskWord)),
      isAndonRaised(state) &&
        `:rotating_light: Andon, by ${write.line(state.andon?.raisedBy ?? "")}: ${write.line(state.andon?.reason ?? "")}`,
    ),
    buttons: context.hasButtons ? actions.map((action) => button(state, action)) : [],
  };
}

const duration = (ms: number) => prettyMs(Math.max(ms, 1000), { secondsDecimalDigits: 0, unitCount: 2 });

function runWord(state: State): string {
  if (state.status === "running")
    return isAndonRaised(state) ? "paused" : ["ready", "turn"].includes(state.root.phase) ? "planning" : "running";
  if (state.stop?.reason === "question") return "waiting for an answer";
  return state.stop?.reason === "review" ? "waiting for review" : state.status;
}

const isSentBack = ({ phase, next }: TaskState) =>
  phase === "conflict" || ((phase === "ready" || phase === "turn") && SENT_BACK.includes(next?.reason ?? ""));

function taskWord(row: TaskState): string {
  if (isDropped(row) || row.phase === "ended" || row.turn?.stuck) return wordOf(row);
  if (isSentBack(row)) return "sent back";
  if (row.phase === "pending" || row.phase === "ready") return "queued";
  if (row.phase === "judged") return row.verification ?? "judged";
  return row.phase === "turn" || row.phase === "waiting" ? "running" : "checking";
}

const BADGES: Record<string, string> = {
  queued: "○",
  running: "▶︎",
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
  ["stuck", "sent back", "rejected", "error", "blocked"].includes(taskWord(row));

export function taskMessage(context: MessageContext, row: TaskState): Message {
  const { tree, write } = context;
  const word = taskWord(row);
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
      taskDetail(context, row, word),
    ),
    buttons: canRetry ? [button(tree.state, "retry", row.name)] : [],
  };
}

function taskDetail({ tree, write }: MessageContext, row: TaskState, word: string): string {
  const goal = write.line(row.spec.scopedGoal, 150);
  const note = write.line(row.note ?? "", 600);
  if (row.name === AUDIT) return write.line(auditWords(row, tree.state), 600);
  switch (word) {
    case "accepted":
      if (row.type === "verifier") return dotted(row.verification, write.line(`on ${tree.target(row)?.name}`));
      return dotted(
        diffstat(row),
        `\`${write.line(row.branch)}\``,
        !row.landed && !!row.changes?.files && "not landed",
        row.prNumber !== null && `pull request #${row.prNumber}`,
      );
    case "sent back":
      return row.phase === "conflict" || row.next?.reason === "conflict" ? "It conflicts with the result." : note;
    case "stuck":
      return "Its agent has been silent for a long time. `orchestrate tail` shows its last words.";
    case "rejected":
    case "blocked":
    case "error": {
      const isCallers = row.parent === ROOT && tree.state.planner === "caller";
      return joinLines(note, `Needs ${isCallers ? "a change to plan.json" : "its planner's decision"}, or a retry.`);
    }
    case "cancelled":
    case "pruned":
    case "dropped":
      return note;
    case "queued": {
      const isWaiting = row.phase === "pending" && row.dependsOn.length > 0;
      return dotted(goal, isWaiting && write.line(`after ${listSome(row.dependsOn, 5)}`));
    }
    default:
      return goal;
  }
}

export interface ClosingFacts {
  stop: Stop;
  /** The root planner's latest message. */
  handoff: string | null;
  pullCommand: string | null;
  /** A reply in the thread would be heard. */
  canAnswer: boolean;
}

export function closingMessage(context: MessageContext, facts: ClosingFacts): Message {
  const { tree, write } = context;
  const { state, root } = tree;
  const { stop, pullCommand } = facts;
  const awaitsPerson = stop.reason === "question" || stop.reason === "review";
  const head = { question: "The planner has a question.", review: "The plan waits for your review." }[
    stop.reason as string
  ];
  const summary = (root.phase === "ended" || awaitsPerson) && facts.handoff ? summaryOf(facts.handoff) : "";
  const open = state.tasks.filter((row) => row.listed && !isAccepted(row) && root.phase === "ended");
  const why = open[0] && `${open[0].name} ${whyNotAccepted(tree, open[0])}`;
  const dropped = droppedNames(state);
  const ending = { paused: "is paused", cancelled: "was cancelled" }[state.status as string] ?? state.status;
  const top = joinLines(
    mention(recall(state, "dispatcher")?.id) + (head ?? `The run ${ending}. ${write.line(stop.message)}`.trim()),
    !awaitsPerson && gradeLines(context),
  );
  const bottom = joinLines(
    why && write.line(`${plural(open.length, "task")} not accepted; ${why}`, 200),
    dropped.length > 0 && write.line(`Dropped: ${listSome(dropped, 5)}`, 200),
    !awaitsPerson &&
      dotted(
        `Result: \`${write.line(state.result.branch)}\` at \`${state.result.commit.slice(0, 10)}\``,
        !pullCommand && "nothing changed",
        !!state.proof?.notes.length && `${plural(state.proof.notes.length, "note")} in the report`,
      ),
    !awaitsPerson && pullCommand && `To get it: \`${write.line(pullCommand)}\``,
    nextStep(context, facts),
  );
  const room = Math.min(CLOSING_CHARS - top.length - bottom.length, 1300);
  return {
    username: botName(context),
    text: joinLines(top, summary && room > 0 && write.quote(summary, room), bottom),
  };
}

function gradeLines({ tree, write }: MessageContext): string {
  const proof = proofView(tree);
  if (!proof) return "";
  const [, ...findings] = proofLines(proof, MAX_FINDINGS);
  return joinLines(
    `*Grade: ${proof.grade}.* ${write.line(proof.meaning, 400)}`,
    findings.length > 0 && write.block(findings.join("\n"), 1000),
  );
}

/** Without the status, which the message gives itself, and without Markdown's heading marks. */
const summaryOf = (handoff: string) =>
  handoff
    .replace(/^#+ *Status *\r?\n+.*$/im, "")
    .replace(/^#+ +/gm, "")
    .trim();

function nextStep({ tree: { state }, write, hasButtons }: MessageContext, { stop, canAnswer }: ClosingFacts): string {
  const run = write.line(state.rootSlug);
  if (stop.reason === "question")
    return canAnswer
      ? "To answer, reply here and mention me."
      : `To answer: \`orchestrate steer ${run} "your answer"\``;
  if (stop.reason === "review" && canAnswer)
    return `To start it, ${hasButtons ? "press Approve plan, or " : ""}mention me here with the word \`approve\`.`;
  if (stop.reason === "andon")
    return `To go on: \`orchestrate andon clear --workspace ${run}\`, then \`orchestrate resume ${run}\``;
  return state.status === "paused"
    ? `To go on: \`${["orchestrate resume", run, stop.flags].filter(Boolean).join(" ")}\``
    : "";
}
