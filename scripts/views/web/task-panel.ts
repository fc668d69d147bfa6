// What a click on a task shows. Each turn is a part of its own, so that a later one changes nothing that is being read.
import { formatSpend, formatTokens, spendOf } from "../../model/usage.ts";
import { oneLine } from "../../util/text.ts";
import type { GateResult, TaskReport } from "../report-view.ts";
import { duration, labelOf } from "../run-view.ts";
import type { TaskFiles, TurnFiles } from "../turn-files.ts";
import { diff } from "./diff.ts";
import { stateChip } from "./gantt.ts";
import { folded, markdown, markup, output, withCode, type Markup } from "./markup.ts";

export function taskPanel(task: TaskReport, files: TaskFiles): Markup {
  // Until its agent has said something, a task's activity is its assignment.
  const hasNews = task.tone !== "good" && !!task.activity && task.activity !== oneLine(task.goal, 300);
  const shared = forItsTasks(task);
  const hasMessage = files.turns.some(({ message }) => message);
  return markup`<article>
    <div class="title"><h2 id="panel-title">${labelOf(task.id)}</h2>${stateChip(task)}</div>
    ${hasNews && markup`<p data-key="now" class="alert ${task.tone === "bad" && "bad"}">${withCode(task.activity)}</p>`}
    ${facts(task)}
    ${part("assignment", "Assignment", assignment(task))}
    ${shared && part("shared", "For all of its tasks", markup`<div class="card pad">${shared}</div>`)}
    <div class="pair" data-key="evidence">
      <section class="card pad"><h3>The agent claimed</h3>${claim(task)}</section>
      <section class="card pad"><h3>The engine checked</h3>${checked(task)}</section>
    </div>
    ${!hasMessage && files.handoff && part("handoff", "Handoff", markup`<div class="card pad">${markdown(files.handoff)}</div>`)}
    ${files.turns.map((turn, index) => turnPart(turn, index === 0))}
    ${files.earlierTurns > 0 && markup`<p class="muted">The first ${files.earlierTurns} turns are in the workspace, under <code>logs/turns/</code>.</p>`}
  </article>`;
}

const part = (key: string, title: string, body: Markup, isOpen = true) =>
  markup`<details class="part" data-key="${key}" ${isOpen && "open"}><summary>${title}</summary>${body}</details>`;

function turnPart({ number, message, lastOutput, gateLog, patch, artifacts }: TurnFiles, isLatest: boolean): Markup {
  const piece = (title: string, body: Markup) =>
    markup`<section data-key="${title}"><h3>${title}</h3>${body}</section>`;
  const pieces = markup`
    ${message && piece("Handoff", markup`<div class="card pad">${markdown(message)}</div>`)}
    ${lastOutput && piece("Its last output, with no handoff", output(lastOutput))}
    ${gateLog && piece("Gate output", output(gateLog))}
    ${patch && piece("Diff", diff(patch))}
    ${artifacts.length > 0 && piece("Artifacts", codeList(artifacts))}`;
  return part(`turn-${number}`, `Turn ${number}`, pieces, isLatest);
}

const link = (id: string) => markup`<button data-task="${id}">${labelOf(id)}</button> `;

function facts({
  type,
  branch,
  commit,
  diffstat,
  attempts,
  elapsedMs,
  usage,
  dependsOn,
  verifies,
}: TaskReport): Markup {
  const entries = {
    Type: type,
    Branch: branch && markup`<code>${branch}</code> ${commit?.slice(0, 10)}`,
    Changes: diffstat,
    Attempts: attempts > 0 && attempts,
    Time: elapsedMs !== null && duration(elapsedMs),
    Cost: spendOf(usage) !== null && formatSpend(usage),
    Tokens: (usage.inputTokens ?? usage.outputTokens) !== null && formatTokens(usage),
    Verifies: verifies && link(verifies),
    After: dependsOn.some((id) => id !== verifies) && dependsOn.filter((id) => id !== verifies).map(link),
  };
  return markup`<dl class="facts" data-key="facts">${definitions(entries)}</dl>`;
}

const definitions = (entries: Record<string, Markup | Markup[] | string | number | false | null>) =>
  Object.entries(entries).map(
    ([name, value]) => value && markup`<div data-key="${name}"><dt>${name}</dt><dd>${value}</dd></div>`,
  );

const codeList = (lines: readonly string[]) =>
  markup`<ul>${lines.map((line) => markup`<li><code>${line}</code></li>`)}</ul>`;

const codes = (lines: readonly string[]) => lines.length > 0 && codeList(lines);

const asWritten = (text: string) => text && markup`<p class="written">${text}</p>`;

/** The setup, checks and notes that a planner's tasks share. Null if there are none, or it is no planner. */
export function forItsTasks({ forItsTasks: shared }: TaskReport): Markup | null {
  if (!shared || !(shared.setup || shared.notes || shared.checks.length > 0)) return null;
  const entries = {
    Setup: shared.setup && codeList([shared.setup]),
    "Checks at each landing": codes(shared.checks),
    Notes: shared.notes && markup`<div class="scroll" tabindex="0">${asWritten(shared.notes)}</div>`,
  };
  return markup`<div class="assignment"><dl>${definitions(entries)}</dl></div>`;
}

function assignment(task: TaskReport): Markup {
  const entries = {
    Brief: task.brief && markdown(task.brief),
    "Done when":
      task.acceptance.length > 0 &&
      markup`<ul>${task.acceptance.map((line) => markup`<li>${withCode(line)}</li>`)}</ul>`,
    "How to verify it": asWritten(task.verify),
    Checks: codes(task.checks),
    Measurements: codes(task.measurements),
    "May change": codes(task.pathsAllowed),
    "Must not change": codes(task.pathsForbidden),
    "May change the tests in": codes(task.mayChangeTests),
    "Also has the notes, checks and paths of": task.planners.length > 0 && task.planners.map(link),
  };
  return markup`<div class="card pad assignment">${asWritten(task.goal)}<dl>${definitions(entries)}</dl></div>`;
}

function claim({ claim }: TaskReport): Markup {
  if (!claim) return markup`<p class="muted">No handoff yet.</p>`;
  return markup`<p><b>${claim.words.join(", ")}</b></p>${markdown(claim.summary)}`;
}

function checked({ proofs, setbacks, tone }: TaskReport): Markup {
  if (proofs.length + setbacks.length === 0) return markup`<p class="muted">Nothing yet.</p>`;
  const result = ({ passed, label, detail }: GateResult) => {
    const [first = "", ...rest] = detail.split("\n");
    return markup`<li data-key="${label}"><span class="${passed ? "good" : "bad"}" role="img" aria-label="${passed ? "passed" : "failed"}">${passed ? "✓" : "✗"}</span>
      <div>${withCode(label)}${first && markup`<small>${first}</small>`}${rest.length > 0 && folded("Output", output(rest.join("\n").trim()), !passed)}</div></li>`;
  };
  const setback = ({ claimed, found, output: given }: TaskReport["setbacks"][number], index: number) =>
    markup`<li data-key="setback-${index}"><span class="bad" aria-hidden="true">↩</span>
      <div>Sent back${claimed && `, having claimed ${claimed}`}<small>${withCode(found)}</small>${given && folded("What it was told", output(given), index === setbacks.length - 1 && tone !== "good")}</div></li>`;
  return markup`<ul class="proofs">${setbacks.map(setback)}${proofs.map(result)}</ul>`;
}
