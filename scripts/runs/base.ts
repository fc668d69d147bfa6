// What a new run stands on: its base, and a name of its own.
import { statSync } from "node:fs";
import { join } from "node:path";
import { listRefs, ownRefOf } from "../git/branches.ts";
import { findEnvFiles } from "../git/env-files.ts";
import {
  commitWorkingTree,
  currentBranch,
  isSparse,
  lagOf,
  resolveCommit,
  skillLeftovers,
  strayRepositories,
  uncommittedPaths,
  type Repository,
} from "../git/repository.ts";
import { branchOf, ROOT } from "../model/names.ts";
import type { State } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import { configFile, secretsAround } from "../store/settings.ts";
import { gitFolderOf } from "../store/state-folder.ts";
import { UserError } from "../util/errors.ts";
import { listSome, plural } from "../util/text.ts";

const WHOLE_CLONES = "Your checkout is sparse, but agents and checks get clones with every file.";

/** The commit that a run starts from, and what to tell the user about it. */
export async function chooseBase(
  repository: Repository,
  /** `withChanges` has the run's settings, if the uncommitted changes are to be taken along. */
  wanted: { ref: string | undefined; withChanges?: Settings | undefined },
): Promise<{ base: State["base"]; notices: string[] }> {
  const ofSkill = await skillLeftovers(repository);
  const [head, branch, uncommitted] = await Promise.all([
    resolveCommit(repository, "HEAD"),
    currentBranch(repository),
    uncommittedPaths(repository, ofSkill),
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
  const warnings = [
    ...(isSparse(repository) ? [WHOLE_CLONES] : []),
    ...(await lagWarning(repository, ref === "HEAD" ? branch : ref)),
  ];
  const base = { ref, commit, head: commit };
  if (uncommitted.length === 0) return { base, notices: [chosen, ...warnings] };

  const settings = wanted.withChanges;
  if (!settings) {
    // The run's settings are read from the checkout, committed or not.
    const leftOut = uncommitted.filter((path) => join(repository.root, path) !== configFile(repository.root));
    if (leftOut.length === 0) return { base, notices: [chosen, ...warnings] };
    return {
      base,
      notices: [
        chosen,
        ...warnings,
        `Left out, as they are not committed: ${listSome(leftOut, 8)}. \`kickoff --include-changes\` takes them along.`,
      ],
    };
  }
  if (commit !== head) {
    throw new UserError(
      `Your uncommitted changes belong to HEAD, not to ${ref}.`,
      `Leave out --ref or --include-changes, or check out ${ref} first.`,
    );
  }
  const { uncommittedSecrets } = await import("../git/leaks/uncommitted.ts");
  await findEnvFiles(repository);
  const rules = { values: secretsAround(repository, settings), allowed: settings.allowSecrets ?? [] };
  const secret = await uncommittedSecrets(repository, commit, rules);
  const strays = await strayRepositories(repository);
  const leftOut = [...secret, ...strays].map(({ path }) => path);
  const places = secret.map(({ place }) => place).join(", ");
  const cure =
    "`copy` in orchestrate.json gives agents a file without committing it; --allow-secrets takes a made-up key along.";
  const notices = [...warnings, ...(places ? [`Left out, as they hold secrets: ${places}. ${cure}`] : [])];
  if (strays.length > 0)
    notices.push(`Left out, as they are repositories of their own: ${listSome(strays.map(({ path }) => path))}.`);
  const taken = uncommitted.filter((path) => !leftOut.includes(path.replace(/\/$/, "")));
  if (taken.length === 0) return { base, notices: [chosen, ...notices] };

  const unread = [...secret, ...strays].filter(({ isUntracked }) => isUntracked).map(({ path }) => path);
  const withChanges = await commitWorkingTree(repository, commit, [...settings.copy, ...leftOut, ...ofSkill], unread);
  return {
    base: { ...base, commit: withChanges },
    notices: [`${chosen}, with your uncommitted changes: ${listSome(taken, 8)}`, ...notices],
  };
}

async function lagWarning(repository: Repository, branch: string | null): Promise<string[]> {
  const lag = branch && (await lagOf(repository, branch));
  if (!lag) return [];
  return [
    `${branch} is ${plural(lag.commits, "commit")} behind ${lag.upstream}, so the result may conflict with newer work. To build on that, pull first, or give --ref ${lag.upstream}.`,
  ];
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
