// What a new run stands on: its base, and a name of its own.
import { statSync } from "node:fs";
import { join } from "node:path";
import { listRefs, ownRefOf } from "../git/branches.ts";
import {
  commitWorkingTree,
  currentBranch,
  resolveCommit,
  uncommittedPaths,
  type Repository,
} from "../git/repository.ts";
import { branchOf, ROOT } from "../model/names.ts";
import type { State } from "../model/schemas/state.ts";
import { gitFolderOf } from "../store/state-folder.ts";
import { UserError } from "../util/errors.ts";
import { listSome } from "../util/text.ts";

/** The commit that a run starts from, and what to tell the user about it. */
export async function chooseBase(
  repository: Repository,
  wanted: { ref: string | undefined; includeChanges?: boolean | undefined; copy: readonly string[] },
): Promise<{ base: State["base"]; notices: string[] }> {
  const [head, branch, uncommitted] = await Promise.all([
    resolveCommit(repository, "HEAD"),
    currentBranch(repository),
    uncommittedPaths(repository),
  ]);
  const commit = wanted.ref === undefined ? head : await resolveCommit(repository, wanted.ref);
  if (commit === null) {
    throw wanted.ref === undefined || head === null
      ? new UserError(
          `${repository.root} has no commit yet.`,
          'Make one first: `git add -A && git commit --allow-empty -m "Start"`.',
        )
      : new UserError(
          `The base "${wanted.ref}" is not a branch or commit of ${repository.root}.`,
          "Fetch it, or name another with --ref.",
        );
  }
  const ref = wanted.ref ?? branch ?? "HEAD";
  const chosen = `base: ${ref} at ${commit.slice(0, 10)} (${wanted.ref === undefined ? "your HEAD" : "as set"})`;
  const base = { ref, commit, head: commit };
  if (uncommitted.length === 0) return { base, notices: [chosen] };

  const paths = listSome(uncommitted, 8);
  if (!wanted.includeChanges) {
    return {
      base,
      notices: [
        chosen,
        `Left out, as they are not committed: ${paths}. \`kickoff --include-changes\` takes them along.`,
      ],
    };
  }
  if (commit !== head) {
    throw new UserError(
      `Your uncommitted changes belong to HEAD, not to ${ref}.`,
      `Leave out --ref or --include-changes, or check out ${ref} first.`,
    );
  }
  const withChanges = await commitWorkingTree(repository, commit, wanted.copy);
  return { base: { ...base, commit: withChanges }, notices: [`${chosen}, with your uncommitted changes: ${paths}`] };
}

export async function requireFreeSlug(repository: Repository, slug: string): Promise<void> {
  // A run has its spare before it has a ref. One that died before its first event has begun nothing.
  const journal = statSync(join(gitFolderOf(repository, slug).path, "events.jsonl"), { throwIfNoEntry: false });
  if (!journal?.size && (await listRefs(repository.git, ownRefOf(branchOf(slug, ROOT)))).size === 0) return;
  throw new UserError(
    `Another run has used the name "${slug}" in this repository or one of its worktrees.`,
    'Give the plan another "rootSlug".',
  );
}
