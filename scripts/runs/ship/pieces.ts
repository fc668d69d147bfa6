// A run's result as a series of changes, one for each landed task, in the order in which they landed.
import { RUN_TRAILER } from "../../model/commit-message.ts";
import { ROOT } from "../../model/names.ts";
import { startingTask } from "../../model/schedule.ts";
import type { TaskState } from "../../model/schemas/state.ts";
import { isInResult, type Tree } from "../../model/tree.ts";
import { must, UserError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import { fold, haveSameFiles, pickByLines, type Change, type Objects } from "./series.ts";

/** What becomes one commit. */
export interface Piece extends Change {
  /** Whose work it is. The first is the one by which it is left out. */
  tasks: string[];
  /** Names the file in which a person can give its message. */
  name: string;
  proposed: string[];
  /** The commits in which the work was done, for their subjects. */
  history: Change | null;
  /** What was asked for, as a last resort for a subject. */
  goal: string;
  /** The commit is to be a merge, with this as its second parent. */
  merges?: string;
}

/** A task's merge onto its scope's result. */
interface Landing extends Change {
  row: TaskState;
}

/** Where the result began, and on which base. */
export interface Beginning {
  base: string;
  commit: string;
  /** The message that an earlier run proposed for its work. */
  messageOf: (run: string) => string | undefined;
}

type Source = Objects & { tree: Tree };

/** For a subject of the engine's own, which cannot read the repository's convention. Its hook chooses. */
export const bothStyles = (subject: string): string[] => [
  subject,
  `chore: ${subject.replace(/^./, (first) => first.toLowerCase())}`,
];

export const CHANGES = "_changes";
const CHANGES_GOAL = "Add the changes that were not yet committed";

/** What the user had not committed when a run began. It never shares a commit with other work. */
export const changesPiece = ({ from, to }: Change): Piece => ({
  from,
  to,
  tasks: [],
  name: CHANGES,
  proposed: bothStyles(CHANGES_GOAL),
  history: null,
  goal: CHANGES_GOAL,
});

const pieceOf = ({ name, claim, merge, spec, commit }: TaskState, { from, to }: Change): Piece => ({
  from,
  to,
  tasks: [name],
  name,
  proposed: [(merge ? undefined : claim?.commitMessage) ?? []].flat(),
  history: { from, to: must(commit, "commit") },
  goal: merge ? `Merge ${merge.what}` : spec.scopedGoal,
});

/** Each scope's, oldest first, of those that the result has gained since the commit `since`. */
async function landingsSince({ git, tree }: Source, since: string): Promise<Map<string, Landing[]>> {
  const range = [tree.state.result.commit, `^${since}`];
  const log = await git.text(["log", "--merges", "--topo-order", "--reverse", "--format=%H %P %s", ...range, "--"]);
  const landings = new Map<string, Landing[]>();
  for (const [, to = "", from = "", work, name = ""] of log.matchAll(/^(\w+) (\w+) (\w+) Land (\S+)$/gm)) {
    const row = tree.find(name);
    if (!row?.parent || row.commit !== work || !isInResult(tree, row)) continue;
    landings.set(row.parent, [...(landings.get(row.parent) ?? []), { row, from, to }]);
  }
  return landings;
}

/** The drafts that landed with a task come before it, and a subplanner gives way to its tasks. */
async function piecesOf(
  source: Source,
  landings: Map<string, Landing[]>,
  { row, from, to }: Landing,
): Promise<Piece[]> {
  const { tree, commits } = source;
  const below: Piece[] = [];
  for (const landing of landings.get(row.name) ?? []) below.push(...(await piecesOf(source, landings, landing)));

  const isBelow = (id: string) => below.some(({ tasks }) => tasks.includes(id));
  const drafts = (row.changes?.drafts ?? []).filter((id) => !isBelow(id)).map((id) => tree.row(id));
  const pieces: Piece[] = [];
  const settledHere: string[] = [];
  let tip = from;
  for (const draft of drafts.sort((a, b) => `${a.finishedAt}`.localeCompare(`${b.finishedAt}`))) {
    const merged = await commits.mergeCleanly(tip, must(draft.commit, "commit"), `Land ${draft.name}`);
    if (merged) pieces.push(pieceOf(draft, { from: tip, to: merged }));
    else settledHere.push(draft.name);
    tip = merged ?? tip;
  }
  if (below.length > 0) return [...pieces, ...(await fold(source, tip, below, to))];
  return [...pieces, { ...pieceOf(row, { from: tip, to }), tasks: [row.name, ...settledHere] }];
}

/** An earlier run's work, which a follow-up took over with the commit `tip`. What that run shipped keeps its commits. */
async function earlierWork(source: Source, { from, to }: Change, tip: string, { messageOf }: Beginning) {
  if (await haveSameFiles(source, from, to)) return [];
  const run = source.tree.state.earlier?.run ?? "before this one";
  const common = { tasks: [], history: null, goal: `Take over the work of the run ${run}` };
  const range = ["--no-merges", "--topo-order", "--reverse", tip, `^${from}`, "--"];
  const log = await source.git.list(["log", "-z", "--format=%H %B", ...range]);
  if (log.length === 0 || !log.every((entry) => entry.includes(`\n${RUN_TRAILER}: `))) {
    const changes = await carriedChanges(source, from);
    const proposed = [messageOf(run) ?? [], ...bothStyles(common.goal)].flat();
    return [...changes, { ...common, from: changes.at(-1)?.to ?? from, to, name: "_earlier", proposed }];
  }
  const shipped = log.map((entry, at): Piece => {
    const [, commit = "", message = ""] = /^(\w+) (.*)$/s.exec(entry) ?? [];
    const change = { from: `${commit}^`, to: commit };
    if (bothStyles(CHANGES_GOAL).some((subject) => message.startsWith(subject))) return changesPiece(change);
    return { ...common, ...change, name: `_earlier-${at + 1}`, proposed: [message] };
  });
  return fold(source, from, shipped, to);
}

/** The uncommitted changes that earlier runs took along, moved onto `onto`. */
async function carriedChanges(source: Source, onto: string): Promise<Piece[]> {
  const pieces: Piece[] = [];
  for (const layer of source.tree.state.earlier?.carried ?? []) {
    if (!layer.isUncommitted || (await source.commits.incomplete([layer.to])).size > 0) continue;
    const from = pieces.at(-1)?.to ?? onto;
    pieces.push(changesPiece({ from, to: (await pickByLines(source, from, layer)).commit }));
  }
  return pieces;
}

/** From the run's base to its result. The repair of a base that was merged in is folded into the tasks that it mends. */
export async function wholeSeries(source: Source, beginning: Beginning): Promise<Piece[]> {
  const { base, result } = source.tree.state;
  const landings = await landingsSince(source, beginning.commit);
  let pieces: Piece[] = await earlierWork(
    source,
    { from: beginning.base, to: beginning.commit },
    beginning.commit,
    beginning,
  );
  for (const landing of landings.get(ROOT) ?? []) {
    const { merge } = landing.row;
    if (merge?.base) pieces = await fold(source, merge.base.commit, pieces, landing.to);
    else if (merge && source.tree.state.earlier && pieces.length === 0)
      pieces.push(...(await earlierWork(source, landing, merge.commit, beginning)));
    else pieces.push(...(await piecesOf(source, landings, landing)));
  }
  const whole = { ...pieceOf(source.tree.root, { from: base.commit, to: result.commit }), tasks: [] };
  // A result that had to be rebuilt after `git gc` may hold work that no merge of ours brought.
  return fold(source, base.commit, pieces.length > 0 ? pieces : [whole], result.commit);
}

/** From `head`, which was made of the result `since`, to today's result, which holds all that `head` does. */
export async function seriesSince(source: Source, since: string, head: string): Promise<Piece[]> {
  const { commits, tree } = source;
  const landings = await landingsSince(source, since);
  const pieces: Piece[] = [];
  for (const landing of landings.get(ROOT) ?? []) {
    const { merge, turns, claim } = landing.row;
    const piece = pieceOf(landing.row, landing);
    if (!merge) pieces.push(...(await piecesOf(source, landings, landing)));
    else if (merge.base && !merge.head && !(await commits.isAncestor(merge.base.head, head))) {
      const usual = `Merge branch '${merge.base.ref}'`;
      const proposed = [usual, claim?.commitMessage ?? [], `chore: merge ${merge.base.ref}`].flat();
      pieces.push({ ...piece, proposed, history: null, merges: merge.base.head });
    } else if (turns > 0 && pieces.length === 0) {
      // `head` has what it merged, so only its repair is left.
      pieces.push({ ...piece, from: piece.to, proposed: [claim?.commitMessage ?? []].flat(), history: null });
    }
  }
  return pieces.length > 0 ? fold(source, head, pieces, tree.state.result.commit) : [];
}

/** The landed tasks that are named, those below them, and all that build on any of these. */
export function leftOutBy(tree: Tree, names: readonly string[]): string[] {
  const { tasks } = tree.state;
  const hasLanded = (row: TaskState) => row.type !== "verifier" && !row.merge && isInResult(tree, row);
  // A pushed branch that lacked these has been merged into the result.
  const gone = tree.merges.flatMap(({ merge, landed }) => (landed && merge?.without) || []);
  for (const name of names.filter((one) => !gone.includes(one))) {
    const row = tree.find(name);
    if (row && row !== tree.root && hasLanded(row)) continue;
    const landed = tasks.filter(hasLanded).map((one) => one.name);
    throw new UserError(`--without: no task called "${name}" has landed.`, suggest(name, landed));
  }
  const out = new Set(names.map((name) => tree.row(name)));
  const needs = (row: TaskState) => [...row.dependsOn, ...(row.changes?.drafts ?? []), startingTask(tree, row)?.name];
  for (const row of out) {
    const lessened = tree.lineage(row).map(({ name }) => name);
    for (const other of tasks)
      if (other.parent === row.name || needs(other).some((id) => id && lessened.includes(id))) out.add(other);
  }
  // A draft lands only through the tasks that build on it, and stays while one of those does.
  const isKept = (row: TaskState): boolean =>
    !out.has(row) && (row.spec.integrate !== false || tasks.some((one) => hasLanded(one) && keeps(one, row)));
  const keeps = (row: TaskState, draft: TaskState): boolean => {
    if (!needs(row).includes(draft.name) || tree.lineage(row).includes(draft) || !isKept(row)) return false;
    // A subplanner needs it only for its tasks: those that brought it in, or else any.
    const below = tree.descendants(row.name).filter(hasLanded);
    if (below.some(({ changes }) => changes?.drafts.includes(draft.name))) return false;
    return below.length === 0 || below.some((one) => !one.scope && isKept(one));
  };
  return tasks.flatMap((row) => (gone.includes(row.name) || (hasLanded(row) && !isKept(row)) ? row.name : []));
}
