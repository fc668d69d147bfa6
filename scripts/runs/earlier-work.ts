// Where a follow-up starts: today's base, with whatever earlier work the user has not yet decided about.
import { missingCommits } from "../git/file-tree.ts";
import type { Git } from "../git/git.ts";
import { changesNothing, commitTree, isAncestor, mergeCleanly, mergeTrees, renamesBetween } from "../git/history.ts";
import { RUN_TRAILER } from "../model/commit-message.ts";
import type { Earlier } from "../model/schemas/follow-up.ts";
import { hasTakenSome, leftOutOf, marksIn, type Marks } from "./taken-work.ts";

/** One run's own work. A run's result also holds that of the runs which it followed up, unless the user had it. */
export type Layer = Earlier["carried"][number];

export interface EarlierWork {
  /** Oldest first. */
  layers: Layer[];
  /** The commit that has them all, and the user's commit on which that stands. */
  tip: string;
  base: string;
}

export interface Start {
  commit: string;
  /** Set if the work conflicts with the base: the commit that is still to be merged in. */
  toMerge: string | null;
  carried: Layer[];
  /** The runs of which the user has taken something, or of a later one, with the files that they left out, by task. */
  decided: { run: string; leftOut: Map<string, string[]> }[];
}

/** The task of work that no task landed: the user's own, which was uncommitted when the run began. */
const UNCOMMITTED = "(uncommitted changes)";

const MAX_PATCH_BYTES = 100_000_000;
const MAX_PATHS_IN_COMMAND = 500;

/** A user who has taken part of a run's work has refused the rest, and so only the layers above that are carried. */
export async function startOn(git: Git, today: string, { layers: all, tip, base }: EarlierWork): Promise<Start> {
  const missing = await missingCommits(
    git,
    all.flatMap(({ from, to }) => [from, to]),
  );
  // The commits of a run that was cleaned may be gone. Nothing then shows that its work was taken.
  const isKnown = ({ from, to }: Layer) => !missing.has(from) && !missing.has(to);
  const looks = await Promise.all(all.map(async (layer) => (isKnown(layer) ? lookFor(git, layer, today) : null)));
  const count = looks.findLastIndex((look) => look?.isTaken) + 1;
  const [carried, decided] = [all.slice(count), looks.slice(0, count).filter((look) => look !== null)];
  const run = carried.at(-1)?.run;
  if (run === undefined) return { commit: today, toMerge: null, carried, decided };
  if (count === 0 && (await isAncestor(git, base, today))) {
    const merged = await mergeCleanly(git, today, tip, `Merge the result of the run ${run}`);
    return { commit: merged ?? today, toMerge: merged ? null : tip, carried, decided };
  }

  // A plain merge would bring back what the user has refused, squashed or rewritten. So only the difference is applied,
  // between the tip and the tip without the carried work.
  let below = count === 0 ? base : tip;
  for (const layer of count === 0 ? [] : carried.filter(isKnown).toReversed()) {
    const last = (await landingsIn(git, layer)).findLast((landing) => !isEnginesMerge(landing));
    below = (await applied(git, today, { from: last?.commit ?? layer.to, to: layer.from, onto: below, run })).tree;
  }
  const { tree, conflicts, ours, theirs } = await applied(git, today, { from: below, to: tip, onto: today, run });
  if (conflicts.length > 0) return { commit: ours, toMerge: theirs, carried, decided };
  return { commit: await commitTree(git, tree, [today], takeOver(run)), toMerge: null, carried, decided };
}

const takeOver = (run: string) => `Take over the work of the run ${run}`;

/** Git takes no merge base as an argument before 2.40, so it is shown two commits that fork there, on top of `parent`. */
async function applied(git: Git, parent: string, change: Record<"from" | "to" | "onto" | "run", string>) {
  const { from, to, onto, run } = change;
  const fork = await commitTree(git, `${from}^{tree}`, [parent], `Go back to before the work of the run ${run}`);
  const ours = await commitTree(git, `${onto}^{tree}`, [fork], "Return to the base");
  const theirs = await commitTree(git, `${to}^{tree}`, [fork], takeOver(run));
  return { ...(await mergeTrees(git, ours, theirs)), ours, theirs };
}

interface Landing {
  commit: string;
  parent: string;
  /** The task's own commit. */
  work: string;
  task: string;
}

/** Oldest first. */
export async function landingsIn(git: Git, { from, to }: Pick<Layer, "from" | "to">): Promise<Landing[]> {
  const args = [
    "rev-list",
    "--first-parent",
    "--reverse",
    "--no-commit-header",
    "--format=%H %P%x09%s",
    to,
    `^${from}`,
  ];
  return lines(await git.text(args)).map((line) => {
    const [commits = "", subject = ""] = line.split("\t");
    const [commit = "", parent = from, work = commit] = commits.split(" ");
    return { commit, parent, work, task: /^Land (\S+)$/.exec(subject)?.[1] ?? UNCOMMITTED };
  });
}

/** It brings in the work of others, such as a base that had moved. */
export const isEnginesMerge = ({ task }: Landing): boolean => task.startsWith("_merge");

const lines = (text: string) => text.split("\n").filter(Boolean);

async function lookFor(git: Git, layer: Layer, today: string) {
  const { run, from, to } = layer;
  const landings = (await landingsIn(git, layer)).filter((landing) => !isEnginesMerge(landing));
  const patches = await patchesOf(
    git,
    landings.map(({ commit, parent }) => `${commit} ${parent}`),
  );
  const patchOf = new Map(patches.split(/^(?=[\da-f]{40,64}$)/m).map((patch) => [patch.split("\n", 1)[0], patch]));
  const byTask = new Map<string, Marks>();
  for (const { task, commit } of landings) byTask.set(task, marksIn(patchOf.get(commit) ?? ""));
  const paths = [...new Set([...byTask.values()].flatMap((marks) => [...marks.keys()]))];
  const marksOf = async (commits: string[]) => marksIn(await patchesOf(git, commits, paths));

  const since = [today, `^${from}`];
  const [commits, shipped] = await Promise.all([
    git.text(["rev-list", ...since]).then(lines),
    git.text(["rev-list", "-1", "--extended-regexp", `--grep=^[ *]*${RUN_TRAILER}: ${run}[[:space:]]*$`, ...since]),
  ]);
  const [history, inBase, inResult] = await Promise.all([
    marksOf(commits),
    marksOf([`${today} ${from}`]),
    marksOf([`${to} ${from}`]),
  ]);
  const isMerged = landings.some(({ work }) => commits.includes(work));
  const isTaken =
    isMerged ||
    shipped !== "" ||
    hasTakenSome(byTask, history) ||
    // A conflict that the user settled shows in no commit's own patch.
    hasTakenSome(byTask, inBase) ||
    (paths.length > 0 && (await changesNothing(git, today, to)));
  const renamed = new Set((await renamesBetween(git, to, today)).values());
  return { run, isTaken, leftOut: leftOutOf({ byTask, inResult, inBase, history, renamed }) };
}

/** Each of `commits` is one commit, or one and the commit to compare it with. A merge alone gives nothing. */
async function patchesOf(git: Git, commits: string[], paths: string[] = []): Promise<string> {
  if (commits.length === 0) return "";
  // Git has escaped the odd characters of a path, and would not know it again.
  const limits = paths.length <= MAX_PATHS_IN_COMMAND && !paths.some((path) => path.includes("\\")) ? paths : [];
  const flags = ["--stdin", "-r", "-p", "-U0", "--no-renames", "--full-index", "--ignore-submodules=none"];
  const args = ["-c", "core.quotePath=false", "--literal-pathspecs", "diff-tree", ...flags, "--", ...limits];
  return (await git.run(args, { input: `${commits.join("\n")}\n`, maxBytes: MAX_PATCH_BYTES })).stdout;
}
