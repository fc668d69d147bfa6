// Says when the user's checkout has changed under a run. With no sandbox an agent can do that, and so can the user.
import { relative } from "node:path";
import { observe, type RecordContext } from "../engine/context.ts";
import type { Subscriber } from "../engine/subscriber.ts";
import { changedBetween, lookAtCheckout, type CheckoutState } from "../git/checkout-changes.ts";
import type { Repository } from "../git/repository.ts";
import { WORKSPACES } from "../model/names.ts";
import { realPath } from "../process/sandbox/real-paths.ts";
import { isBelow } from "../process/sandbox/rules.ts";
import { listSome } from "../util/text.ts";

const MIN_PAUSE_MS = 5000;
/** The pause after a look is this many times as long as the look, so a large checkout is looked at less often. */
const PAUSE_PER_LOOK = 50;
const DEADLINE_MS = 30_000;

const placeOf = ({ branch, commit }: CheckoutState) => `${branch} at ${commit.slice(0, 10)}`;

/** Looks at the start, beside the run after turns have ended, and at the end. No turn waits for any but the first. */
export function checkoutWatch(run: RecordContext, given: Repository, ownFolders: readonly string[]): Subscriber {
  const repository = { ...given, git: given.git.with({ deadlineMs: DEADLINE_MS }) };
  const inside = [run.workspace.path, ...ownFolders].map(realPath).filter((path) => isBelow(path, given.root));
  const skipped = [WORKSPACES, ...inside.map((path) => relative(given.root, path))];
  const named = new Set<string>();
  let last: CheckoutState | undefined;
  let looking = Promise.resolve();
  let timer: NodeJS.Timeout | undefined;
  let [isDue, isOver, notices, nextAt] = [false, false, 0, 0];

  async function compare(): Promise<void> {
    const [before, startedAt] = [last, performance.now()];
    const now = (last = await lookAtCheckout(repository, skipped));
    const changed = before ? await changedBetween(repository, before, now) : [];
    const files = changed.filter((path) => !named.has(path));
    const move = before && placeOf(before) !== placeOf(now) && `HEAD moved from ${placeOf(before)} to ${placeOf(now)}`;
    if (!isOver && (move || files.length > 0)) {
      const what = [move, listSome(files, 8)].filter(Boolean).join("; ");
      const text = `Your checkout changed during the run: ${what}. The run did not take that in at the time. If it was not you, see \`git status\`.`;
      observe(run, "checkout-changed", text, files);
      for (const path of files) named.add(path);
      notices++;
    }
    // Someone who is at work in the checkout hears of it less and less often.
    const pause = Math.max(MIN_PAUSE_MS * 2 ** Math.min(notices, 8), (performance.now() - startedAt) * PAUSE_PER_LOOK);
    nextAt = performance.now() + pause;
  }

  function look(): Promise<void> {
    clearTimeout(timer);
    isDue = false;
    // A checkout that git cannot read just now is no fault of the run's, and the next look makes up for it.
    return (looking = looking.then(compare).catch(() => {}));
  }

  return {
    name: "the watch on the checkout",
    start: look,
    onEvent({ type }) {
      if (type !== "turn_ended" || isDue) return;
      isDue = true;
      timer = setTimeout(() => void look(), Math.max(nextAt - performance.now(), 0));
    },
    beforeStop: () => (isDue ? look() : looking),
    close() {
      isOver = true;
      clearTimeout(timer);
    },
  };
}
