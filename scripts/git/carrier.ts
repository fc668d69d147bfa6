// Commits that carry one file between machines, together with the commits that it speaks of.
import type { Git } from "./git.ts";
import { commitTree } from "./history.ts";
import { remoteGit } from "./remote.ts";
import type { Repository } from "./repository.ts";

const FILE = "parcel";

/** Whoever fetches the commit also gets all of `parents`. */
export async function commitCarrying(git: Git, text: string, parents: readonly string[]): Promise<string> {
  const [blob, lfsConfig] = await Promise.all([
    git.text(["hash-object", "-w", "--no-filters", "--stdin"], { input: text }),
    // An upload of LFS objects finds its server through the commit that is pushed.
    git.run(["ls-tree", "--full-tree", `${parents[0]}`, "--", ".lfsconfig"]),
  ]);
  const tree = await git.text(["mktree"], { input: `${lfsConfig.stdout}100644 blob ${blob}\t${FILE}\n` });
  return commitTree(git, tree, [...new Set(parents)], "Carry a turn between machines [skip ci]");
}

export const carriedBy = (git: Git, commit: string): Promise<string> =>
  git.text(["cat-file", "blob", "--end-of-options", `${commit}:${FILE}`]);

export async function deleteRemoteBranches(
  { git: local, remote }: Repository,
  branches: readonly string[],
): Promise<void> {
  if (!remote || branches.length === 0) return;
  const git = remoteGit(local, { config: [`remote.${remote.name}.mirror=false`] });
  const plain = ["--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
  await git.raw(["push", ...plain, "--", remote.name, ...branches.map((branch) => `:refs/heads/${branch}`)]);
}
