import { isLocalAgentId } from "../backends/registry.ts";
import type { Changes, TaskState } from "../model/schemas/state.ts";
import { isAndonRaised, isDropped, type Tree } from "../model/tree.ts";
import { formatSpend, formatTokens, spendOf } from "../model/usage.ts";
import { oneLine, plural } from "../util/text.ts";
import { needsPerson, nextStep, nextStepLines, type NextStepFacts } from "./next-step.ts";
import { engineWork, stepLines, type Moment } from "./steps.ts";
import { taskWord, verdictWords } from "./words.ts";

export function columns(lines: readonly (readonly string[])[]): string {
  const widths: number[] = [];
  for (const cells of lines)
    cells.forEach((cell, index) => (widths[index] = Math.max(widths[index] ?? 0, cell.length)));
  const padded = (cells: readonly string[]) => cells.map((cell, index) => cell.padEnd(widths[index] ?? 0));
  return lines.map((cells) => padded(cells).join("  ").trimEnd()).join("\n");
}

/** Leaves out the parts that are empty or do not apply. */
export const joinPresent = (separator: string, parts: readonly (string | false | null | undefined)[]): string =>
  parts.filter(Boolean).join(separator);

export function diffstat({ changes }: { changes: Pick<Changes, "files" | "added" | "deleted"> | null }): string {
  if (!changes) return "";
  return changes.files === 0 ? "no changes" : `${plural(changes.files, "file")}, +${changes.added} -${changes.deleted}`;
}

export function treeText(tree: Tree, moment: Moment & NextStepFacts): string {
  const { state } = tree;
  const wordFor = (row: TaskState) => taskWord(tree, row, moment.isLive);
  const work = (row: TaskState, indent: string) => {
    const text = engineWork(tree, row, moment);
    return text ? [`${indent}now: ${text}`] : [];
  };
  const lines = (id: string, indent: string): string[] =>
    tree.children(id).flatMap((row, index, siblings) => {
      const isLast = index === siblings.length - 1;
      const line = treeLine(`${indent}${isLast ? "└─" : "├─"} ${row.name}`, row, wordFor(row));
      const below = indent + (isLast ? "   " : "│  ");
      return [line, ...work(row, below), ...lines(row.name, below)];
    });
  const andon = isAndonRaised(state) ? [`>> ANDON ACTIVE (raised ${state.andon?.raisedAt})`] : [];
  const audit = state.audit
    ? [treeLine(state.audit.name, state.audit, wordFor(state.audit)), ...work(state.audit, "   ")]
    : [];
  const ofRun = [...stepLines(tree, tree.root.name, moment).map((line) => `now: ${line}`), ...work(tree.root, "")];
  const title = `${state.rootSlug}/  (${state.tasks.length} tasks)`;
  const next = nextStep(tree, moment);
  // A workspace of Cursor's plugin has no journal, and its tree is drawn as the plugin draws it.
  const needs = needsPerson(next) && state.journal.seq > 0 ? nextStepLines(next) : [];
  return [...andon, ...needs, title, ...ofRun, ...lines(tree.root.name, ""), ...audit].join("\n");
}

function treeLine(name: string, row: TaskState, word: string): string {
  const status = word === "stopped" ? word : row.status;
  const cells = [name.padEnd(35), row.type.padEnd(11), status.padEnd(11), oneLine(row.branch)];
  return [...cells, ...treeDetails(row, word === status || isDropped(row) ? "" : word)].join(" ");
}

function treeDetails(row: TaskState, word: string): string[] {
  return [
    word,
    // With no verdict of a verifier's, the word is only the task's own claim.
    row.judged || row.evidence.some(({ gate }) => gate === "verifier") ? verdictWords(row.verification) : "",
    row.agentId && !isLocalAgentId(row.agentId) ? `${row.agentId} / ${row.runId}` : "",
    row.attempts > 1 ? `attempts=${row.attempts}` : "",
    spendOf(row.usage) === null ? "" : formatSpend(row.usage),
    row.dependsOn.length > 0 ? `deps: ${row.dependsOn.join(", ")}` : "",
    row.adHoc ? "[ad-hoc]" : "",
    isDropped(row) ? "[dropped]" : "",
  ].flatMap((detail) => (detail ? ` ${detail}` : []));
}

export function listText(rows: readonly TaskState[]): string {
  if (rows.length === 0) return "(no tasks match)";
  const cells = (row: TaskState) => [
    row.name,
    row.type,
    row.status,
    oneLine(row.branch),
    row.agentId ?? "-",
    row.runId ?? "-",
    String(row.attempts),
    row.outcome ?? "-",
    ...(row.turns > 0 ? [formatSpend(row.usage), formatTokens(row.usage)] : ["-", "-"]),
  ];
  return columns([
    ["NAME", "TYPE", "STATUS", "BRANCH", "AGENT", "RUN", "ATTEMPTS", "OUTCOME", "COST", "TOKENS"],
    ...rows.map(cells),
  ]);
}
