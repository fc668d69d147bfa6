// What a pull request says: first what a reviewer needs, and the rest folded away.
import { linesOf } from "../model/checks.ts";
import { ROOT } from "../model/names.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import { isInResult, Tree } from "../model/tree.ts";
import { isNote } from "../proof/policy.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Mask } from "../util/secrets.ts";
import { keepBothEnds, keepStart, listSome, oneLine, printable } from "../util/text.ts";
import { codeSpan, defused, inline, prose, quoted } from "../views/markdown-text.ts";
import { breakOf, proofView, remarksOf, someFiles, tasksOwnChecks, testedNow, type Remarks } from "../views/proof.ts";
import { remarkList, reportMarkdown } from "../views/report-markdown.ts";
import { RunSource } from "../views/run-source.ts";
import { auditWords } from "../views/status.ts";
import { joinPresent } from "../views/tables.ts";
import type { Description } from "./template.ts";

export interface DescribedRun {
  workspace: Workspace;
  tree: Tree;
  mask: Mask;
}

/** With the template's share, these keep a body under GitHub's limit of 65,536 characters. */
const MAX_PART_CHARS = 5000;
const MAX_DETAILS_CHARS = 25_000;
const MAX_ITEMS = 20;
const MAX_FINDINGS = 10;
const COMMAND_GATES: readonly Evidence["gate"][] = ["check", "landing", "final"];

export const titleOf = (text: string, mask: Mask): string =>
  defused(oneLine(mask(text).trim().split("\n")[0] ?? "", 120));

/** Escaping can make a text several times as long, and a cut after it could open a tag. So the text is cut until it fits. */
export function fitted(write: (text: string) => string, text: string, maxChars = MAX_PART_CHARS): string {
  const whole = printable(text);
  for (let room = maxChars; ; room *= 0.8) {
    const written = write(keepBothEnds(whole, room));
    if (written.length <= maxChars || room < 10) return written;
  }
}

function bullets(items: readonly string[]): string {
  let room = MAX_PART_CHARS;
  const shown = items.slice(0, MAX_ITEMS).filter((item) => (room -= item.length + 3) > 0);
  const more = shown.length < items.length ? [`and ${items.length - shown.length} more`] : [];
  return [...shown, ...more].map((item) => `- ${item}`).join("\n");
}

const folded = (label: string, text: string) =>
  `<details>\n<summary>${label}</summary>\n\n${text.trim()}\n\n</details>`;

function findingsWithin(findings: Remarks, diffUrl: string, most = MAX_FINDINGS): string {
  const list = remarkList(findings, most, false, diffUrl);
  return list.length > MAX_PART_CHARS ? findingsWithin(findings, diffUrl, most - 1) : list;
}

function resultLine({ gate, name, passed, flaky, redOnBase }: Evidence, mask: Mask): string {
  const what = codeSpan(oneLine(mask(name), 160));
  const good = flaky ? "passed at the second try" : "passed";
  const bad = redOnBase ? "fails, as on the base" : "**failed**";
  return `${COMMAND_GATES.includes(gate) ? "" : `The ${gate} `}${what} ${passed ? good : bad}`;
}

interface Branch {
  commit: string;
  /** GitHub's page of what it changes. */
  diffUrl: string;
  /** The tasks that it leaves out. */
  without?: readonly string[] | undefined;
}

/** A shipped commit has a grade of its own, and is proposed before its engine has recorded the run's end. */
const asProposed = (tree: Tree, commit: string): Tree =>
  tree.state.shipped?.commit === commit
    ? new Tree({ ...tree.state, status: "succeeded", proof: tree.state.shipped.proof })
    : tree;

export function describeResult(facts: DescribedRun, { commit, diffUrl, without = [] }: Branch): Description {
  const { mask } = facts;
  const tree = asProposed(facts.tree, commit);
  const { state, root } = tree;
  const proof = proofView(tree, mask);
  const isLeftOut = ({ name }: TaskState) => without.includes(name);
  const tasks = tree
    .children(ROOT)
    .filter(
      (row) =>
        row.type !== "verifier" && !row.merge && !!row.changes?.files && isInResult(tree, row) && !isLeftOut(row),
    );
  const change = ({ name, claim, spec }: TaskState) => {
    const [first = ""] = mask(claim?.summary || spec.scopedGoal).split(/\n\s*\n|\n(?=[-*] )/);
    return `${codeSpan(name)}: ${prose(oneLine(first.replace(/^[-*] /, ""), 240))}`;
  };
  // The planner's summary speaks of every task.
  const summary = without.length === 0 ? root.claim?.summary : "";
  const ofLeftOut = tree.rows.filter(isLeftOut).flatMap(({ spec }) => linesOf(spec.checks));
  const own = (testedNow(state) ? tasksOwnChecks(tree) : [])
    .filter((line) => !root.evidence.some(({ name }) => name === line) && !ofLeftOut.includes(line))
    .map((name): Evidence => ({ gate: "check", name, passed: !breakOf(state, name), detail: "" }));
  const verdicts = tasks.flatMap(({ evidence }) => evidence.filter(({ gate }) => gate === "verifier"));
  const ran = [
    ...[...root.evidence, ...own, ...verdicts].map((one) => resultLine(one, mask)),
    ...(state.audit
      ? [`An audit against the goal: ${inline(oneLine(mask(auditWords(state.audit, state)), 300))}`]
      : []),
  ];
  // The log of decisions names strangers and this machine's paths, and a reviewer needs none of it.
  const view = { ...new RunSource({ ...facts, tree }).report(), decisions: [] };
  const report = reportMarkdown(view, {
    maxChars: MAX_DETAILS_CHARS,
    compareUrl: diffUrl,
  });
  return {
    grade: joinPresent("\n\n", [
      proof && `**Grade: ${proof.grade}.** ${inline(proof.meaning)}`,
      !!proof?.readFirst.length && `**Read first:** ${someFiles(proof.readFirst, 5, codeSpan)}`,
      proof && findingsWithin(proof.findings, diffUrl),
      without.length > 0 && `Left out of this branch: ${listSome(without.map(codeSpan))}.`,
    ]),
    what: summary ? fitted(prose, mask(summary)) : bullets(tasks.map(change)),
    why: `The goal of the run ${codeSpan(state.rootSlug)}:\n\n${fitted(quoted, mask(state.goal))}`,
    ran: bullets(ran) || "No check ran on this change.",
    details: folded("The report of the run that made this, by orchestrate", report),
  };
}

export function describeTask({ workspace, tree, mask }: DescribedRun, row: TaskState, diffUrl: string): Description {
  const rows = [row, ...tree.descendants(row.name).filter(({ landed }) => landed)];
  const seen = rows.flatMap((one) => one.observations ?? []).filter((one) => !isNote(one));
  const findings = findingsWithin(remarksOf(seen, mask), diffUrl);
  const ran = row.evidence.filter(({ gate }) => [...COMMAND_GATES, "measurement", "verifier"].includes(gate));
  const handoff = mask(workspace.readHandoff(row.name) ?? "");
  return {
    grade: findings && `**Read these findings before you merge:**\n\n${findings}`,
    what: fitted(prose, mask(row.claim?.summary || keepStart(handoff, 1000))),
    why: `The task ${codeSpan(row.name)} of the run ${codeSpan(tree.state.rootSlug)}:\n\n${fitted(quoted, mask(row.spec.scopedGoal))}`,
    ran: bullets([...new Set(ran.map((one) => resultLine(one, mask)))]) || "No check ran on this change.",
    details: folded("The agent's whole handoff, by orchestrate", fitted(quoted, handoff, MAX_DETAILS_CHARS)),
  };
}
