// Finds the run that a command is to change. A reader may take the latest, but a change is never made on a guess.
import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { otherStarter } from "../git/person.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { WORKSPACES } from "../model/names.ts";
import { isFinished } from "../model/tree.ts";
import { loadRun, unlessDamaged } from "../store/load.ts";
import { hasOwner, ownerFile, takeLock } from "../store/lock.ts";
import { repositoryPathOf } from "../store/settings.ts";
import { mendFromSpare, needsMending, sparedRuns, type SparedRun } from "../store/spare.ts";
import { checkoutRoot, findWorkspace, listWorkspaces, runsFolder, Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import { listSome } from "../util/text.ts";
import type { Caller } from "./caller.ts";
import { readRun, type ReadRun } from "./read.ts";

/**
 * The name or path of that run, whose workspace is whole on return if the repository has its spare. With no name, it is
 * the only one that has not finished and that `fits`, and never a colleague's. Undefined if there is no run here or on the remote.
 */
export async function chooseRun(
  caller: Caller,
  run: string | undefined,
  { repo, fits = () => true }: { repo?: string | undefined; fits?: (run: ReadRun) => boolean } = {},
): Promise<string | undefined> {
  const found = run === undefined ? null : await findWorkspace(run, caller.cwd).catch(() => null);
  const from = repo === undefined ? (found ? repositoryPathOf(found) : caller.cwd) : resolve(caller.cwd, repo);
  // Whatever keeps the repository from being opened is for the command itself to report.
  const repository = await openRepository(from, caller.env).catch(() => null);
  if (!repository) return run;
  const spared = sparedRuns(repository).map((one) => atHome(repository, one));
  if (run === undefined) {
    const folder = runsFolder(repository.root);
    const isOpen = ({ spare }: SparedRun) => unlessDamaged(() => !isFinished(loadRun(spare).tree.state));
    for (const one of spared) if (dirname(one.workspace.path) === folder && isOpen(one)) await mend(caller, one);
    return onlyRun(repository, fits);
  }
  const path = found?.path ?? resolve(caller.cwd, run);
  const named =
    spared.find(({ workspace }) => workspace.path === path) ??
    spared.find(({ slug }) => slug === run && !found?.hasRun);
  if (named) await mend(caller, named);
  return !named || named.workspace.path === (await findWorkspace(run, caller.cwd).catch(() => null))?.path
    ? run
    : named.workspace.path;
}

/** A run whose worktree was removed comes back in this one. */
function atHome({ root }: Repository, run: SparedRun): SparedRun {
  const { path } = run.workspace;
  const top = basename(dirname(path)) === WORKSPACES ? dirname(dirname(path)) : dirname(path);
  return existsSync(top) ? run : { ...run, workspace: new Workspace(join(runsFolder(root), run.slug)) };
}

async function mend({ onNotice }: Caller, run: SparedRun): Promise<void> {
  const { workspace } = run;
  if (hasOwner(workspace) || !needsMending(run)) return;
  const was = workspace.hasRun ? "damaged" : "gone";
  const lock = await takeLock(ownerFile(workspace), "request");
  if ("owner" in lock) return;
  try {
    if (needsMending(run)) mendFromSpare(run);
  } finally {
    lock.release();
  }
  onNotice(`${workspace.path} was ${was}, and has been restored from the run's copy under .git, which has no logs.`);
}

async function onlyRun(repository: Repository, fits: (run: ReadRun) => boolean): Promise<string | undefined> {
  const runs = listWorkspaces(repository.root).map((workspace) => ({
    workspace,
    tree: unlessDamaged(() => loadRun(workspace).tree),
  }));
  // A workspace that cannot be read may be the one that is meant.
  const open = runs.filter(({ tree }) => !tree || !isFinished(tree.state));
  const fitting = open.filter(({ workspace, tree }) => !tree || fits({ workspace, tree }));
  const candidates = [fitting, open].find(({ length }) => length > 0) ?? runs;
  const [only] = candidates;
  if (!only) return onlyRemoteRun(repository);
  const slug = requireOne(candidates.map(({ workspace }) => basename(workspace.path)));
  const starter = otherStarter(repository, only.tree?.state ?? {}, !only.workspace.wasRestored);
  if (starter)
    throw new UserError(`${slug} was started by ${starter}.`, "Name it, if you mean it. Nothing was changed.");
  return only.workspace.path;
}

async function onlyRemoteRun(repository: Repository): Promise<string | undefined> {
  const all = repository.remote ? await (await import("./team-runs.ts")).readPushedRuns(repository) : [];
  const starterOf = ({ tree }: (typeof all)[number]) => otherStarter(repository, tree?.state ?? {}, false);
  const own = all.filter((run) => !starterOf(run));
  if (all.length > 0 && own.length === 0) {
    const others = all.map((run) => `${run.slug} (by ${starterOf(run)})`);
    throw new UserError(
      `There is no run here, and you started none of those on ${repository.remote?.name}: ${listSome(others, 5)}.`,
      "Name the one that you mean; `orchestrate runs --remote` lists them. Nothing was changed.",
    );
  }
  const open = own.filter(({ tree }) => tree && !isFinished(tree.state));
  return requireOne((open.length > 0 ? open : own).map(({ slug }) => slug));
}

function requireOne(names: string[]): string | undefined {
  if (names.length <= 1) return names[0];
  throw new UserError(`This could mean any of these runs: ${listSome(names)}.`, "Name one. Nothing was changed.");
}

export async function runToChange(caller: Caller, run: string | undefined): Promise<ReadRun> {
  const chosen = await readRun(caller, await chooseRun(caller, run));
  if (run === undefined && listWorkspaces(checkoutRoot(caller.cwd)).length > 1)
    caller.onNotice(`run: ${chosen.tree.state.rootSlug}, the only one here that has not finished`);
  return chosen;
}
