// One picture of a run for a terminal of a given size. No line is wider than the window, and no frame is taller.
import cliTruncate from "cli-truncate";
import picocolors from "picocolors";
import stringWidth from "string-width";
import { formatSpend, spendOf } from "../model/usage.ts";
import { oneLine } from "../util/text.ts";
import { chooseTasks, treeGuides } from "./choose-tasks.ts";
import { actionLines } from "./next-step.ts";
import { proofLines } from "./proof.ts";
import { duration, SIGNS, type RunView, type TaskView, type Tone } from "./run-view.ts";
import { countsText } from "./status.ts";

export interface Screen {
  columns: number;
  rows: number;
  hasColor: boolean;
}

type Paint = (text: string) => string;
type Palette = Record<Tone | "bold" | "dim" | "warn" | "alarm", Paint>;

const MAX_ATTENTION_LINES = 3;
const MAX_FINDING_LINES = 3;
const MAX_STEP_LINES = 3;
const MAX_NAME_COLUMNS = 40;

function paletteOf({ hasColor }: Screen): Palette {
  const { green, red, cyan, dim, bold, yellow, inverse } = picocolors.createColors(hasColor);
  const alarm = (text: string) => red(inverse(bold(text)));
  return { good: green, bad: red, active: cyan, waiting: dim, off: dim, bold, dim, warn: yellow, alarm };
}

/** Measuring is slow, so it is left out where a text is plainly one column to a character. */
const widthOf = (text: string) => (/^[ -~│├└✓✗●○–·…]*$/.test(text) ? text.length : stringWidth(text));

function cut(text: string, columns: number, position: "middle" | "end" = "end"): string {
  // cli-truncate keeps a wide character that lies across the edge, and so can be a column over.
  let shown = text;
  for (let room = columns; widthOf(shown) > Math.max(columns, 0); room--) shown = cliTruncate(text, room, { position });
  return shown;
}

/** Joins the parts, cutting the one that reaches the edge. */
function line(columns: number, ...parts: (readonly [text: string, paint?: Paint])[]): string {
  let room = columns;
  return parts
    .map(([text, paint]) => {
      const shown = cut(text, room);
      room = shown === text ? room - widthOf(shown) : 0;
      return paint ? shown.replace(/^.*\S/, paint) : shown;
    })
    .join("")
    .trimEnd();
}

export function terminalFrame(view: RunView, screen: Screen): string {
  const paint = paletteOf(screen);
  // The last row holds the cursor, and some terminals wrap on reaching the last column.
  const [columns, rows] = [screen.columns - 1, Math.max(screen.rows - 1, 1)];
  const head = [
    line(
      columns,
      [view.slug, paint.bold],
      [`  ${view.status}`, paint[view.tone]],
      [`  ${oneLine(view.goal, 400)}`, paint.dim],
    ),
    ...next(view, columns, paint, rows < 16 ? 1 : 3),
    ...grade(view, columns, paint, rows < 16 ? 0 : MAX_FINDING_LINES),
    ...alerts(view, columns, paint, rows < 16 ? 1 : MAX_ATTENTION_LINES),
    progress(view, columns, paint),
    ...view.running.slice(0, MAX_STEP_LINES).map((text) => line(columns, [`${SIGNS.active} ${text}`, paint.active])),
    ...(rows < 10 ? [] : [""]),
  ];
  const room = rows - head.length;
  const shown = chooseTasks(view.tasks, view.tasks.length <= room ? room : room - 1);
  return [...head, ...taskLines(shown, columns, paint), ...footer(view, shown, columns, paint)]
    .slice(0, rows)
    .join("\n");
}

function grade({ proof }: RunView, columns: number, paint: Palette, most: number): string[] {
  const lines = proof ? proofLines(proof, most) : [];
  return lines.map((text, index) => line(columns, [text, index === 0 ? paint.bold : paint.warn]));
}

function next({ next }: RunView, columns: number, paint: Palette, most: number): string[] {
  if (next.kind === "running") return [];
  const mark = next.kind === "andon" ? ([" ANDON ", paint.alarm] as const) : (["Next:", paint.bold] as const);
  const asked = next.kind === "answer" && most > 1 ? [oneLine(next.detail, 400)] : [];
  return [
    line(columns, mark, [` ${next.why}`, paint.bold]),
    ...asked.map((text) => line(columns, [`  ${text}`])),
    ...actionLines(next)
      .slice(0, most)
      .map((text) => line(columns, [text, paint.active])),
  ];
}

function alerts({ notices }: RunView, columns: number, paint: Palette, most: number): string[] {
  const earlier = notices.length > most ? `(+${notices.length - most} earlier) ` : "";
  return notices
    .slice(-most)
    .map(({ message }, index) =>
      line(columns, [`! ${index === 0 ? earlier : ""}${oneLine(message, 400)}`, paint.warn]),
    );
}

function progress({ tones, total, elapsedMs, usage, cost }: RunView, columns: number, paint: Palette): string {
  const cells = Math.min(30, Math.floor(columns / 4));
  const marks = { good: "█", bad: "▓", off: "▓", active: "▒" } as const;
  let [counted, drawn] = [0, 0];
  const bar = (["good", "bad", "off", "active"] as const).map((tone) => {
    counted += tones[tone];
    const length = Math.floor((cells * counted) / Math.max(total, 1)) - drawn;
    drawn += length;
    return [marks[tone].repeat(length), paint[tone]] as const;
  });
  return line(
    columns,
    ...bar,
    ["░".repeat(cells - drawn), paint.dim],
    [`  ${tones.good}/${total} accepted`],
    [tones.bad > 0 ? ` · ${tones.bad} in trouble` : "", paint.bad],
    [tones.active > 0 ? ` · ${tones.active} active` : "", paint.active],
    [` · ${duration(elapsedMs)}`],
    [spendOf(usage) === null ? "" : ` · ${cost}`],
  );
}

function taskLines(tasks: readonly TaskView[], columns: number, paint: Palette): string[] {
  const guides = treeGuides(tasks);
  const widest = (texts: readonly string[]) => Math.max(0, ...texts.map(widthOf));
  const column = (textOf: (task: TaskView) => string, least = 0) => {
    const texts = tasks.map(textOf);
    return { texts, width: Math.max(widest(texts), least) };
  };
  // The widths that change most often have a floor, so that the columns stand still.
  const facts = [
    column(({ state }) => state, 9),
    column(({ elapsedMs }) => (elapsedMs === null ? "" : duration(elapsedMs)), 6),
    column(({ attempts }) => (attempts > 1 ? `try ${attempts}` : "")),
    column(({ usage }) => (spendOf(usage) === null ? "" : formatSpend(usage))),
  ].filter(({ width }) => width > 0);
  const longestName = widest(tasks.map(({ name }, index) => `${guides[index]}  ${name}`));
  const nameWidth = Math.min(longestName, MAX_NAME_COLUMNS, Math.max(Math.floor(columns * 0.4), 14));
  let room = columns - nameWidth;
  const fitting = facts.filter(({ width }) => (room -= width + 2) >= 0);

  return tasks.map((task, index) => {
    const guide = guides[index] ?? "";
    // Siblings often differ only in how their names end.
    const name = cut(task.name, Math.max(nameWidth - guide.length - 2, 1), "middle");
    const [state = "", ...numbers] = fitting.map(({ texts, width }, place) => {
      const text = texts[index] ?? "";
      return `  ${place === 0 ? text.padEnd(width) : text.padStart(width)}`;
    });
    return line(
      columns,
      [guide, paint.dim],
      [`${SIGNS[task.tone]} `, paint[task.tone]],
      [name, task.tone === "active" ? paint.bold : String],
      [" ".repeat(Math.max(nameWidth - guide.length - 2 - widthOf(name), 0))],
      [state, paint[task.tone]],
      [numbers.join("")],
      [room >= 8 ? `  ${task.activity}` : "", task.tone === "bad" ? paint.bad : paint.dim],
    );
  });
}

function footer(view: RunView, shown: readonly TaskView[], columns: number, paint: Palette): string[] {
  const hidden = view.tasks.filter((task) => !shown.includes(task));
  if (hidden.length === 0) return [];
  const counts: Record<string, number> = {};
  for (const { state } of hidden) counts[state] = (counts[state] ?? 0) + 1;
  return [line(columns, [`… ${hidden.length} more: ${countsText(counts)}`, paint.dim])];
}
