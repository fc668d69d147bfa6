// The words for a run's grade, findings and notes, which every summary shares. All of it is bounded, printable text,
// in which only backticks mean anything; each summary escapes it for its own markup.
import { linesOf } from "../model/checks.ts";
import type { Observation, Proof } from "../model/schemas/proof.ts";
import type { Evidence, State } from "../model/schemas/state.ts";
import { isFault, isInResult, type Tree } from "../model/tree.ts";
import type { Mask } from "../util/secrets.ts";
import { keepBothEnds, keepStart, listSome, oneLine, plural, printable, shellWord } from "../util/text.ts";
import { gitCommand, type ReaderLocation } from "./next-step.ts";

/** A finding or a note. */
export interface Remark {
  kind: Observation["kind"];
  task: string | null;
  /** It begins with the task, if there is one. */
  sentence: string;
  files: string[];
  output: string;
  /** For a finding in files: the command that shows what the result did to them. */
  diffCommand?: string;
}

export interface Remarks {
  /** The first 200. */
  listed: Remark[];
  count: number;
}

export interface ProofView {
  grade: Proof["grade"];
  /** Why it has that grade, and what to do before merging. */
  meaning: string;
  /** The files of the findings, with each finding's first file ahead of anyone's second. */
  readFirst: string[];
  findings: Remarks;
  notes: Remarks;
}

const MAX_REMARKS = 200;
const MAX_PATH_CHARS = 120;
const MAX_OUTPUT_CHARS = 2000;
const BEFORE_MERGE = " before you merge";

/** What the final checks showed, if they have passed on the result as it is now. */
export const testedNow = ({ tested, result }: State) => (tested?.commit === result.commit ? tested : undefined);

/** The checks that the result's tasks brought with them. */
export function tasksOwnChecks(tree: Tree): string[] {
  const landed = tree.state.tasks.filter((row) => row.type !== "verifier" && isInResult(tree, row));
  return [...new Set(landed.flatMap(({ spec, scope }) => [...linesOf(spec.checks), ...linesOf(scope?.plan.checks)]))];
}

/** The finding that says that a task's own check fails on the result. */
export const breakOf = (state: State, line: string): Observation | undefined =>
  testedNow(state)?.observations.find(({ kind, run }) => kind === "check-broken" && run === line);

/** Nothing stands behind the result. With no grade to say so, that is when its final checks have not passed. */
export function isUnchecked({ state, root }: Tree): boolean {
  if (state.proof) return state.proof.grade === "unchecked";
  return root.phase !== "ended" || root.evidence.some(isFault) || !root.evidence.some(({ passed }) => passed);
}

/** Null if the run has no grade: it is going on, it changed nothing, or an earlier release stored it. */
export function proofView(tree: Tree, mask: Mask = String, place: ReaderLocation = {}): ProofView | null {
  const { proof, base, result } = tree.state;
  if (!proof) return null;
  // A task may have edited a test that an earlier one added, which the run's whole diff would not show.
  const diffOf = ({ task, kind }: Observation) => {
    const row = task === null ? undefined : tree.find(task);
    const isOwn =
      (kind === "test-changed" && row?.changes?.editedTests) || row?.observations?.some((one) => one.kind === kind);
    const own = isOwn && row?.startingCommit !== base.commit && row;
    const range =
      own && own.startingCommit && own.commit ? [own.startingCommit, own.commit] : [base.commit, result.commit];
    return `${gitCommand(place)} diff ${range.map((commit) => commit.slice(0, 12)).join(" ")}`;
  };
  const meaning = meaningOf(tree, proof);
  const findings = remarksOf(proof.findings, mask, diffOf);
  const files = takeTurns(findings.listed.map((one) => one.files));
  return {
    grade: proof.grade,
    meaning: oneLine(mask(place.isMerged ? meaning.replaceAll(BEFORE_MERGE, "") : meaning), 600),
    readFirst: [...new Set(files)],
    findings,
    notes: remarksOf(proof.notes, mask),
  };
}

/** The kinds take turns, so that a short list of many still shows each kind. */
export function remarksOf(all: readonly Observation[], mask: Mask, diffOf?: (one: Observation) => string): Remarks {
  const kinds = [...new Set(all.map(({ kind }) => kind))];
  const ordered = takeTurns(kinds.map((kind) => all.filter((one) => one.kind === kind)));
  return { listed: ordered.slice(0, MAX_REMARKS).map((one) => remarkOf(one, mask, diffOf?.(one))), count: all.length };
}

function takeTurns<T>(lists: readonly (readonly T[])[]): T[] {
  const placed = lists.flatMap((list) => list.map((item, place) => ({ item, place })));
  return placed.sort((a, b) => a.place - b.place).map(({ item }) => item);
}

function remarkOf({ kind, task, files, detail }: Observation, mask: Mask, diff: string | undefined): Remark {
  // The files are shown by themselves, so a sentence need not end with them too.
  const whole = files.length > 0 ? detail.replace(`: ${listSome(files, 40)}`, dropAtLineEnd) : detail;
  const [first = "", ...output] = mask(whole).split("\n");
  return {
    kind,
    task,
    sentence: oneLine(task ? `${task}: ${first}` : first, 500),
    files: files.map((file) => pathText(mask(file))),
    output: keepBothEnds(printable(output.join("\n")).trim(), MAX_OUTPUT_CHARS),
    ...(diff && files.length > 0 && { diffCommand: mask(diff + pathArguments(files)) }),
  };
}

/** `:/` finds a file from any folder. Where the files would not make a short, plain line, the whole diff stands for them. */
function pathArguments(files: readonly string[]): string {
  const words = files.map((file) => ` ${shellWord(`:/${file}`)}`).join("");
  return words.length <= 300 && files.every((file) => pathText(file) === file) ? ` --${words}` : "";
}

const dropAtLineEnd = (list: string, at: number, text: string) =>
  (text[at + list.length] ?? "\n") === "\n" ? "" : list;

/** A long path keeps its end, which has the file's name. What cannot be printed shows as its code. */
export function pathText(path: string): string {
  const spell = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const chars = Array.from(path.replace(/[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu, spell));
  return (chars.length <= MAX_PATH_CHARS ? chars : [...chars.slice(0, 30), "…", ...chars.slice(-89)]).join("");
}

function meaningOf(tree: Tree, { grade, findings }: Proof): string {
  const { status } = tree.state;
  const count = plural(findings.length, "finding");
  if (grade === "unchecked") {
    const also = findings.length > 0 ? ` It also has ${count}.` : "";
    return whyUnchecked(tree).join(" ") + also;
  }
  const isRed = tree.root.evidence.some(({ redOnBase }) => redOnBase);
  const shown = {
    proven: isRed
      ? "The checks do no worse than on the base, and show that the change works. No findings."
      : "The checks pass from scratch, and one fails without the change. No findings.",
    guarded: `The checks ${isRed ? "do no worse than on the base" : "pass from scratch"}, but none shows that the change works. No findings.`,
    review: `The checks ${isRed ? "do no worse than on the base" : "pass"}, but read ${findings.length > 1 ? `the ${count}` : "the finding"}${BEFORE_MERGE}.`,
  }[grade];
  // The checks can pass on a result that does half of the goal.
  if (status !== "succeeded") return `${shown} The run has not succeeded, so the goal may not be met.`;
  return grade === "guarded" ? `${shown} Read the diff${BEFORE_MERGE}.` : shown;
}

function whyUnchecked(tree: Tree): [cause: string, cure: string] {
  const { state, root } = tree;
  const named = (some: readonly Evidence[]) =>
    listSome(
      some.map(({ name }) => `\`${oneLine(name, 60)}\``),
      2,
    );
  const tested = testedNow(state);
  if (!tested) {
    const failed = root.evidence.filter(isFault);
    if (failed.length > 0)
      return [`The final checks failed when they last ran: ${named(failed)}.`, "Do not merge it until they pass."];
    const cure = state.status === "paused" ? "Let the run finish" : "Test it yourself";
    return ["The final checks have not run on this result.", `${cure}${BEFORE_MERGE}.`];
  }
  const red = root.evidence.filter(({ redOnBase }) => redOnBase);
  if (red.length > 0)
    return [
      `No test is known to pass: ${named(red)} failed, as on the base.`,
      `Get that to pass on the result${BEFORE_MERGE}.`,
    ];
  const byHand = `Test it yourself${BEFORE_MERGE}`;
  if (tested.observations.some(({ kind }) => kind === "not-counted" || kind === "check-broken"))
    return ["No check that counts has tested this result.", `${byHand}.`];
  const cure = `${byHand}; \`--check\` gives a run your test command.`;
  if (root.evidence.length + tasksOwnChecks(tree).length === 0)
    return [state.droppedChecks?.length ? "The detected checks cannot run." : "No check was set.", cure];
  return ["The plan's checks pass, but none ran a test or fails without the change.", cure];
}

/** The first `most`, each as `show` gives it. */
export const someFiles = (files: readonly string[], most: number, show: (file: string) => string = String): string =>
  listSome(files.map(show), most);

/** What a list of the first `most` must end with, if anything. */
export function moreRemarks({ listed, count }: Remarks, most: number): string {
  const left = count - Math.min(most, listed.length);
  return left > 0 ? `and ${left} more` : "";
}

/** A line for each of the first `most`, as plain text. */
export function remarkLines(remarks: Remarks, most: number, withDiffs = false): string[] {
  const line = ({ sentence, files, diffCommand }: Remark) => [
    `- ${keepStart(sentence, 240)}${files.length > 0 ? ` (${someFiles(files, 3)})` : ""}`,
    ...(diffCommand && withDiffs ? [`  ${diffCommand}`] : []),
  ];
  const more = moreRemarks(remarks, most);
  return [...remarks.listed.slice(0, most).flatMap(line), ...(more ? [`- ${more}; see \`orchestrate report\``] : [])];
}

/** The head of a summary in plain text, with the first `most` findings. */
export function proofLines(
  { grade, meaning, readFirst, findings }: ProofView,
  most: number,
  withDiffs = false,
): string[] {
  const files = readFirst.length > 0 ? [`Read first: ${someFiles(readFirst, 5)}`] : [];
  return [`Grade: ${grade}. ${meaning}`, ...files, ...remarkLines(findings, most, withDiffs)];
}
