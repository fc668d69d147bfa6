// What shipping is asked to do, and what it needs to know of the repository and of the run's past.
import { join } from "node:path";
import type { CheckPool } from "../../clones/check-pool.ts";
import type { EngineContext } from "../../engine/context.ts";
import type { BranchWriter } from "../../git/branches.ts";
import { commitStoreOf } from "../../git/commit-store.ts";
import type { Repository } from "../../git/repository.ts";
import type { Event } from "../../model/events.ts";
import { branchOf } from "../../model/names.ts";
import type { ShipWish } from "../../model/schemas/shipping.ts";
import type { Tree } from "../../model/tree.ts";
import { readJournal } from "../../store/journal.ts";
import { loadRun, unlessDamaged } from "../../store/load.ts";
import { runsFolder, Workspace } from "../../store/workspace.ts";
import { must } from "../../util/errors.ts";
import type { RunEnvironment } from "../environment.ts";
import type { Surroundings } from "./bases.ts";
import type { Beginning } from "./pieces.ts";

export interface ShipOrder {
  wish: ShipWish;
  /** Asked just before the push. If it says no, the branch stays here. */
  mayPush?: (() => Promise<boolean>) | undefined;
  /** Called once the branch is as the wish has it, or with "empty" if the base has all the work. */
  onDone?: (how: "made" | "unchanged" | "empty") => void;
}

export interface Shipping extends ShipOrder {
  run: EngineContext;
  environment: RunEnvironment;
  pool: CheckPool;
  signal: AbortSignal;
  onNotice: (message: string) => void;
}

export function surroundingsOf(
  { repository, workspace }: { repository: Repository; workspace: Workspace },
  tree: Tree,
): Surroundings & { beginning: Beginning } {
  const { events } = readJournal(workspace.file("events.jsonl"));
  const created = must(
    events.find((event) => event.type === "run_created"),
    "run_created event",
  );
  const messageOf = (slug: string) => {
    const other = new Workspace(join(runsFolder(repository.root), slug));
    const earlier = other.hasRun ? unlessDamaged(() => loadRun(other).tree) : null;
    if (!earlier || earlier.state.shipped?.without.length) return undefined;
    const landed = earlier.state.tasks.filter((row) => row.landed && !row.merge);
    return earlier.root.claim?.commitMessage ?? (landed.length === 1 ? landed[0]?.claim?.commitMessage : undefined);
  };
  return {
    repository,
    git: repository.git,
    commits: commitStoreOf(repository),
    tree,
    shipments: events.flatMap((event) => (event.type === "shipped" ? event.shipped : [])),
    beginning: { base: created.base.commit, commit: created.commit, messageOf },
  };
}

/** Keeps the commits that `events` are about to name from `git gc`. */
export async function holdMerges(
  branches: Pick<BranchWriter, "hold">,
  { state }: Tree,
  events: Event[],
): Promise<void> {
  for (const event of events)
    if (event.type === "own_task_added" && event.merge)
      await branches.hold(branchOf(state.rootSlug, event.id), event.merge.commit);
}
