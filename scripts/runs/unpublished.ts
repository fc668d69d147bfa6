// A key in the environment is enough to choose a backend, but not to publish what the user has kept to themselves.
import { baseBranchOn } from "../git/branches.ts";
import { pusherFor } from "../git/pusher.ts";
import { resolveCommit, type Repository } from "../git/repository.ts";
import type { RunCreated } from "../model/events.ts";
import { GitError, UserError } from "../util/errors.ts";
import { plural } from "../util/text.ts";

/** Throws a UserError if the run would start from a commit that the remote lacks. `more` are commits that it takes in. */
export async function requirePublished(
  repository: Repository,
  { base, plan }: Pick<RunCreated, "base" | "plan">,
  more: string[] = [],
): Promise<void> {
  const { git, remote } = repository;
  const pusher = pusherFor(repository);
  // The remote itself is asked, since what was last fetched may be gone, or from another address.
  const [tips] = await Promise.all([pusher.list(""), pusher.fetch(baseBranchOn(remote?.name, base.ref))]).catch(
    (error: unknown) => {
      if (!(error instanceof GitError)) throw error;
      throw new UserError(error.message, "Check that `git fetch` works, without a prompt.");
    },
  );
  const refs = plan.tasks.flatMap(({ startingRef }) => startingRef ?? []);
  const starts = await Promise.all([...new Set(refs)].map((ref) => resolveCommit(repository, ref)));
  const range = [base.commit, ...more, ...starts.filter(Boolean), ...[...tips.values()].map((tip) => `^${tip}`)];
  const input = `${range.join("\n")}\n`;
  const count = Number(await git.text(["rev-list", "--count", "--ignore-missing", "--stdin"], { input }));
  if (count === 0) return;
  const changes = base.commit === base.head ? "" : ", one of them your uncommitted changes";
  throw new UserError(
    `Only a key chose cloud agents, and they would need ${plural(count, "commit")} that ${remote?.name} lacks${changes}.`,
    "Add --push to publish that, or --backend local to keep it here. If it is pushed already, run `git fetch`.",
  );
}
