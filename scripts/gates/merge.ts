import { MAX_TEXT_BYTES } from "../git/blobs.ts";
import type { CommitStore } from "../git/commit-store.ts";
import type { Repair } from "../model/schemas/state.ts";
import { seenIn, type Gate, type Seen } from "./gate.ts";

/**
 * A repair must really merge the result, or the same conflict would come back at landing. One of the engine's own merges
 * must also keep what it merges: that counts as merged from then on, so whatever it lacks would be shipped as a revert.
 */
export const mergeGate: Gate = {
  name: "merge",
  async inspect({ row: { repair, merge }, commit, commits, result, own }) {
    if (!repair && !merge) return null;
    const seen: Seen[] = [];
    for (const side of [repair, merge]) {
      if (!side || (await commits.isAncestor(side.commit, commit))) continue;
      const detail = `the branch does not contain ${side.commit}; use \`git merge\`, and do not copy files or squash`;
      seen.push({ kind: "unmerged", files: [], detail });
    }
    if (!merge || seen.length > 0) return seen;
    const paths = [...new Set([...own.files.map(({ path }) => path), ...own.draftConflicts])];
    const files = await oneSidedFiles(commits, { before: result, commit: merge.commit, paths }, own.merged);
    // One file may have had to go, as when it was renumbered. All that a side did, in conflict or not, never has.
    const clean = files.filter((path) => !own.draftConflicts.includes(path));
    if (clean.length > 0)
      for (const side of [result, merge.commit])
        if ((await commits.changedFiles(side, own.merged)).length === 0)
          return seenIn("unmerged", "the merge has thrown one side away. Put back its changes, also to", clean);
    return seenIn("one-sided", `merged ${merge.what}, and dropped one side's change`, files);
  },
};

/** Files that a repair left exactly as one side had them, and so without what the other side did. */
export async function oneSidedFiles(
  commits: CommitStore,
  repair: Pick<Repair, "before" | "commit" | "paths">,
  commit: string,
): Promise<string[]> {
  const sides = await Promise.all([repair.before, repair.commit].map((side) => commits.changedFiles(side, commit)));
  const suspects = repair.paths.flatMap((path) => {
    const others = [repair.before, repair.commit].filter((_, at) => sides[at]?.some((file) => file.path === path));
    return others.length === 1 ? { path, other: others[0] } : [];
  });
  if (suspects.length === 0) return [];
  const fork = await commits.mergeBase(repair.before, repair.commit);
  const versions = await commits.readObjects(
    suspects.flatMap(({ path, other }) => [fork, other, commit].map((one) => `${one}:${path}`)),
  );
  return suspects.flatMap(({ path }, at) => {
    const [before, other, now] = versions.slice(at * 3, at * 3 + 3);
    const isWhole = other && now && Math.max(before?.size ?? 0, other.size, now.size) <= MAX_TEXT_BYTES;
    return isWhole && holdsChange(now.text, { from: before?.text ?? "", to: other.text }) ? [] : path;
  });
}

/** Whether `text` is what the change made, with only more lines between, as when one side did the same and went on. */
function holdsChange(text: string, { from, to }: { from: string; to: string }): boolean {
  const [before, after, now] = [from.split("\n"), to.split("\n"), text.split("\n")];
  const [had, kept] = [new Set(before), new Set(after)];
  const foundInOrder = now.reduce((found, line) => (line === after[found] ? found + 1 : found), 0);
  const hasRemovedLine = now.some((line) => had.has(line) && !kept.has(line));
  // A line that is gone may also have been rewritten, so removals alone show nothing.
  return foundInOrder === after.length && !hasRemovedLine && after.some((line) => !had.has(line));
}
