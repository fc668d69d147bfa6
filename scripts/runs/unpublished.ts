// A key in the environment is enough to choose a backend, but not to publish what the user has kept to themselves.
import { baseBranchOn } from "../git/branches.ts";
import { pusherFor } from "../git/pusher.ts";
import { resolveCommit, type Repository } from "../git/repository.ts";
import type { RunCreated } from "../model/events.ts";
import type { State } from "../model/schemas/state.ts";
import { GitError, throwRemoteUnread, UserError } from "../util/errors.ts";
import { plural } from "../util/text.ts";

/** Throws a UserError if the run would start from a commit that the remote lacks. `more` are commits that it takes in. */
export async function requirePublished(
  repository: Repository,
  { base, plan }: Pick<RunCreated, "base" | "plan">,
  more: string[] = [],
): Promise<void> {
  const refs = plan.tasks.flatMap(({ startingRef }) => startingRef ?? []);
  const starts = await Promise.all([...new Set(refs)].map((ref) => resolveCommit(repository, ref)));
  const commits = [base.commit, ...more, ...starts.filter((commit) => commit !== null)];
  const count = await countUnpublished(repository, base.ref, commits).catch(throwRemoteUnread);
  if (count === 0) return;
  const changes = base.commit === base.head ? "" : ", one of them your uncommitted changes";
  throw new UserError(
    `Only a key chose cloud agents, and they would need ${lacking(repository, count)}${changes}.`,
    "Add --push to publish that, or --backend local to keep it here. If it is pushed already, run `git fetch`.",
  );
}

/** Why a task may not start from `commit`, or null if it may. A plan can name one at any time in the run. */
export async function whyUnpublished(repository: Repository, { base }: State, commit: string): Promise<string | null> {
  try {
    const count = await countUnpublished(repository, base.ref, [commit]);
    if (count === 0) return null;
    return `would publish ${lacking(repository, count)}, which only the user can allow, with \`orchestrate resume --push\``;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    return `may not be published, and the remote cannot be asked: ${error.message}`;
  }
}

const lacking = ({ remote }: Repository, count: number) => `${plural(count, "commit")} that ${remote?.name} lacks`;

async function countUnpublished(repository: Repository, baseRef: string, commits: string[]): Promise<number> {
  const { git, remote } = repository;
  const pusher = pusherFor(repository);
  // The remote itself is asked, since what was last fetched may be gone, or from another address.
  const [tips] = await Promise.all([pusher.list(""), pusher.fetch(baseBranchOn(remote?.name, baseRef))]);
  const input = `${[...commits, ...[...tips.values()].map((tip) => `^${tip}`)].join("\n")}\n`;
  return Number(await git.text(["rev-list", "--count", "--ignore-missing", "--stdin"], { input }));
}
