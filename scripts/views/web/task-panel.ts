// What a click on a task shows.
import { formatSpend, formatTokens, spendOf } from "../../model/usage.ts";
import type { GateResult, TaskReport } from "../report-view.ts";
import { duration, labelOf } from "../run-view.ts";
import type { TaskFiles } from "../turn-files.ts";
import { stateChip } from "./gantt.ts";
import { markdown, markup, withCode, type Markup } from "./markup.ts";

export function taskPanel(task: TaskReport, files: TaskFiles): Markup {
  const part = (title: string, body: Markup | "", isOpen = true) =>
    body && markup`<details class="part" ${isOpen && "open"}><summary>${title}</summary>${body}</details>`;
  const hasFailed = task.proofs.some(({ passed }) => !passed);
  const logs = files.gateLogs.map(({ turn, text }) => markup`<h4>Turn ${turn}</h4><pre tabindex="0">${text}</pre>`);
  const artifacts = files.artifacts.map((path) => markup`<li><code>${path}</code></li>`);
  return markup`<article>
    <div class="title"><h2 id="panel-title">${labelOf(task.id)}</h2>${stateChip(task)}</div>
    <p class="goal">${task.goal}</p>
    ${task.tone !== "good" && task.activity && markup`<p class="alert ${task.tone === "bad" && "bad"}">${withCode(task.activity)}</p>`}
    ${facts(task)}
    <div class="pair">
      <section class="card pad"><h3>The agent claimed</h3>${claim(task)}</section>
      <section class="card pad"><h3>The engine checked</h3>${checked(task)}</section>
    </div>
    ${part("Handoff", files.handoff && markup`<div class="card pad">${markdown(files.handoff)}</div>`)}
    ${part("Gate output", logs.length > 0 ? markup`${logs}` : "", hasFailed)}
    ${part(`Diff: ${task.diffstat}`, files.diff && markup`<pre class="diff" tabindex="0">${diffLines(files.diff)}</pre>`)}
    ${part("Artifacts", artifacts.length > 0 ? markup`<ul>${artifacts}</ul>` : "")}
  </article>`;
}

function facts({ type, branch, commit, attempts, elapsedMs, usage, dependsOn }: TaskReport): Markup {
  const entries = {
    Type: type,
    Branch: branch && markup`<code>${branch}</code> ${commit?.slice(0, 10)}`,
    Attempts: attempts > 0 && attempts,
    Time: elapsedMs !== null && duration(elapsedMs),
    Cost: spendOf(usage) !== null && formatSpend(usage),
    Tokens: (usage.inputTokens ?? usage.outputTokens) !== null && formatTokens(usage),
    After: dependsOn.length > 0 && dependsOn.map((id) => markup`<button data-task="${id}">${id}</button> `),
  };
  const shown = Object.entries(entries).filter(([, value]) => value);
  return markup`<dl class="facts">${shown.map(([name, value]) => markup`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

function claim({ claim }: TaskReport): Markup {
  if (!claim) return markup`<p class="muted">No handoff yet.</p>`;
  return markup`<p><b>${claim.words.join(", ")}</b></p>${markdown(claim.summary)}`;
}

function checked({ proofs, setbacks }: TaskReport): Markup {
  if (proofs.length + setbacks.length === 0) return markup`<p class="muted">Nothing.</p>`;
  const result = ({ passed, label, detail }: GateResult) =>
    markup`<li><span class="${passed ? "good" : "bad"}" role="img" aria-label="${passed ? "passed" : "failed"}">${passed ? "✓" : "✗"}</span>
      <span>${withCode(label)}${detail && markup`<small>${detail.split("\n")[0]}</small>`}</span></li>`;
  const setback = ({ claimed, found }: TaskReport["setbacks"][number]) =>
    markup`<li><span class="bad" aria-hidden="true">↩</span>
      <span>Sent back${claimed && `, having claimed ${claimed}`}<small>${withCode(found)}</small></span></li>`;
  return markup`<ul class="proofs">${setbacks.map(setback)}${proofs.map(result)}</ul>`;
}

function diffLines(patch: string): Markup[] {
  const kinds = { "+": "added", "-": "deleted", "@": "hunk" } as Record<string, string>;
  let isInHunk = false;
  return patch
    .trimEnd()
    .split("\n")
    .map((line) => {
      const isFile = line.startsWith("diff --git ");
      isInHunk = !isFile && (isInHunk || line.startsWith("@@"));
      const kind = isFile ? "file" : isInHunk ? kinds[line.charAt(0)] : "hunk";
      return kind ? markup`<span class="${kind}">${line}</span>` : markup`${line}\n`;
    });
}
