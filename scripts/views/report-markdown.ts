// report.md, which the result's pull request holds too.
import { createHash } from "node:crypto";
import { ROUTINE_GATES } from "../model/gate-words.ts";
import { ROOT } from "../model/names.ts";
import { formatSpend, formatTokens, spendOf } from "../model/usage.ts";
import { fenced, keepBothEnds, keepStart, oneLine, plural } from "../util/text.ts";
import { chooseTasks, treeGuides } from "./choose-tasks.ts";
import { diagram } from "./diagram.ts";
import { failureLine } from "./failures.ts";
import type { StepKind } from "./history.ts";
import { cell, codeSpan, inline, quoted, table } from "./markdown-text.ts";
import { withoutStatus, type NextStep } from "./next-step.ts";
import { moreRemarks, someFiles, type ProofView, type Remark, type Remarks } from "./proof.ts";
import type { GateResult, ReportView, TaskReport } from "./report-view.ts";
import { duration, labelOf } from "./run-view.ts";
import { countsText } from "./status.ts";
import { noAnswer, type SteerView } from "./steers.ts";
import { columns, joinPresent } from "./tables.ts";

const CUT_NOTE = "_Cut to fit. `orchestrate report` writes the whole report._";
const MAX_ATTENTION = 10;
const MAX_HEAD_FINDINGS = 10;
const TIMELINE_CELLS = 50;
const MAX_TIMELINE_TASKS = 60;
const MARKS: Record<StepKind, string> = { planning: "▓", working: "█", verifying: "█", gates: "▒", landing: "░" };

export interface ReportOptions {
  maxChars?: number;
  /** For a pull request: the forge's page of the result's diff. A reader there can run none of its commands. */
  compareUrl?: string | undefined;
}

/**
 * The view comes from `new RunSource({ workspace, tree, mask }).report()`.
 * To meet `maxChars`, every list is shortened, with troubled tasks kept longest; then sections go, from the last.
 */
export function reportMarkdown(view: ReportView, { maxChars = Infinity, compareUrl }: ReportOptions = {}): string {
  const blocks = (room: number) => blocksOf(view, room, compareUrl);
  const whole = `${blocks(Infinity).join("\n\n")}\n`;
  if (whole.length <= maxChars) return whole;
  const lengthOf = (parts: string[]) => parts.reduce((sum, part) => sum + part.length + 2, CUT_NOTE.length + 1);
  let room = 256;
  let parts = blocks(room);
  while (room > 1 && lengthOf(parts) > maxChars) parts = blocks((room = Math.floor(room * 0.7)));
  while (parts.length > 0 && lengthOf(parts) > maxChars) parts.pop();
  return `${[...parts, CUT_NOTE].join("\n\n")}\n`.slice(0, maxChars);
}

/** Each stands alone, so that a cut between two leaves valid Markdown. `room` is how many tasks a list may show. */
function blocksOf(view: ReportView, room: number, compareUrl: string | undefined): string[] {
  const { proof } = view;
  const section = (title: string, body: string) => body && `## ${title}\n\n${body}`;
  const attention = latest(view.notices, Math.min(room, MAX_ATTENTION), ({ message }) => {
    const [first = "", ...output] = message.split("\n");
    return item(inline(first), output.join("\n").trim()).slice(2);
  });
  const legend = "Solid arrows: who delegated to whom. Dotted arrows: from a task to those that depended on it.";
  return [
    `# ${inline(view.slug)}: ${view.status}`,
    ...(compareUrl ? [] : next(view.next)),
    ...(proof ? head(proof, room, compareUrl) : []),
    quoted(keepStart(view.goal, 2000 + room * 200)),
    outcome(view),
    section("What failed", failures(view, room)),
    section("Findings in full", proof && hasMoreToShow(proof.findings) ? remarkList(proof.findings, room, true) : ""),
    section("Steers", steers(view, room)),
    section("The planner's summary", view.summary && quoted(keepStart(withoutStatus(view.summary), 2000 + room * 200))),
    section("Audit", audit(view, room)),
    section("Notes", proof ? remarkList(proof.notes, room, true) : ""),
    section("Attention", attention),
    section("Baseline", baseline(view, room)),
    section("Who did what", view.total > 0 ? `${fenced(diagram(view, room), "mermaid")}\n\n${legend}` : ""),
    section("Claimed and checked", tasksTable(view, room)),
    section("Timeline", timeline(view, room)),
    section("Where the time went", time(view)),
    section("Speed", speed(view, room)),
    section("Cost", cost(view)),
    section("Decisions", decisions(view, room * 3)),
  ].filter(Boolean);
}

function next({ why, detail, kind, actions }: NextStep): string[] {
  return [
    `**Next:** ${inline(why)}`,
    detail && (kind === "answer" ? quoted(detail) : fenced(detail, "text")),
    actions.map(({ label, command }) => `- ${inline(label)}: ${codeSpan(command)}`).join("\n"),
  ];
}

function steers({ steers }: ReportView, room: number): string {
  const quote = (text: string) => quoted(keepStart(text, 500 + room * 50));
  const one = (steer: SteerView) => [
    ...(steer.question ? ["The run asked:", quote(steer.question)] : []),
    `**${inline(steer.by)}** told ${inline(steer.to)}:`,
    quote(steer.text),
    ...(steer.answer ? ["The answer:", quote(steer.answer)] : [noAnswer(steer)]),
  ];
  return steers.slice(-room).flatMap(one).join("\n\n");
}

function failures({ failures }: ReportView, room: number): string {
  const items = failures
    .slice(0, room)
    .map((one) => item(inline(failureLine(one)), keepBothEnds(one.output, 1000 + room * 50)));
  return items.join("\n").trimEnd();
}

function head(
  { grade, meaning, readFirst, findings }: ProofView,
  room: number,
  compareUrl: string | undefined,
): string[] {
  return [
    `**Grade: ${grade}.** ${inline(meaning)}`,
    readFirst.length > 0 ? `**Read first:** ${someFiles(readFirst, 5, codeSpan)}` : "",
    remarkList(findings, Math.min(room, MAX_HEAD_FINDINGS), false, compareUrl),
  ];
}

const hasMoreToShow = ({ listed, count }: Remarks) =>
  count > MAX_HEAD_FINDINGS || listed.some(({ output, files }) => output || files.length > 3);

/** A list item, with any output inside it. */
const item = (line: string, output: string) =>
  output ? `- ${line}\n\n  ${fenced(output, "text").replaceAll("\n", "\n  ")}\n` : `- ${line}`;

/** `isFull` gives each one all its files, and its output. */
export function remarkList(remarks: Remarks, most: number, isFull: boolean, compareUrl?: string): string {
  // GitHub names each file of a diff by the hash of its path.
  const linked = (file: string) =>
    `[${codeSpan(file)}](${compareUrl}#diff-${createHash("sha256").update(file).digest("hex")})`;
  const one = ({ sentence, files, output, diffCommand }: Remark) => {
    const named = files.length > 0 ? ` (${someFiles(files, isFull ? 50 : 3, compareUrl ? linked : codeSpan)})` : "";
    const diff = diffCommand && !compareUrl && !isFull ? `\\\n  ${codeSpan(diffCommand)}` : "";
    return item(inline(sentence) + named + diff, isFull ? output : "");
  };
  const more = moreRemarks(remarks, most);
  return joinPresent("\n", [...remarks.listed.slice(0, most).map(one), more && `- ${more}`]).trimEnd();
}

function audit({ audit }: ReportView, room: number): string {
  if (!audit) return "";
  const [findings, notes] = [audit.findings, audit.notes].map(
    (text) => text && quoted(keepStart(text, 1000 + room * 100)),
  );
  return joinPresent("\n\n", [
    `The audit of the result against the goal: ${inline(audit.words)}`,
    findings,
    notes && `Its notes:\n\n${notes}`,
  ]);
}

function baseline({ baseline }: ReportView, room: number): string {
  if (baseline.length === 0) return "";
  const items = baseline.slice(0, room).map(({ words, output }) => item(inline(words), output));
  return `What the checks did before any change:\n\n${items.join("\n").trimEnd()}`;
}

function time({ time, elapsedMs }: ReportView): string {
  if (time.length === 0) return "";
  const rows = time.map(({ part, ms, percent, words }) => [part, duration(ms), `${percent}%`, cell(words)]);
  return table(["Part", "Time", "Share", "What it was"], [...rows, ["**all**", duration(elapsedMs), "100%", ""]]);
}

function outcome(view: ReportView): string {
  const { base, result } = view;
  const at = (commit: string) => commit && ` at ${commit.slice(0, 10)}`;
  return [
    ["Result", `\`${result.ref}\`${at(result.commit)}, from \`${base.ref}\`${at(base.commit)}`],
    ...view.shipped.slice(0, 1).map((line) => line.split(/: (.*)/)),
    ["Checks", view.checks],
    ...view.running.map((text) => ["Running", text]),
    ["Tasks", countsText(view.states)],
    ["Time", duration(view.elapsedMs)],
    ["Cost", view.cost],
  ]
    .map(([name, text = ""]) => `- **${name}:** ${inline(text)}`)
    .join("\n");
}

function latest<T>(items: readonly T[], room: number, line: (item: T) => string): string {
  const earlier = items.length > room ? [`(${items.length - room} earlier, left out)`] : [];
  return [...earlier, ...items.slice(-room).map(line)].map((text) => `- ${text}`).join("\n");
}

const leftOut = (all: readonly unknown[], shown: readonly unknown[]) =>
  all.length > shown.length ? `\n\n${plural(all.length - shown.length, "more task")} left out.` : "";

function tasksTable(view: ReportView, room: number): string {
  if (view.total === 0) return "";
  const shown = chooseTasks(view.tasks, room);
  const lines = (...texts: (string | false | null)[]) => texts.flatMap((text) => (text ? cell(text) : [])).join("<br>");
  const explained = new Set(view.failures.flatMap(({ tasks }) => tasks));
  const row = (task: TaskReport) => [
    `**${cell(labelOf(task.id))}**<br>${lines(task.branch && `\`${task.branch}\``, task.diffstat)}`,
    lines(
      task.state,
      task.tone !== "good" && task.id !== ROOT && !explained.has(task.id) && task.activity,
      task.attempts > 0 && plural(task.attempts, "attempt"),
      task.elapsedMs !== null && duration(task.elapsedMs),
      spendOf(task.usage) !== null && formatSpend(task.usage),
    ),
    task.claim ? lines(task.claim.words.join(", "), task.parent !== null && oneLine(task.claim.summary, 240)) : "",
    lines(...gateLines(task.proofs, !explained.has(task.id)), ...setbackLines(task, !explained.has(task.id))),
  ];
  const heads = ["Task", "State", "The agent claimed", "The engine checked"];
  return table(heads, shown.map(row)) + leftOut(view.tasks, shown);
}

function setbackLines({ setbacks }: TaskReport, withCauses: boolean): string[] {
  if (!withCauses) return setbacks.length > 0 ? [`↩ sent back ${plural(setbacks.length, "time")}`] : [];
  return [...new Set(setbacks.map(({ found }) => `↩ sent back: ${found}`))].slice(-3);
}

function gateLines(results: readonly GateResult[], withCauses: boolean): string[] {
  const isRoutine = ({ gate, passed }: GateResult) => passed && gate in ROUTINE_GATES;
  const routine = results.filter(isRoutine).map(({ label }) => label);
  const line = ({ passed, label, detail }: GateResult) =>
    `${passed ? "✓" : "✗"} ${label}${detail && withCauses ? `: ${oneLine(detail.split("\n")[0] ?? "", 160)}` : ""}`;
  return [routine.length > 0 ? `✓ ${routine.join("; ")}` : "", ...results.filter((one) => !isRoutine(one)).map(line)];
}

function timeline(view: ReportView, room: number): string {
  if (!view.speed) return "";
  const shown = chooseTasks(view.tasks, Math.min(room, MAX_TIMELINE_TASKS));
  const guides = treeGuides(shown);
  const cellAt = (ms: number) => Math.min(Math.floor((ms / view.elapsedMs) * TIMELINE_CELLS), TIMELINE_CELLS - 1);
  const rows = shown.map(({ name, steps, elapsedMs }, index) => {
    const bar = Array.from({ length: TIMELINE_CELLS }, () => "·");
    // Turns are drawn last, since a short step shares its cell with them.
    for (const kind of ["landing", "gates", "planning", "verifying", "working"] as const) {
      for (const step of steps.filter((one) => one.kind === kind))
        bar.fill(MARKS[kind], cellAt(step.startMs), cellAt(step.endMs ?? view.elapsedMs) + 1);
    }
    return [keepStart(`${guides[index]}${name}`, 32), bar.join(""), elapsedMs === null ? "" : duration(elapsedMs)];
  });
  const axis = ["", `0s${duration(view.elapsedMs).padStart(TIMELINE_CELLS - 2)}`];
  const legend = "▓ planning   █ working or verifying   ▒ gates   ░ landing";
  return fenced(`${columns([axis, ...rows])}\n\n${legend}`, "text") + leftOut(view.tasks, shown);
}

function speed({ speed, elapsedMs }: ReportView, room: number): string {
  if (!speed) return "";
  const { serialMs, speedUp, peakAgents, criticalMs, criticalPath } = speed;
  const links = criticalPath.slice(0, room * 2).map(({ task, ms }) => `${inline(labelOf(task))} (${duration(ms)})`);
  const path = [...links, ...(links.length < criticalPath.length ? ["…"] : [])].join(" → ");
  return joinPresent("\n", [
    `- **Parallel speed-up:** ${speedUp.toFixed(1)}×. ${duration(serialMs)} of work took ${duration(elapsedMs)}, with at most ${plural(peakAgents, "agent")} at once.`,
    path && `- **Critical path:** ${duration(criticalMs)}. ${path}`,
  ]);
}

function cost(view: ReportView): string {
  if (view.costs.length === 0) return "No agent reported its cost or its tokens.";
  const rows = view.costs.map(({ who, cost, usage }) => [who, cost, formatTokens(usage)]);
  return table(["Agents", "Cost", "Tokens"], [...rows, ["**all**", view.cost, formatTokens(view.usage)]]);
}

function decisions(view: ReportView, room: number): string {
  if (view.decisions.length === 0) return "";
  const firstDay = view.startedAt.slice(0, 10);
  const time = (at: string) => (at.startsWith(firstDay) ? at.slice(11, 19) : at.slice(0, 19).replace("T", " "));
  return `From ${firstDay}, in UTC.\n\n${latest(view.decisions, room, ({ at, text }) => `${time(at)} ${inline(text)}`)}`;
}
