// What has failed and is not mended, each with the output that shows it. A fault that several tasks share is given once.
import { gateWords } from "../model/gate-words.ts";
import { endingWords, whyNotAccepted } from "../model/schedule.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import { soloTasks } from "../model/solo.ts";
import { isAccepted, isFault, type Tree } from "../model/tree.ts";
import type { Mask } from "../util/secrets.ts";
import { keepBothEnds, listSome, oneLine, oneLineWithEnd, printable } from "../util/text.ts";
import { testedNow } from "./proof.ts";

export interface FailureView {
  /** Empty for a final check. */
  tasks: string[];
  /** One line, in which only backticks mean anything. */
  what: string;
  output: string;
  /** One line that gives the cause by itself, for a view that has no room for the output. */
  brief: string;
}

const MAX_OUTPUT_CHARS = 6000;

export function failuresOf(tree: Tree, mask: Mask = String): FailureView[] {
  const { state, root } = tree;
  const found = new Map<string, FailureView>();
  const add = (task: string | null, text: string, summary?: string) => {
    const [first = "", ...rest] = printable(mask(text)).split("\n");
    const output = keepBothEnds(rest.join("\n").trim(), MAX_OUTPUT_CHARS);
    const what = oneLineWithEnd(first, 1200);
    const brief = summary ? oneLineWithEnd(mask(summary), 1200) : what;
    const failure = found.get(text) ?? { tasks: [], what, output, brief };
    if (task) failure.tasks.push(task);
    found.set(text, failure);
  };
  if (!testedNow(state)) for (const fault of root.evidence.filter(isFault)) add(null, faultText(tree, root, fault));
  // A solo worker that is blocked has only asked a question, which the next step gives.
  const asker = state.solo && state.stop?.reason === "question" && soloTasks(tree).at(-1);
  for (const row of state.tasks.filter((one) => one !== asker && hasFailed(tree, one))) {
    // After a crash or a handoff that gave up, the evidence is that of an earlier attempt.
    const faults = row.outcome === "rejected" ? row.evidence.filter(isFault) : [];
    const why = whyNotAccepted(tree, row);
    if (faults.length === 0) add(row.name, row.output ? `${endingWords(row)}:\n${row.output}` : why, why);
    for (const fault of faults) add(row.name, faultText(tree, row, fault));
  }
  return [...found.values()];
}

const hasFailed = (tree: Tree, row: TaskState) =>
  row.phase === "ended" &&
  (row.outcome !== null || row.status === "error") &&
  tree.lineage(row).every((one) => one.listed && !isAccepted(one));

function faultText({ state }: Tree, row: TaskState, fault: Evidence): string {
  if (fault.gate !== "verifier")
    return `${gateWords({ ...fault, name: oneLine(fault.name, 120) })}${fault.gate === fault.name ? ":" : ""} ${fault.detail}`;
  const verdict = state.failedVerdicts?.findLast(
    ({ verifier, target }) => verifier === fault.name && target === row.name,
  );
  return `did not pass its verifier ${fault.name}\n${verdict?.findings ?? ""}`;
}

/** To stand above its output. */
export const failureLine = ({ tasks, what }: FailureView): string =>
  tasks.length > 0 ? `${listSome(tasks, 5)}: ${what}` : what;

export const briefFailure = (failure: FailureView): string => failureLine({ ...failure, what: failure.brief });
