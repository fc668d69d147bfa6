// What must hold of the remote before the first agent is paid for.
import { baseBranchOn } from "../git/branches.ts";
import { pusherFor } from "../git/pusher.ts";
import { branchOf } from "../model/names.ts";
import { GitError, UserError } from "../util/errors.ts";
import { plural } from "../util/text.ts";
import type { BackendParts } from "./contract.ts";

/** Throws a UserError if remote agents could not work from the remote. Returns what the user should know. */
export async function checkRemote({ repository, workspace, run }: BackendParts, repoUrl: string): Promise<string[]> {
  const { rootSlug, base } = run;
  const isNew = !workspace.hasRun;
  const pusher = pusherFor(repository);
  const [taken, baseTip, right] = await Promise.all([
    isNew ? pusher.list(`orch/${rootSlug}/`) : new Map(),
    isNew ? pusher.fetch(baseBranchOn(repository.remote?.name, base.ref)) : null,
    pusher.mayPush(branchOf(rootSlug, "_probe"), base.commit),
  ]).catch((error: unknown) => {
    if (!(error instanceof GitError)) throw error;
    throw new UserError(error.message, `Check that \`git fetch\` works for ${repoUrl}, without a prompt.`);
  });
  if (!right.ok) {
    throw new UserError(
      `You cannot push to ${repoUrl}: ${right.reason}`,
      "Remote agents work on pushed branches. Get write access, work from a fork, or use --backend local.",
    );
  }
  if (taken.size > 0) {
    throw new UserError(
      `${repoUrl} has branches under orch/${rootSlug}/ from another run.`,
      'Give this one another name, with --name or the plan\'s "rootSlug".',
    );
  }
  if (!isNew) return [];

  const pushed = baseTip ?? `--remotes=${repository.remote?.name}`;
  const count = Number(await repository.git.text(["rev-list", "--count", base.head, "--not", pushed]));
  const notices = [
    baseTip === null && `The base, ${base.ref}, is not a branch of the remote, so no pull request can target it.`,
    count > 0 && `${base.ref} has ${plural(count, "unpushed commit")}, which the run's branches will publish.`,
    base.commit !== base.head && "Your uncommitted changes will be pushed with the run's branches.",
  ];
  return notices.filter((notice) => notice !== false);
}
