// What a run offers the user to merge. Every command, diff and view asks here, so that none brings back a task that
// `ship --without` has left out.
import type { Base } from "./schemas/shipping.ts";
import type { State } from "./schemas/state.ts";
import { isInResult, shippedNow, type Tree } from "./tree.ts";

export interface Offer {
  commit: string;
  /** The user's commit on which it stands, and that with their uncommitted changes, if it holds those. */
  base: Pick<Base, "head" | "commit">;
  /** Set unless it is the result itself. */
  ref?: string;
}

/** The user's last word on what to leave out, whether or not it could be shipped so. */
export const unwantedTasks = ({ shipWish, shipFault, shipped }: State): string[] =>
  (shipWish ?? shipFault?.wish ?? shipped)?.without ?? [];

export const resultHoldsAny = (tree: Tree, tasks: readonly string[]): boolean =>
  tasks.some((name) => isInResult(tree, tree.row(name)));

/** Null if the run changed nothing, or no commit is yet without the unwanted tasks. */
export function offerOf(tree: Tree, { hasShipBranch = true } = {}): Offer | null {
  const { base, result, earlier } = tree.state;
  if (result.commit === base.commit) return null;
  const [shipped, unwanted] = [shippedNow(tree.state), unwantedTasks(tree.state)];
  if (shipped && hasShipBranch && unwanted.every((task) => shipped.without.includes(task))) {
    const { commit, ref, base: head, changes = head } = shipped;
    return { commit, ref, base: { head, commit: changes } };
  }
  if (resultHoldsAny(tree, unwanted)) return null;
  return { commit: result.commit, base: earlier?.changes?.head === base.commit ? earlier.changes : base };
}

/** So many of the first commits that touch a file of the offer are tried as its squash. */
export const SQUASH_CANDIDATES = 10;
