// How far a run's result is proven.
import type { Proof } from "../model/schemas/proof.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { isNote } from "./policy.ts";

/** Its work is in the root's result. */
export const isInResult = (tree: Tree, row: TaskState): boolean =>
  tree.lineage(row).every((one) => one.landed || one === tree.root);

/** What has been observed so far about the run, and about the work in its result. */
export function findingsAndNotes(tree: Tree): Pick<Proof, "findings" | "notes"> {
  const ofTasks = tree.state.tasks.filter((row) => isInResult(tree, row)).flatMap((row) => row.observations ?? []);
  const all = [...ofTasks, ...(tree.state.observations ?? [])];
  return { findings: all.filter((one) => !isNote(one)), notes: all.filter(isNote) };
}
