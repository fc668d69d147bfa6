// Pieces that several prompts share.
import type { Capabilities } from "../backends/contract.ts";
import { linesOf, type Check } from "../model/checks.ts";
import { gateWords } from "../model/gate-words.ts";
import type { ModelCatalog } from "../model/plan-rules.ts";
import type { Role, Roles } from "../model/role.ts";
import { notesOf } from "../model/run-rules.ts";
import type { Observation } from "../model/schemas/proof.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import { isFault, type Tree } from "../model/tree.ts";
import { BOUNDS } from "../util/bounds.ts";
import { fenced, keepBothEnds, keepStart, listSome, oneLine, plural } from "../util/text.ts";

/** What a prompt is made from. */
export interface Briefing {
  tree: Tree;
  settings: Settings;
  roles: Roles;
  catalog: ModelCatalog | null;
  capabilities: Capabilities;
  workspacePath: string;
  readHandoff(id: string): string | null;
  /** For the audit: the run's findings, and what it changed. */
  findings?: readonly Observation[];
  diff?: { text: string; isWhole: boolean } | undefined;
}

const MAX_QUOTED_HANDOFFS = 200;

export const bullets = (items: readonly string[] = []): string => items.map((item) => `- ${item}`).join("\n");

export const shellBlock = (checks: readonly Check[] = []): string =>
  checks.length > 0 ? fenced(linesOf(checks).join("\n"), "sh") : "";

/** What the checks did before the run; empty until that is known. Failures are shown with their output if `isWhole`. */
export function describeBaseline({ state }: Tree, isWhole: boolean, only?: readonly string[]): string {
  const endings = { passed: "passes", failed: "fails", "cannot-run": "cannot run", "timed-out": "runs out of time" };
  const shown =
    state.baseline?.checks.filter(
      ({ run, outcome }) => (isWhole || outcome !== "passed") && (only?.includes(run) ?? true),
    ) ?? [];
  const lines = shown.map(({ run, outcome, ms, tests, detail }) => {
    const facts = `${tests === null ? "" : `${plural(tests, "test")}, `}${Math.ceil(ms / 1000)} s`;
    const output = detail && `\n${fenced(isWhole ? detail : keepStart(detail, 600), "text")}`;
    return `\`${oneLine(run)}\` ${endings[outcome]} (${facts})${output}`;
  });
  return bullets(lines);
}

export function roleView(role: Role | undefined) {
  const skills = role?.skills.map(({ name, path, script, arguments: args }) =>
    [`${name}: ${path ? `read ${path}` : "not found"}`, script && `script: ${script}`, args && `arguments: ${args}`]
      .filter(Boolean)
      .join("; "),
  );
  return role ? { name: role.name, prompt: role.prompt.trim(), skills: bullets(skills) } : null;
}

/** The notes of every plan above the task. */
export function notesFor(tree: Tree, row: TaskState): string {
  if (row.parent === null) return tree.state.context;
  const planners = tree.lineage(row).slice(0, -1);
  return planners.flatMap((planner) => notesOf(tree, planner) || []).join("\n\n");
}

/** Each task's handoff in a fence. They share a fixed space, and what a short one leaves goes to the longer ones. */
export function quoteHandoffs(briefing: Briefing, rows: readonly TaskState[]): Map<TaskState, string> {
  const texts = rows.slice(0, MAX_QUOTED_HANDOFFS).flatMap((row) => {
    const text = briefing.readHandoff(row.name);
    return text ? [{ row, text }] : [];
  });
  let room: number = BOUNDS.promptHandoffChars;
  const quotes = new Map<TaskState, string>();
  texts
    .sort((a, b) => a.text.length - b.text.length)
    .forEach(({ row, text }, index) => {
      const shown = keepBothEnds(text, Math.max(Math.floor(room / (texts.length - index)), 100));
      room -= shown.length;
      const whole =
        shown === text || !briefing.capabilities.sharesMachine
          ? ""
          : `\nWhole text: ${briefing.workspacePath}/handoffs/${row.name}.md`;
      quotes.set(row, fenced(shown, "text") + whole);
    });
  return quotes;
}

export function describeFaults(evidence: readonly Evidence[]): string {
  const title = (one: Evidence) =>
    one.gate === one.name ? `Failed: your work ${gateWords(one)}` : `Failed (${one.gate}): ${one.name}`;
  const failed = evidence.filter(isFault);
  return failed.map((one) => `${title(one)}\n${fenced(one.detail, "text")}`).join("\n\n");
}

export function describeChanges({ changes }: TaskState): string {
  if (!changes) return "";
  if (changes.files === 0) return "no changes";
  return `${plural(changes.files, "file")} changed (+${changes.added} -${changes.deleted}): ${listSome(changes.paths, 15)}`;
}
