// A merge of one file that is finer than git's, which finds a conflict wherever two edits stand next to each other. Two
// tasks that each add a line to one list are such a case, and one of them must be taken out without the other.

/** Lines `start` up to `end` of the old text give way to `lines`. */
interface Edit {
  start: number;
  end: number;
  lines: string[];
}

export interface Side {
  text: string;
  /** What `git diff -U0` prints from the common text to this one. */
  patch: string;
}

const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

function editsOf({ text, patch }: Side): Edit[] {
  const lines = linesOf(text);
  return [...patch.matchAll(/^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/gm)].map(([, at, gone = 1, to, come = 1]) => {
    // An empty range is named by the line before it.
    const start = Number(at) - Math.sign(Number(gone));
    const from = Number(to) - Math.sign(Number(come));
    return { start, end: start + Number(gone), lines: lines.slice(from, from + Number(come)) };
  });
}

/** Null if both sides have changed one line, or added lines at one place. */
export function mergeLines(common: string, ours: Side, theirs: Side): string | null {
  const old = linesOf(common);
  const edits = [...editsOf(ours), ...editsOf(theirs)].sort((a, b) => a.start - b.start || a.end - b.end);
  const merged: string[] = [];
  let last: Edit | undefined;
  for (const edit of edits) {
    const isSamePlace = last?.start === edit.start && last.end === edit.end;
    if (isSamePlace && last?.lines.join("") === edit.lines.join("")) continue;
    if (isSamePlace || edit.start < (last?.end ?? 0)) return null;
    merged.push(old.slice(last?.end ?? 0, edit.start).join(""), edit.lines.join(""));
    last = edit;
  }
  const parts = [...merged, old.slice(last?.end ?? 0).join("")].filter(Boolean);
  return parts.slice(0, -1).every((part) => part.endsWith("\n")) ? parts.join("") : null;
}
