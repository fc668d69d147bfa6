// The body of the page: the run at a glance.
import { formatTokens } from "../../model/usage.ts";
import { plural } from "../../util/text.ts";
import type { ReportView } from "../report-view.ts";
import { duration, labelOf } from "../run-view.ts";
import { countsText } from "../status.ts";
import { gantt, stateChip } from "./gantt.ts";
import { markdown, markup, withCode, type Markup } from "./markup.ts";

const OPEN_ATTENTION = 3;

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
    <div class="pair">
      <div>${summary(view)} ${criticalPath(view)} ${costs(view)}</div>
      <div>${decisions(view)}</div>
    </div>
  </main>`;
}

const section = (title: string, body: Markup) =>
  markup`<section><h2>${title}</h2><div class="card pad">${body}</div></section>`;

const timed = (at: string, text: string) =>
  markup`<li><time datetime="${at}" title="${at}">${at.slice(11, 19)}</time><span>${withCode(text)}</span></li>`;

function alerts({ andon, stopMessage, attention, tone }: ReportView): Markup {
  const entries = attention.map(({ at, message }) => timed(at, message)).reverse();
  const earlier = entries.slice(OPEN_ATTENTION);
  return markup`<div id="alerts" aria-live="polite">
    ${andon.map(({ by, reason }) => markup`<p class="alert bad"><b>Andon</b> is raised by ${by}: ${reason}</p>`)}
    ${stopMessage && markup`<p class="alert ${tone === "bad" && tone}">${withCode(stopMessage)}</p>`}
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
