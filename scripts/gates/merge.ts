import type { CommitStore } from "../git/commit-store.ts";
import type { Repair } from "../model/schemas/state.ts";
import type { Gate } from "./gate.ts";

/** A repair must really merge the result, or the same conflict would come back at landing. */
export const mergeGate: Gate = {
  name: "merge",
  async inspect({ row: { repair }, commit, commits }) {
    if (!repair) return null;
    const detail = `the branch does not contain ${repair.commit}; use \`git merge\`, and do not copy files or squash`;
    return (await commits.isAncestor(repair.commit, commit)) ? [] : [{ kind: "unmerged", files: [], detail }];
  },
};

/** Conflicted files that a repair left exactly as one side had them, which usually means that the other was lost. */
export async function oneSidedFiles(commits: CommitStore, repair: Repair, commit: string): Promise<string[]> {
  const sides = await Promise.all([repair.before, repair.commit].map((side) => commits.changedFiles(side, commit)));
  return repair.paths.filter(
    (path) => sides.filter((changes) => changes.some((file) => file.path === path)).length === 1,
  );
}
