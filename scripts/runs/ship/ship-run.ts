// The two ways to give a finished run more to do: ship it, or reopen it with news.
import { BranchWriter } from "../../git/branches.ts";
import type { Event } from "../../model/events.ts";
import { unwantedTasks } from "../../model/offer.ts";
import { reopening } from "../../model/own-tasks.ts";
import type { Merge, ShipWish } from "../../model/schemas/shipping.ts";
import { isFinished, type Tree } from "../../model/tree.ts";
import { UserError } from "../../util/errors.ts";
import { howToGoOn } from "../../views/next-step.ts";
import { nextStepOf } from "../../views/run-facts.ts";
import type { Caller } from "../caller.ts";
import { openJournal, type ResumeOptions } from "../from-journal.ts";
import type { RunHandle } from "../handle.ts";
import type { Opening } from "../lifecycle.ts";
import { baseMerge, headMerge, pushedBranch, requireSameShape, todaysBase } from "./bases.ts";
import { leftOutBy } from "./pieces.ts";
import { holdMerges, surroundingsOf, type ShipOrder } from "./surroundings.ts";

export interface CarryOnOptions extends ResumeOptions, Omit<ShipOrder, "wish"> {
  /** Gets the run as it is once its lock is held. If it throws, nothing has been written or started. */
  onLocked?(tree: Tree): void;
}

export type ShipOptions = CarryOnOptions & Partial<ShipWish>;

/**
 * Resolves once that is under way. When the handle has its result, `state.shipped` tells of the branch, unless
 * `state.shipFault` says why there is none. A run that was reopened and has not finished is carried on first.
 */
export function shipRun(caller: Caller, run: string | undefined, options: ShipOptions = {}): Promise<RunHandle> {
  return openJournal(caller, run, options, async (opening, tree) => {
    options.onLocked?.(tree);
    const { state } = tree;
    const hasSucceeded = state.stop?.reason === "succeeded";
    if (!hasSucceeded && (state.reopenedAt === undefined || isFinished(state))) throw cannotShip(caller, opening, tree);
    const wish = wishOf(tree, options);
    await requirePossible(opening, tree, wish);
    const ships = { ...options, wish };
    if (!hasSucceeded) return { ...opening, ships };
    return {
      ...opening,
      ships,
      notices: null,
      mayNeedNoAgent: true,
      admit: async (environment) => ({ ...(await opening.admit(environment)), events: () => [] }),
    };
  });
}

/**
 * A task that was left out stays out until `without` is given anew. With no flags, an unfinished try goes on, and a pull
 * request takes the branch as it is.
 */
function wishOf({ state }: Tree, { squash, without, pr, mergeBase }: ShipOptions): ShipWish {
  const isPlain = !squash && !without;
  const shape = isPlain ? (state.shipWish ?? (pr ? state.shipped : undefined)) : undefined;
  const owed = state.settings?.ship && state.settings.pr && !state.shipped && !state.shipFault;
  return {
    squash: !!(squash || shape?.squash),
    without: without ?? unwantedTasks(state),
    pr: !!(pr || (isPlain && (state.shipWish?.pr || owed))),
    ...(mergeBase !== undefined && { mergeBase }),
  };
}

/** Flags that can never work are refused at once, and leave no fault in the record. */
async function requirePossible(opening: Opening, tree: Tree, wish: ShipWish): Promise<void> {
  const { root, remote } = opening.repository;
  if (wish.pr && !remote)
    throw new UserError(`--pr needs a remote, and ${root} has none.`, "Add one with `git remote add origin <url>`.");
  leftOutBy(tree, wish.without);
  const pushed =
    wish.squash || wish.without.length > 0 ? await pushedBranch(surroundingsOf(opening, tree), wish.pr) : null;
  if (pushed) requireSameShape(wish, pushed.last);
}

function cannotShip({ cwd }: Caller, { workspace }: Opening, tree: Tree): UserError {
  const { rootSlug, status } = tree.state;
  const how = isFinished(tree.state) ? `has ended as ${status}` : "has not finished";
  // The lock that it holds is this command's.
  const next = howToGoOn(nextStepOf({ workspace, tree }, cwd, { isLive: false }));
  const followUp = `To follow it up: orchestrate kickoff --from ${rootSlug} "<goal>"`;
  return new UserError(`${rootSlug} ${how}, and only a run that has succeeded is shipped.`, next || followUp);
}

export interface ReopenOptions extends CarryOnOptions {
  /** For the root planner, or for a worker where no agent plans. */
  news?: string;
  /** Besides those of a pushed ship branch. A ref must hold their commits. */
  merges?: Merge[];
  /** Merge today's base too, before the news is told. */
  mergeBase?: boolean;
  /** Written in the same decision as the reopening. */
  events?: Event[];
}

/**
 * Resolves once the run is under way again. If its ship branch has been pushed, the result first takes in what that holds
 * now, and the new work is shipped and pushed once the run has succeeded.
 */
export function reopenRun(caller: Caller, run: string | undefined, options: ReopenOptions): Promise<RunHandle> {
  return openJournal(caller, run, options, async (opening, read) => {
    options.onLocked?.(read);
    // A pull request of the result itself gets no second one beside it.
    const shipped = read.state.follow?.branch === read.state.result.branch ? undefined : read.state.shipped;
    const wish = shipped && { squash: shipped.squash, without: shipped.without, pr: true };
    return {
      ...opening,
      ...(wish && { ships: { ...options, wish } }),
      async admit(environment) {
        const journal = await opening.admit(environment);
        const tree = "tree" in journal ? journal.tree : read;
        const around = surroundingsOf(environment, tree);
        const pushed = wish ? await pushedBranch(around, true) : null;
        const today = pushed || options.mergeBase ? await todaysBase(around, !!environment.repository.remote) : null;
        const hasMoved = options.mergeBase && today && today.head !== tree.state.base.head;
        const own = [
          pushed && today && (await headMerge(around, pushed, today)),
          hasMoved && (await baseMerge(around, today)),
        ];
        const merges = [...own.filter((one) => !!one), ...(options.merges ?? [])];
        const events = reopening(tree, { news: options.news, merges });
        await holdMerges(new BranchWriter(environment.repository.git), tree, events);
        const asked: Event[] = wish ? [{ type: "ship_asked", wish }] : [];
        return { tree, events: () => [...asked, ...events, ...(options.events ?? [])] };
      },
    };
  });
}
