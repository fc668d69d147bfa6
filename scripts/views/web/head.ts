// The top of the page: the next step, the grade and its findings, what failed, steers, and what needs attention.
import { ROOT } from "../../model/names.ts";
import type { FailureView } from "../failures.ts";
import { needsPerson, type Action, type NextStep } from "../next-step.ts";
import { moreRemarks, type ProofView, type Remark, type Remarks } from "../proof.ts";
import type { ReportView } from "../report-view.ts";
import { noAnswer, type SteerView } from "../steers.ts";
import { folded, markdown, markup, output, time, withCode, type Markup } from "./markup.ts";

const OPEN_ITEMS = 3;
const OPEN_REMARKS = 5;
const OPEN_FILES = 5;
const GRADE_TONES: Record<ProofView["grade"], string> = {
  proven: "good",
  guarded: "active",
  review: "",
  unchecked: "bad",
};
const NEXT_TONES: Partial<Record<NextStep["kind"], string>> = {
  running: "quiet",
  done: "quiet",
  start: "active",
  held: "active",
  merge: "active",
  andon: "bad",
  retry: "bad",
  "follow-up": "bad",
};

export const head = (view: ReportView): Markup =>
  markup`${nextStep(view.next)}${grade(view)}${failures(view)}${steers(view)}${attention(view)}`;

const command = (line: string, label: string) =>
  markup`<span class="command"><code>${line.split(/( )/).map((word) => (word === " " ? word : markup`<span>${word}</span>`))}</code><button class="copy" aria-label="Copy: ${label}">Copy</button></span>`;

function nextStep(next: NextStep): Markup {
  const { kind, why, detail, actions } = next;
  const action = ({ label, command: line }: Action) =>
    markup`<div><dt>${label}</dt><dd>${/^https?:\/\/\S+$/.test(line) ? markup`<a href="${line}">${line}</a>` : command(line, label)}</dd></div>`;
  return markup`<section id="next" class="alert ${NEXT_TONES[kind]}" aria-label="Next step" aria-live="polite">
    <h2>${needsPerson(next) ? "Your next step" : "Where it stands"}</h2>
    <p>${withCode(why)}</p>
    ${detail && (kind === "answer" ? markup`<div class="card pad">${markdown(detail)}</div>` : output(detail))}
    <dl class="actions">${actions.map(action)}</dl>
  </section>`;
}

function grade({ proof, status }: ReportView): Markup | null {
  if (!proof) return null;
  const { grade, meaning, findings } = proof;
  const tone = status === "succeeded" || grade === "unchecked" ? GRADE_TONES[grade] : "";
  return markup`<section id="grade" class="alert ${tone}" aria-label="Grade">
    <p><b>Grade: ${grade}.</b> ${withCode(meaning)}</p>
    ${findings.count > 0 && remarkList(findings)}
  </section>`;
}

/** Each file leads to its diff, in the panel of the task that changed it. */
function fileList({ files, task }: Remark, most: number): Markup {
  const file = (path: string) =>
    task && task !== ROOT
      ? markup`<a href="#${task}/${encodeURIComponent(path)}"><code>${path}</code></a> `
      : markup`<code>${path}</code> `;
  return markup`${files.slice(0, most).map(file)}${files.length > most && `and ${files.length - most} more`}`;
}

export function remarkList(remarks: Remarks): Markup {
  const one = (remark: Remark) => {
    const { sentence, files, task, diffCommand } = remark;
    return markup`<li>${withCode(sentence)}${files.length > 0 && markup` · ${fileList(remark, OPEN_FILES)}`}
      ${files.length > OPEN_FILES && folded("All its files", fileList(remark, Infinity))}
      ${!task && diffCommand && command(diffCommand, "its diff")}${remark.output && folded("Output", output(remark.output))}</li>`;
  };
  const items = remarks.listed.map(one);
  const leftOut = moreRemarks(remarks, Infinity);
  const rest = markup`<ul class="remarks">${items.slice(OPEN_REMARKS)}${leftOut && markup`<li>${leftOut}</li>`}</ul>`;
  const more = moreRemarks(remarks, OPEN_REMARKS);
  return markup`<ul class="remarks">${items.slice(0, OPEN_REMARKS)}</ul>${more && folded(more, rest)}`;
}

/** A box with the first few of `items` in sight. */
function box(id: string, title: string, tone: string, items: readonly Markup[]): Markup | null {
  if (items.length === 0) return null;
  const list = (some: readonly Markup[]) => markup`<ul class="entries">${some}</ul>`;
  const rest = items.slice(OPEN_ITEMS);
  return markup`<section id="${id}" class="alert ${tone}" aria-label="${title}"><h2>${title}</h2>
    ${list(items.slice(0, OPEN_ITEMS))}${rest.length > 0 && folded(`${rest.length} more`, list(rest))}</section>`;
}

function failures({ failures }: ReportView): Markup | null {
  const one = ({ tasks, what, output: text }: FailureView) =>
    markup`<li data-key="${tasks[0]} ${what}">${tasks.map((id, index) => markup`<a href="#${id}">${id}</a>${index < tasks.length - 1 ? ", " : ": "}`)}${withCode(what)}${text && output(text)}</li>`;
  return box("failures", "What failed", "bad", failures.map(one));
}

function steers({ steers }: ReportView): Markup | null {
  const one = (steer: SteerView) =>
    markup`<li data-key="steer-${steer.id}"><p class="muted">${steer.by} told ${steer.to}, at ${time(steer.at)}</p>
      ${steer.question && folded("What it had asked", markdown(steer.question), true)}
      <p class="written">${steer.text}</p>
      <blockquote>${steer.answer ? markup`<h3>Answer</h3>${markdown(steer.answer)}` : markup`<span class="muted">${noAnswer(steer)}</span>`}</blockquote></li>`;
  return box("steers", "Steers", "quiet", steers.map(one).reverse());
}

function attention({ notices }: ReportView): Markup | null {
  const one = ({ at, message }: ReportView["notices"][number]) => {
    const [first = "", ...rest] = message.split("\n");
    return markup`<li data-key="${at} ${first}">${time(at)} ${withCode(first)}${rest.length > 0 && folded("More", output(rest.join("\n")))}</li>`;
  };
  return box("attention", "Attention", "", notices.map(one).reverse());
}
