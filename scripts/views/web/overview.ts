// The body of the page: the run at a glance.
import { formatTokens } from "../../model/usage.ts";
import { plural } from "../../util/text.ts";
import { withoutStatus } from "../next-step.ts";
import type { ReportView } from "../report-view.ts";
import { duration, labelOf } from "../run-view.ts";
import { countsText } from "../status.ts";
import { gantt, stateChip } from "./gantt.ts";
import { head, remarkList } from "./head.ts";
import { folded, markdown, markup, output, time, withCode, type Markup } from "./markup.ts";
import { forItsTasks } from "./task-panel.ts";

export const titleOf = ({ slug, status, tones, total }: ReportView): string =>
  `${slug}: ${status}, ${tones.good}/${total} accepted`;

export function overview(view: ReportView): Markup {
  const { result, base } = view;
  return markup`<main data-title="${titleOf(view)}">
    <header>
      <div class="title"><h1>${view.slug}</h1>${stateChip({ tone: view.tone, state: view.status })}</div>
      <p class="goal written" tabindex="0">${view.goal}</p>
    </header>
    ${head(view)} ${tiles(view)}
    <p id="result" class="muted">Result <code>${result.ref}</code>${result.commit && ` at ${result.commit.slice(0, 10)}`}, from <code>${base.ref}</code>
      · Checks: ${withCode(view.checks)}</p>
    ${gantt(view)} ${running(view)} ${forEveryTask(view)}
    <div id="rest" class="pair">
      <div>${shipped(view)} ${summary(view)} ${audit(view)} ${notes(view)} ${baseline(view)} ${criticalPath(view)} ${costs(view)}</div>
      <div>${timeSplit(view)} ${decisions(view)}</div>
    </div>
  </main>`;
}

const section = (title: string, body: Markup) =>
  markup`<section data-key="${title}"><h2>${title}</h2><div class="card pad">${body}</div></section>`;

function forEveryTask({ tasks: [root] }: ReportView): Markup | null {
  const shared = root && forItsTasks(root);
  return shared ? section("For every task", shared) : null;
}

const shipped = ({ shipped: [first, ...rest] }: ReportView) =>
  first &&
  section(
    "Shipped",
    markup`<p>${first.replace("Shipped: ", "")}</p><ul class="remarks">${rest.map((line) => markup`<li>${line}</li>`)}</ul>`,
  );

const notes = ({ proof }: ReportView) => !!proof?.notes.count && section("Notes", remarkList(proof.notes));

const audit = ({ audit }: ReportView) =>
  audit &&
  section(
    "Audit",
    markup`<p><b>${withCode(audit.words)}</b></p>${markdown(audit.findings)}${audit.notes && markup`<h3>Notes</h3>${markdown(audit.notes)}`}`,
  );

function baseline({ baseline }: ReportView): Markup | null {
  if (baseline.length === 0) return null;
  const items = baseline.map(
    ({ words, output: text }) => markup`<li>${withCode(words)}${text && folded("Output", output(text))}</li>`,
  );
  return section(
    "Baseline",
    markup`<p class="muted">What the checks did before any change.</p><ul class="remarks">${items}</ul>`,
  );
}

function timeSplit({ time }: ReportView): Markup | null {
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

function tiles(view: ReportView): Markup {
  const { tones, total, speed, usage } = view;
  const tile = (name: string, value: string, note: string | Markup) =>
    markup`<div class="card pad"><dt>${name}</dt><dd><b>${value}</b>${note}</dd></div>`;
  const shares = (["good", "bad", "off", "active", "waiting"] as const).map(
    (tone) => markup`<i class="${tone}" style="flex:${tones[tone]}"></i>`,
  );
  const hasTokens = usage.inputTokens !== null || usage.outputTokens !== null;
  return markup`<dl id="tiles" class="tiles">
    ${tile("Accepted", `${tones.good} of ${total}`, markup`<span class="progress">${shares}</span>${countsText(view.states)}`)}
    ${tile("Time", duration(view.elapsedMs), speed ? markup`from ${time(view.startedAt, true)}` : "")}
    ${tile(
      "Parallel speed-up",
      speed ? `${speed.speedUp.toFixed(1)}×` : "none yet",
      speed ? `${duration(speed.serialMs)} of work, at most ${plural(speed.peakAgents, "agent")} at once` : "",
    )}
    ${tile("Cost", view.cost, hasTokens ? `tokens: ${formatTokens(usage)}` : "no agent reported tokens")}
  </dl>`;
}

const summary = (view: ReportView) =>
  view.summary && section("The planner's summary", markdown(withoutStatus(view.summary)));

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
  const entries = view.decisions.map(({ at, text }) => markup`<li>${time(at)}<span>${withCode(text)}</span></li>`);
  return section("Decisions", markup`<div class="scroll" tabindex="0"><ol class="log">${entries}</ol></div>`);
}
