// What a user has taken of a run's work. A squash, a cherry-pick or a rebase leaves no trace but the lines themselves,
// so it is the lines that are looked for, in every commit that the user has made since.
import { isLockfile } from "../model/lockfiles.ts";

/**
 * What some diffs do to each file: `+line` for a line that they add, `-line` for one that they remove with nothing in
 * its place, and `=object` for a version that they leave. Spaces do not count, since a formatter may have run.
 */
export type Marks = Map<string, Set<string>>;

/** A few lines can be the same by chance, such as two imports. */
const TELLING_LINES = 3;

/** Of git's patches, with no context, no renames and whole object names. */
export function marksIn(patches: string): Marks {
  const marks: Marks = new Map();
  let file = new Set<string>();
  let sign: string | null = null;
  for (const line of patches.split("\n")) {
    if (line.startsWith("diff --git ")) {
      // Both halves of the line name the same path.
      const path = line.slice(11, 11 + (line.length - 12) / 2).replace(/^a\/|^"a\/(.*)"$/, "$1");
      marks.set(path, (file = marks.get(path) ?? new Set()));
      sign = null;
    } else if (line.startsWith("index ")) file.add(`=${/\.\.(\w+)/.exec(line)?.[1]}`);
    else if (line.startsWith("@@ ")) sign = /^@@ \S+ \+\d+,0 /.test(line) ? "-" : "+";
    else if (line[0] === sign && /[\p{L}\d]/u.test(line)) file.add(line.replace(/\s+/g, ""));
  }
  return marks;
}

/** What one task did to one file. */
interface Piece {
  task: string;
  path: string;
  marks: Set<string>;
}

const piecesOf = (byTask: ReadonlyMap<string, Marks>): Piece[] =>
  [...byTask].flatMap(([task, files]) => [...files].map(([path, marks]) => ({ task, path, marks })));

/** The marks by which a piece is known: its new lines, or else those that it removed, or else its version. */
function tellingMarks(marks: Iterable<string>): string[] {
  const all = [...marks];
  const kinds = ["+", "-", "="].map((sign) => all.filter((mark) => mark[0] === sign));
  return kinds.find((kind) => kind.length > 0) ?? [];
}

function lookUp({ path, marks }: Piece, within: Marks) {
  const theirs = within.get(path) ?? new Set();
  const telling = tellingMarks(marks);
  const found = telling.filter((mark) => theirs.has(mark)).length;
  const isSameFile = [...marks].some((mark) => mark[0] === "=" && theirs.has(mark));
  return { found, of: telling.length, isSameFile, isThere: isSameFile || found * 2 > telling.length };
}

/** Whether `history`, the user's commits, holds a task's work, or its change to one file. */
export function hasTakenSome(byTask: ReadonlyMap<string, Marks>, history: Marks): boolean {
  return [...byTask].some((entry) => {
    // Any install may write the same lines to a lockfile.
    const pieces = piecesOf(new Map([entry]));
    const own = pieces.filter(({ path }) => !isLockfile(path));
    const looks = (own.length > 0 ? own : pieces).map((piece) => lookUp(piece, history));
    const sum = (key: "found" | "of") => looks.reduce((total, look) => total + look[key], 0);
    const hasFile = looks.some(({ isSameFile, isThere, found }) => isSameFile || (isThere && found >= TELLING_LINES));
    return hasFile || sum("found") * 2 > sum("of");
  });
}

export interface Comparison {
  byTask: ReadonlyMap<string, Marks>;
  /** From the run's start to its result, and to today's base. */
  inResult: Marks;
  inBase: Marks;
  history: Marks;
  /** The result's files that have another name in today's base. */
  renamed: ReadonlySet<string>;
}

/** By task, the files whose change the base lacks. One that the user took and has worked on since is not among them. */
export function leftOutOf({ byTask, inResult, inBase, history, renamed }: Comparison): Map<string, string[]> {
  const leftOut = new Map<string, string[]>();
  for (const piece of piecesOf(byTask)) {
    const { task, path } = piece;
    // A later task may have undone it, and then there was nothing to take.
    const marks = new Set([...piece.marks].filter((mark) => inResult.get(path)?.has(mark)));
    if (marks.size === 0 || renamed.has(path) || lookUp({ ...piece, marks }, inBase).isThere) continue;
    const wasEdited = inBase.has(path) && lookUp({ ...piece, marks }, history).isThere;
    if (!wasEdited) leftOut.set(task, [...(leftOut.get(task) ?? []), path]);
  }
  return leftOut;
}
