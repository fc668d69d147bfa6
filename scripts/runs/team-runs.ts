// `runs --remote`, and whether it is worth a look.
import { listRefs } from "../git/branches.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { pushedRuns, type PushedRun } from "../remote/pushed-runs.ts";
import { throwRemoteUnread } from "../util/errors.ts";
import { plural } from "../util/text.ts";
import type { Caller } from "./caller.ts";
import { listedRun, unreadableRun } from "./read.ts";

export const readPushedRuns = (repository: Repository): Promise<PushedRun[]> =>
  pushedRuns(repository).catch(throwRemoteUnread);

/** As `listRuns`, for the runs that anyone has pushed. */
export async function listRemoteRuns({ cwd, env }: Caller) {
  return (await readPushedRuns(await openRepository(cwd, env))).map(({ slug, tree, isLive }) => ({
    ...(tree ? listedRun(tree) : unreadableRun("Its state branch holds no state that this version can read.")),
    rootSlug: slug,
    workspace: null,
    live: isLive,
  }));
}

/** For a list of the runs that are `here`. It goes by what was last fetched, so it needs no network. */
export async function remoteRunsHint({ cwd, env }: Caller, here: readonly string[]): Promise<string | null> {
  const repository = await openRepository(cwd, env).catch(() => null);
  if (!repository?.remote) return null;
  const { name } = repository.remote;
  const refs = await listRefs(repository.git, `refs/remotes/${name}/orch/*/_state`);
  const others = [...refs.keys()].filter((ref) => !here.includes(ref.split("/").at(-2) ?? "")).length;
  if (others > 0)
    return `${name} had ${plural(others, here.length > 0 ? "other run" : "run")} at your last fetch. \`orchestrate runs --remote\` lists its runs.`;
  return here.length === 0 ? `\`orchestrate runs --remote\` lists the runs on ${name}.` : null;
}
