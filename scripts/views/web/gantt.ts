// The tree of tasks, each with its steps on a time line.
import { formatSpend, spendOf } from "../../model/usage.ts";
import type { Step } from "../history.ts";
import { duration, labelOf, SIGNS, type RunView, type TaskView, type Tone } from "../run-view.ts";
import { markup, type Markup } from "./markup.ts";

/** More would be a tangle. A task's panel always lists its dependencies. */
const MAX_LINKS = 60;

/** More words for the filter, each of which stands for several states. */
const TONE_WORDS: Partial<Record<Tone, string>> = { active: "active", bad: "trouble" };

export const stateChip = ({ tone, state }: Pick<TaskView, "tone" | "state">): Markup =>
  markup`<span class="state ${tone}"><span aria-hidden="true">${SIGNS[tone]}</span> ${state}</span>`;

export function gantt(view: RunView): Markup {
  const kinds = ["preparing", "planning", "working", "verifying", "gates", "landing", "failed"];
  const ticks = [0.25, 0.5, 0.75, 1].map((share) => markup`<span>${duration(view.elapsedMs * share)}</span>`);
  return markup`<section id="tasks" aria-labelledby="tasks-title">
    <div class="section-head">
      <h2 id="tasks-title">Tasks</h2>
      <p class="legend">${kinds.map((kind) => markup`<span><i class="${kind}"></i>${kind}</span>`)}</p>
      <input id="filter" type="search" placeholder="Filter by name or state" aria-label="Filter tasks by name or state">
    </div>
    <div class="chart card" style="--total:${Math.max(view.elapsedMs, 1)}">
      <div class="row axis" aria-hidden="true">
        <span class="name">Task</span><span class="state">State</span><span class="activity">Latest</span>
        <span class="numbers">Time</span><span class="track">${ticks}</span>
      </div>
      <div class="rows"><ul>${view.tasks.map(row)}</ul>${links(view)}</div>
    </div>
  </section>`;
}

function row(task: TaskView): Markup {
  const { id, name, type, depth, state, activity, attempts, usage, elapsedMs, steps } = task;
  const numbers = [spendOf(usage) !== null && formatSpend(usage), elapsedMs !== null && duration(elapsedMs)];
  return markup`<li data-key="${id}" data-name="${labelOf(id).toLowerCase()}" data-words="${type} ${state} ${TONE_WORDS[task.tone]}">
    <button class="row" data-task="${id}" aria-haspopup="dialog">
      <span class="name ${type}" style="--depth:${depth}" title="${labelOf(id)}: ${type}">
        <span>${name}</span>${attempts > 1 && markup`<small>try ${attempts}</small>`}
      </span>
      ${stateChip(task)}
      <span class="activity" title="${activity}">${activity}</span>
      <span class="numbers">${numbers.filter(Boolean).join(" · ")}</span>
      <span class="track" aria-hidden="true">${life(task)}${steps.map(bar)}${steps.map((step) => preparing(step, task))}</span>
    </button>
  </li>`;
}

/** Joins a task's steps across the time that it waited. */
const life = ({ steps: [first], elapsedMs }: TaskView) =>
  first && markup`<i class="life" style="--from:${first.startMs};--to:${first.startMs + (elapsedMs ?? 0)}"></i>`;

/** Placed by the style sheet, so that a finished row's markup stays the same while the clock runs. */
function bar({ kind, startMs, endMs, failed }: Step): Markup {
  const title = endMs === null ? kind : `${kind}, ${duration(endMs - startMs)}${failed ? ", failed" : ""}`;
  return markup`<i class="${failed ? "failed" : kind}" style="--from:${startMs};--to:${endMs ?? "var(--total)"}" title="${title}"></i>`;
}

/** Covers the start of a turn, during which only its clone's `setup` ran. */
function preparing({ startMs, endMs, agentMs }: Step, { state }: TaskView): Markup | false {
  const to = agentMs ?? (endMs === null && state === "preparing" ? "var(--total)" : null);
  return (
    to !== null && markup`<i class="preparing" style="--from:${startMs};--to:${to}" title="preparing its clone"></i>`
  );
}

/** A line from each dependency to the start of the task that waited for it. */
function links({ tasks, elapsedMs }: RunView): Markup | null {
  const places = new Map(tasks.map(({ id }, index) => [id, index]));
  const paths = tasks.flatMap(({ dependsOn, steps: [first] }, index) =>
    dependsOn.flatMap((id) => {
      const place = places.get(id) ?? -1;
      const awaited = first && tasks[place]?.steps.findLast(({ endMs }) => endMs !== null && endMs <= first.startMs);
      return awaited ? `M${awaited.endMs} ${place + 0.5}V${index + 0.5}H${first.startMs}` : [];
    }),
  );
  if (paths.length === 0 || paths.length > MAX_LINKS) return null;
  return markup`<svg class="links" aria-hidden="true" viewBox="0 0 ${Math.max(elapsedMs, 1)} ${tasks.length}"
    preserveAspectRatio="none"><path d="${paths.join("")}"/></svg>`;
}
