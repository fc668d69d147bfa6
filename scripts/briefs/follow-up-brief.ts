// What a follow-up's root planner, or its solo worker, is told of the earlier run. No other agent gets it.
import type { Check } from "../model/checks.ts";
import { gistOf } from "../model/handoff.ts";
import { AUDIT, ROOT } from "../model/names.ts";
import { usersWords } from "../model/run-rules.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { isAccepted, isDropped, stateWord, type Tree } from "../model/tree.ts";
import { fenced, keepBothEnds, listSome } from "../util/text.ts";
import { bullets, shellBlock } from "./parts.ts";
import { render } from "./template.ts";

const MAX_HANDOFFS = 40;
const MAX_HANDOFF_CHARS = 24_000;

export interface FollowUpFacts {
  /** The earlier run. */
  tree: Tree;
  readHandoff: (id: string) => string | null;
  /** A sentence on where its work is now. */
  standing: string;
  leftOut: string[];
  /** Those of its plan that the new run does not take over. */
  checks: Check[];
  folder: string | null;
}

export function followUpBrief({ tree, readHandoff, standing, leftOut, checks, folder }: FollowUpFacts): string {
  const { rootSlug, status, steers = [], solo } = tree.state;
  const said = (id: string) => gistOf(readHandoff(id) ?? "");
  const quote = (text: string, chars: number) => text && fenced(keepBothEnds(text, chars), "text");
  const tasks = tree.children(ROOT);
  const answer = said(ROOT);
  // A solo run's answer is its worker's handoff.
  const isInAnswer = (row: TaskState) => solo && answer && isAccepted(row);
  const reporting = tasks.filter((row) => !isDropped(row) && !isInAnswer(row) && said(row.name));
  const shown = reporting.slice(0, MAX_HANDOFFS);
  return render("follow-up", {
    run: rootSlug,
    status,
    goal: quote(usersWords(tree).goal, 4000),
    wasSteered: steers.some(({ seq }) => seq > 0),
    folder,
    standing,
    leftOut: bullets(leftOut),
    checks: shellBlock(checks),
    dropped: listSome(tasks.filter(isDropped).map(({ name }) => name)),
    answer: quote(answer, 12_000),
    audit: quote(said(AUDIT), 4000),
    reports: shown.map((row) => ({
      title: titleOf(row),
      // Its own words may claim a success.
      fault: row.type !== "verifier" && !isAccepted(row) && quote(row.note ?? "", 1000),
      handoff: quote(said(row.name), MAX_HANDOFF_CHARS / shown.length),
    })),
  });
}

/** A new task can go on from the branch of one that did not get through. */
function titleOf(row: TaskState): string {
  const isUnfinished = row.type !== "verifier" && row.commit !== null && !isAccepted(row);
  return `${row.name} (${stateWord(row)}${isUnfinished ? `; what it did is only on the branch \`${row.branch}\`, which a task can take as its \`startingRef\`` : ""})`;
}
