// Runs that have the goal of a new one. A kickoff that is repeated must not double its run, and one that asks for
// something else must not be answered with it.
import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Repository } from "../git/repository.ts";
import type { RunCreated } from "../model/events.ts";
import type { Settings } from "../model/settings.ts";
import { isFinished, type Tree } from "../model/tree.ts";
import { isHosted } from "../remote/lease.ts";
import { creationOf, loadRun, unlessDamaged } from "../store/load.ts";
import { hasOwner } from "../store/lock.ts";
import { openVault } from "../store/settings.ts";
import { listWorkspaces, type Workspace } from "../store/workspace.ts";
import { howToGoOn } from "../views/next-step.ts";
import { howToEnd, nextStepOf } from "../views/run-facts.ts";
import type { Caller } from "./caller.ts";
import { readRun, type ReadRun } from "./read.ts";

export interface Wish extends Pick<RunCreated, "base" | "commit" | "context" | "review" | "solo" | "earlier"> {
  goal: string;
  name: string | undefined;
  settings: Settings;
}

/** The live run that is just what is wished for, or else what to say of those that are not. */
export async function findTwins(
  caller: Caller,
  repository: Repository,
  wish: Wish,
): Promise<{ same?: ReadRun; notices: string[] }> {
  const notices: string[] = [];
  for (const own of listWorkspaces(repository.root)) {
    if (wish.name && !new RegExp(`^${wish.name}(-\\d+)?$`).test(basename(own.path))) continue;
    const tree = unlessDamaged(() => loadRun(own).tree);
    if (!tree || isFinished(tree.state)) continue;
    const vault = openVault(own, repository, wish.settings);
    if (vault.opened(tree.state.goal).trim() !== wish.goal.trim()) continue;

    const slug = tree.state.rootSlug;
    const run = isHosted(tree.state) ? await readRun(caller, own.path) : { workspace: own, tree };
    if (isFinished(run.tree.state)) continue;
    if (!hasOwner(run.workspace)) {
      const next = howToGoOn(nextStepOf(run, caller.cwd));
      notices.push(`${slug} has this goal too, and stopped before its end.`, next, howToEnd(run, caller.cwd));
    } else if (run.tree.root.phase !== "ended") {
      const theirs = vault.opened(wishOf(own, tree));
      const differences = theirs ? await differencesOf(repository, theirs, wish) : ["record"];
      if (differences.length === 0) return { same: run, notices };
      notices.push(
        `${slug} is running with this goal too, but differs in its ${differences.join(", ")}.`,
        howToEnd(run, caller.cwd),
      );
    }
  }
  return { notices };
}

/** From the first event, since the state forgets a review that is over. */
function wishOf(workspace: Workspace, { state }: Tree): Omit<Wish, "goal" | "name"> | null {
  const first = creationOf(workspace);
  return first && state.settings ? { ...first, settings: state.settings } : null;
}

/** It is all one whether a flag or the file gave a value. A background run waits for quotas unasked. */
const valuesOf = (settings: Settings): unknown =>
  JSON.parse(JSON.stringify({ ...settings, sources: undefined, waitForQuota: undefined }));

async function differencesOf({ git }: Repository, theirs: Omit<Wish, "goal" | "name">, ours: Wish): Promise<string[]> {
  // Each kickoff makes its own commit of uncommitted changes and of --from, so only their files can be compared.
  const files = await git.text(["diff-tree", "--name-only", theirs.commit, ours.commit, "--"]).catch(() => "unknown");
  const isSame = {
    base: theirs.base.ref === ours.base.ref && theirs.base.head === ours.base.head,
    "starting files": files === "",
    "folder or context": theirs.context === ours.context,
    "--review": theirs.review === ours.review,
    "--from": theirs.earlier?.run === ours.earlier?.run,
    "--solo": theirs.solo === ours.solo,
    settings: isDeepStrictEqual(valuesOf(theirs.settings), valuesOf(ours.settings)),
  };
  return Object.entries(isSame).flatMap(([what, same]) => (same ? [] : [what]));
}
