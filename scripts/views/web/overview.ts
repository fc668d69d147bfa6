// The body of the page: the run at a glance.
import { formatTokens } from "../../model/usage.ts";
import { plural } from "../../util/text.ts";
import { nextStepLines } from "../next-step.ts";
import { moreRemarks, type ProofView, type Remark, type Remarks } from "../proof.ts";
import type { ReportView } from "../report-view.ts";
import { duration, labelOf } from "../run-view.ts";
import { countsText } from "../status.ts";
import { gantt, stateChip } from "./gantt.ts";
import { markdown, markup, withCode, type Markup } from "./markup.ts";

const OPEN_ATTENTION = 3;
const OPEN_REMARKS = 5;
const OPEN_FILES = 5;
const GRADE_TONES: Record<ProofView["grade"], string> = {
  proven: "good",
  guarded: "active",
  review: "",
  unchecked: "bad",
};

export const titleOf = ({ slug, status, tones, total }: ReportView): string =>
  `${slug}: ${status}, ${tones.good}/${total} accepted`;

export function overview(view: ReportView): Markup {
  const { result, base } = view;
  return markup`<main data-title="${titleOf(view)}">
    <header>
      <div class="title"><h1>${view.slug}</h1>${stateChip({ tone: view.tone, state: view.status })}</div>
      <p class="goal">${view.goal}</p>
      <p class="muted">Result <code>${result.branch}</code>${result.commit && ` at ${result.commit.slice(0, 10)}`}, from <code>${base.ref}</code>
        · Checks: ${withCode(view.checks)}</p>
    </header>
    ${alerts(view)} ${tiles(view)} ${gantt(view)}
    <div id="running">${running(view)}</div>
    <div class="pair">
      <div>${summary(view)} ${audit(view)} ${notes(view)} ${baseline(view)} ${criticalPath(view)} ${costs(view)}</div>
      <div>${time(view)} ${decisions(view)}</div>
    </div>
  </main>`;
}

const section = (title: string, body: Markup) =>
  markup`<section><h2>${title}</h2><div class="card pad">${body}</div></section>`;

const timed = (at: string, text: string) =>
  markup`<li><time datetime="${at}" title="${at}">${at.slice(11, 19)}</time><span>${withCode(text)}</span></li>`;

function grade({ proof, status }: ReportView): Markup | null {
  if (!proof) return null;
  const { grade, meaning, readFirst, findings } = proof;
  const tone = status === "succeeded" || grade === "unchecked" ? GRADE_TONES[grade] : "";
  return markup`<section id="grade" class="alert ${tone}" aria-label="Grade">
    <p><b>Grade: ${grade}.</b> ${withCode(meaning)}</p>
    ${readFirst.length > 0 && markup`<p>Read first: ${fileList(readFirst, OPEN_FILES)}</p>`}
    ${findings.count > 0 && remarkList(findings)}
  </section>`;
}

const fileList = (files: readonly string[], most: number) =>
  markup`${files.slice(0, most).map((file) => markup`<code>${file}</code> `)}${files.length > most && `and ${files.length - most} more`}`;

const folded = (title: string, body: Markup) => markup`<details><summary>${title}</summary>${body}</details>`;

const outputOf = (text: string) => text && folded("Output", markup`<pre tabindex="0">${text}</pre>`);

function remarkList(remarks: Remarks): Markup {
  const one = ({ sentence, files, output }: Remark) =>
    markup`<li>${withCode(sentence)}${files.length > 0 && markup` · ${fileList(files, OPEN_FILES)}`}
      ${files.length > OPEN_FILES && folded("All its files", fileList(files, Infinity))}${outputOf(output)}</li>`;
  const items = remarks.listed.map(one);
  const leftOut = moreRemarks(remarks, Infinity);
  const rest = markup`<ul class="remarks">${items.slice(OPEN_REMARKS)}${leftOut && markup`<li>${leftOut}</li>`}</ul>`;
  const more = moreRemarks(remarks, OPEN_REMARKS);
  return markup`<ul class="remarks">${items.slice(0, OPEN_REMARKS)}</ul>${more && folded(more, rest)}`;
}

const notes = ({ proof }: ReportView) => !!proof?.notes.count && section("Notes", remarkList(proof.notes));

const audit = ({ audit }: ReportView) =>
  audit && section("Audit", markup`<p><b>${withCode(audit.words)}</b></p>${markdown(audit.findings)}`);

function baseline({ baseline }: ReportView): Markup | null {
  if (baseline.length === 0) return null;
  const items = baseline.map(({ words, output }) => markup`<li>${withCode(words)}${outputOf(output)}</li>`);
  return section(
    "Baseline",
    markup`<p class="muted">What the checks did before any change.</p><ul class="remarks">${items}</ul>`,
  );
}

function time({ time }: ReportView): Markup | null {
  if (time.length === 0) return null;
  const shares = time.map(({ part, ms }) => markup`<i data-part="${part}" style="flex:${ms}"></i>`);
  const rows = time.map(
    ({ part, ms, percent, words }) =>
      markup`<tr><td><i data-part="${part}"></i>${part}</td><td>${duration(ms)}</td><td>${percent}%</td><td class="muted">${words}</td></tr>`,
  );
  return section(
    "Where the time went",
    markup`<span class="split">${shares}</span><table class="time">${rows}</table>`,
  );
}

/** In full, since a task's row has room only for the start of its step. */
function running({ running }: ReportView): Markup | null {
  const items = running.map((text) => markup`<li>${withCode(text)}</li>`);
  return items.length > 0 ? section("Running now", markup`<ul class="remarks">${items}</ul>`) : null;
}

function alerts(view: ReportView): Markup {
  const { attention } = view;
  const entries = attention.map(({ at, message }) => timed(at, message)).reverse();
  const earlier = entries.slice(OPEN_ATTENTION);
  return markup`<div id="alerts" aria-live="polite">
    <pre class="alert">${nextStepLines(view.next).join("\n")}</pre>
    ${grade(view)}
    ${
      entries.length > 0 &&
      markup`<div class="alert"><b>Attention</b><ul class="log">${entries.slice(0, OPEN_ATTENTION)}</ul>
        ${earlier.length > 0 && markup`<details><summary>${earlier.length} earlier</summary><ul class="log">${earlier}</ul></details>`}
      </div>`
    }
  </div>`;
}

function tiles(view: ReportView): Markup {
  const { tones, total, speed, usage } = view;
  const tile = (name: string, value: string, note: string | Markup) =>
    markup`<div class="card pad"><dt>${name}</dt><dd><b>${value}</b>${note}</dd></div>`;
  const shares = (["good", "bad", "off", "active", "waiting"] as const).map(
    (tone) => markup`<i class="${tone}" style="flex:${tones[tone]}"></i>`,
  );
  const hasTokens = usage.inputTokens !== null || usage.outputTokens !== null;
  return markup`<dl class="tiles">
    ${tile("Accepted", `${tones.good} of ${total}`, markup`<span class="progress">${shares}</span>${countsText(view.states)}`)}
    ${tile("Time", duration(view.elapsedMs), speed ? `from ${view.startedAt.slice(0, 16).replace("T", " ")} UTC` : "")}
    ${tile(
      "Parallel speed-up",
      speed ? `${speed.speedUp.toFixed(1)}×` : "none yet",
      speed ? `${duration(speed.serialMs)} of work, at most ${plural(speed.peakAgents, "agent")} at once` : "",
    )}
    ${tile("Cost", view.cost, hasTokens ? `tokens: ${formatTokens(usage)}` : "no agent reported tokens")}
  </dl>`;
}

const summary = (view: ReportView) => view.summary && section("The planner's summary", markdown(view.summary));

function criticalPath({ speed }: ReportView): Markup | null {
  if (!speed?.criticalPath.length) return null;
  const links = speed.criticalPath.map(
    ({ task, ms }) =>
      markup`<li><button data-task="${task}">${labelOf(task)} <small>${duration(ms)}</small></button></li>`,
  );
  return section(
    "Critical path",
    markup`<p class="muted">Each of these waited for the one before: ${duration(speed.criticalMs)} in all.</p><ol class="path">${links}</ol>`,
  );
}

function costs(view: ReportView): Markup | null {
  if (view.costs.length === 0) return null;
  const rows = view.costs.map(
    ({ who, cost, usage }) => markup`<tr><td>${who}</td><td>${cost}</td><td>${formatTokens(usage)}</td></tr>`,
  );
  return section("Cost", markup`<table><tr><th>Agents</th><th>Cost</th><th>Tokens</th></tr>${rows}</table>`);
}

function decisions(view: ReportView): Markup | null {
  if (view.decisions.length === 0) return null;
  const entries = view.decisions.map(({ at, text }) => timed(at, text));
  return section("Decisions (UTC)", markup`<div class="scroll" tabindex="0"><ol class="log">${entries}</ol></div>`);
}
