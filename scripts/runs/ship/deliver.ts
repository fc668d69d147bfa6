// Puts the shipped commits where people find them: on the ship branch, on the remote, and in a pull request.
import { isDeepStrictEqual } from "node:util";
import { notify } from "../../engine/context.ts";
import { baseBranchOn, BranchWriter, checkedOutBranches, ownRefOf, updateOwnRefs } from "../../git/branches.ts";
import { pusherFor } from "../../git/pusher.ts";
import { ROOT } from "../../model/names.ts";
import { pullRequestMemoOf, pullRequestOf } from "../../model/pull-requests.ts";
import type { Shipped } from "../../model/schemas/shipping.ts";
import { errorMessage, UserError } from "../../util/errors.ts";
import { oneLine } from "../../util/text.ts";
import type { Surroundings } from "./bases.ts";
import type { Shipping } from "./surroundings.ts";

type Delivery = Shipping & Surroundings;

/** Each step does nothing if it has been done. `remoteHead` is the remote's tip of the branch, if it has one. */
export async function deliver(now: Delivery, given: Shipped, remoteHead: string | undefined): Promise<void> {
  const { run, tree, commits, repository, wish } = now;
  const { state } = tree;
  const { record } = run;
  const isOnRemote = given.isPushed || (!!remoteHead && (await commits.isAncestor(given.commit, remoteHead)));
  let shipped = { ...given, ref: await moveBranch(now, given), isPushed: isOnRemote && !!remoteHead };
  const pushes = wish.pr && ((await now.mayPush?.()) ?? true);
  const isNews = () => !isDeepStrictEqual(record.vault.sealed(shipped), state.shipped);
  // The wish stays in the record until all is done, so that `resume` finishes it after a crash.
  if (isNews()) record.write({ type: "shipped", shipped }, ...(pushes ? [{ type: "ship_asked" as const, wish }] : []));
  record.sync();

  if (pushes && !shipped.isPushed) {
    const pushed = await pusherFor(repository).push(shipped.branch, shipped.commit);
    if (!pushed.ok) {
      const next = pushed.kind === "behind" ? "Ship again, to build on its new commits." : "Mend that, and ship again.";
      throw new UserError(`${shipped.branch} is ready here, but could not be pushed: ${pushed.reason}`, next);
    }
    shipped = { ...shipped, isPushed: true };
    record.write({ type: "shipped", shipped }, { type: "ship_asked", wish });
  }
  if (pushes) await propose(now, shipped);
  if (state.shipWish || state.shipFault) record.write({ type: "shipped", shipped });
}

/** A branch that is as some shipment left it may be replaced. One that a person is using is left alone. Returns the ref that has the commit. */
async function moveBranch({ run, git, commits, shipments }: Delivery, { branch, commit }: Shipped): Promise<string> {
  const own = ownRefOf(branch);
  const tip = await commits.resolve(`refs/heads/${branch}`);
  const isOurs = !!tip && [await commits.resolve(own), ...shipments.map((one) => one.commit)].includes(tip);
  if (tip === commit || (isOurs && !(await checkedOutBranches(git)).has(branch))) {
    await updateOwnRefs(git, [`update ${own} ${commit}\n`, `update refs/heads/${branch} ${commit} ${tip}\n`]);
    return branch;
  }
  const [skipped] = await new BranchWriter(git).write(new Map([[branch, commit]]));
  if (skipped) notify(run, `${branch} was not moved, because ${skipped.why}. The run's own copy is ${own}.`);
  return skipped ? own : branch;
}

async function propose({ run, tree, repository, environment }: Delivery, shipped: Shipped): Promise<void> {
  const { branch, commit, commits, without } = shipped;
  const known = pullRequestOf(tree.state, tree.root);
  if (known?.number && known.branch === branch && known.commit === commit) return;
  const name = baseBranchOn(repository.remote?.name, tree.state.base.ref);
  const base = tree.scope(ROOT).plan.prBase ?? ((await pusherFor(repository).list(name)).has(name) ? name : null);
  const title = commits.length === 1 ? commits[0]?.subject : undefined;
  const { openPullRequest } = await import("../../github/pull-request.ts");
  const facts = { ...environment, mask: run.mask, tree };
  const memo = await openPullRequest(facts, { branch, commit, base, title, without }).catch((error: unknown) => {
    if (error instanceof UserError) throw error;
    const cause = `${branch} is pushed, but no pull request was opened: ${oneLine(errorMessage(error), 500)}`;
    throw new UserError(cause, "Mend that, and ship again.");
  });
  if (isDeepStrictEqual(memo, known)) return;
  if (known?.number && known.branch !== branch && memo.number)
    notify(
      run,
      `Pull request #${known.number} has the same work from ${tree.root.branch}. Close it in favour of #${memo.number}.`,
    );
  run.record.write(
    { type: "memo_saved", key: pullRequestMemoOf(ROOT), value: memo },
    ...(memo.number ? [{ type: "task_linked" as const, task: ROOT, prNumber: memo.number }] : []),
  );
}
