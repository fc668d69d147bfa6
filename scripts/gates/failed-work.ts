// Finds the work in a commit that has failed a verdict, by whatever way it got there.
import { hasWork } from "../model/schedule.ts";
import type { FailedVerdict } from "../model/schemas/state.ts";
import { menders } from "../model/verdicts.ts";
import { GitError } from "../util/errors.ts";
import type { GateInput } from "./gate.ts";

/** The places in `state.failedVerdicts` of the verdicts that accepting the commit would get round. */
export async function failedWorkIn(input: GateInput): Promise<number[]> {
  const { tree, own, commits } = input;
  const found: number[] = [];
  if (own.files.length + own.drafts.length === 0) return found;
  for (const [index, failed] of (tree.state.failedVerdicts ?? []).entries()) {
    const isHeld = await holds(input, failed).catch(async (error: unknown) => {
      if (error instanceof GitError && (await commits.incomplete([failed.commit])).size > 0) return false;
      throw error;
    });
    if (isHeld) found.push(index);
  }
  return found;
}

async function holds({ tree, row, commit, result, own, commits }: GateInput, failed: FailedVerdict): Promise<boolean> {
  const target = tree.row(failed.target);
  // A verdict on an answer, such as a review, says nothing against the commit that its author had been given.
  const isOnCode = failed.paths.length > 0 || hasWork(target);
  if (failed.lifted || target === row || !isOnCode) return false;
  // Most failures are mended and land, and this spares every later task the questions to git.
  const above = tree.lineage(row);
  if (tree.lineage(target).every((one) => one.landed || (one !== target && above.includes(one)))) return false;

  // A squash or a cherry-pick has the files without the history.
  const isCopy = async () =>
    own.files.some(({ path }) => failed.paths.includes(path)) &&
    !(await commits.changedFiles(failed.commit, commit)).some(({ path }) => failed.paths.includes(path));
  if (!(await commits.isAncestor(failed.commit, commit)) && !(await isCopy())) return false;
  if (await commits.isAncestor(failed.commit, result)) return false;
  for (const mender of menders(tree, failed))
    if (mender.commit && (await commits.isAncestor(mender.commit, commit))) return false;
  return true;
}
