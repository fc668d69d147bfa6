// Where the base and the pushed ship branch stand today, and the merges that bring the result up to them.
import { baseBranchOn } from "../../git/branches.ts";
import { fetchMissingFiles } from "../../git/partial.ts";
import { pusherFor } from "../../git/pusher.ts";
import type { Repository } from "../../git/repository.ts";
import { shipBranchOf } from "../../model/names.ts";
import type { Base, Merge, Shipped, ShipWish } from "../../model/schemas/shipping.ts";
import type { Tree } from "../../model/tree.ts";
import { UserError } from "../../util/errors.ts";
import { haveSameFiles, pick, type Objects } from "./series.ts";

export interface Surroundings extends Objects {
  repository: Repository;
  tree: Tree;
  /** Each time that the run was shipped, oldest first. */
  shipments: Shipped[];
}

/** The remote's ship branch, and the shipment on which it stands. */
export interface Pushed {
  head: string;
  last: Shipped;
}

/**
 * The base as it is now: here, or for a pull request on the remote. Uncommitted changes that the run took along are on
 * top, unless the base has its own version of them by now.
 */
export async function todaysBase(around: Surroundings, isForRemote: boolean): Promise<Base> {
  const { base } = around.tree.state;
  const head = await todaysHead(around, isForRemote);
  if (head === base.head) return base;
  await fetchMissingFiles(around.repository, head);
  const { commit, conflicts } = await pick(around, head, { from: base.head, to: base.commit });
  const lacksChanges = conflicts.length === 0 && !(await haveSameFiles(around, commit, head));
  const withChanges = () => around.commits.commitTree(`${commit}^{tree}`, [head], "Uncommitted changes at kickoff");
  return { ref: base.ref, head, commit: lacksChanges ? await withChanges() : head };
}

async function todaysHead({ repository, commits, tree }: Surroundings, isForRemote: boolean): Promise<string> {
  const { ref, head } = tree.state.base;
  const { remote } = repository;
  const name = baseBranchOn(remote?.name, ref);
  const holdsBase = async (commit: string | null) => !!commit && commits.isAncestor(head, commit);
  // A tag, a commit, or a HEAD that was on no branch, does not move.
  const branch = await commits.resolve(`refs/heads/${name}`);
  const tracked = remote && ref !== "HEAD" ? await commits.resolve(`refs/remotes/${remote.name}/${name}`) : null;
  const here = (name === ref.replace("refs/heads/", "") ? branch : null) ?? tracked;
  const there = isForRemote && ref !== "HEAD" ? await pusherFor(repository).fetch(name) : null;
  if (!there) {
    // This clone may be behind the one in which the run began.
    if (here && (await holdsBase(here))) return here;
    return tracked && (await holdsBase(tracked)) ? tracked : (here ?? head);
  }
  if (await holdsBase(there)) return there;
  if (await commits.isAncestor(there, head)) return head;
  if (!(await holdsBase(branch)) || (await holdsBase(tracked))) return there;
  throw new UserError(
    `The run began on commits of ${name} that ${remote?.name} lacks, and ${remote?.name} has moved on without them.`,
    `Bring ${name} together with ${remote?.name}/${name} and push it, then ship again.`,
  );
}

/** To git, the new base must follow the old one, also where that was rewritten or had uncommitted changes. */
export async function baseMerge({ commits, tree }: Surroundings, base: Base): Promise<Merge> {
  const commit = await commits.advance(tree.state.base.commit, base.commit);
  return { commit, what: `the new commits of ${base.ref}`, base, isOptional: true };
}

/** Null if nobody else can have the branch, which may then be built anew. The remote is asked only if it may have it. */
export async function pushedBranch(around: Surroundings, willPush: boolean): Promise<Pushed | null> {
  const { repository, commits, tree, shipments } = around;
  const { remote } = repository;
  const branch = shipBranchOf(tree.state.rootSlug);
  if (!remote) return null;
  const lastPushed = shipments.findLast(({ isPushed }) => isPushed);
  if (!willPush && !lastPushed && !(await commits.resolve(`refs/remotes/${remote.name}/${branch}`))) return null;
  const head = await pusherFor(repository).fetch(branch);
  if (!head) return null;
  const gone = await commits.incomplete(shipments.map(({ commit }) => commit));
  // A later one may have been pushed just before a crash. An earlier one would bring back what a person has dropped.
  for (const last of shipments.slice(lastPushed ? shipments.indexOf(lastPushed) : 0).toReversed())
    if (!gone.has(last.commit) && (await commits.isAncestor(last.commit, head))) return { head, last };
  // A person has rebased or amended it.
  if (lastPushed) return { head, last: lastPushed };
  throw new UserError(
    `${remote.name} has a branch ${branch} that this run did not push, and nothing is ever forced.`,
    `Delete it with \`git push ${remote.name} --delete ${branch}\`, or push the result under another name.`,
  );
}

export function requireSameShape({ squash, without }: ShipWish, pushed: Shipped): void {
  if ((!squash || pushed.squash) && without.every((task) => pushed.without.includes(task))) return;
  throw new UserError(
    `${pushed.branch} has been pushed, and nothing is ever forced, so it keeps its commits.`,
    "Ship it without --squash and --without. To build it anew, delete it on the remote first.",
  );
}

/**
 * The merge that gives the result what the pushed branch has: a person's commits, a newer base, and the lack of the tasks
 * that were left out. Null if it has that already. The two share no history, so a commit is made that joins them.
 */
export async function headMerge(around: Surroundings, { head, last }: Pushed, today: Base): Promise<Merge | null> {
  const { commits, tree } = around;
  const { base } = tree.state;
  const taken = tree.merges.findLast(({ merge, landed }) => merge?.head && landed)?.merge;
  const held = (await commits.mergeBase(head, today.head)) ?? last.base;
  const hasNewerBase = !(await commits.isAncestor(held, base.head));
  const since = taken && (await commits.isAncestor(last.result, taken.commit)) ? taken.commit : last.result;
  if (!hasNewerBase && (await haveSameFiles(around, since, head))) return null;
  return {
    commit: await commits.commitTree(`${head}^{tree}`, [since, head], `Join ${last.branch} to the result`),
    what: `the branch ${last.branch} as it was pushed`,
    head,
    without: last.without,
    isOptional: true,
    ...(hasNewerBase && { base: { ref: base.ref, commit: held, head: held } }),
  };
}
