// Commits that carry one file between machines, together with the commits that it speaks of.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Git } from "./git.ts";
import { commitTree } from "./history.ts";
import { remoteGit } from "./remote.ts";
import type { Repository } from "./repository.ts";

const FILE = "parcel";

/** Whoever fetches the commit also gets all of `parents`. */
export async function commitCarrying(git: Git, text: string, parents: readonly string[]): Promise<string> {
  const [blob, lfsConfig] = await Promise.all([
    storeBlob(git, text),
    // An upload of LFS objects finds its server through the commit that is pushed.
    git.run(["ls-tree", "--full-tree", `${parents[0]}`, "--", ".lfsconfig"]),
  ]);
  const tree = await git.text(["mktree"], { input: `${lfsConfig.stdout}100644 blob ${blob}\t${FILE}\n` });
  return commitTree(git, tree, [...new Set(parents)], "Carry a turn between machines [skip ci]");
}

/** Through a file, since git's input passes through a shell, which is slow with megabytes. */
async function storeBlob(git: Git, text: string): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "orchestrate-parcel-"));
  try {
    await writeFile(join(folder, FILE), text);
    return await git.text(["hash-object", "-w", "--no-filters", "--", join(folder, FILE)]);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export const carriedBy = (git: Git, commit: string): Promise<string> =>
  git.text(["cat-file", "blob", "--end-of-options", `${commit}:${FILE}`]);

/** Copies what `commit` adds to `since` out of a clone, without touching the clone. */
export function copyCommits(from: Git, to: Git, range: { since: string; commit: string }): Promise<void> {
  const pack = ["pack-objects", "--revs", "--local", "--stdout", "--quiet", "--window=0"];
  return from.pipe(pack, `${range.commit}\n^${range.since}\n`, to, ["unpack-objects", "-q"]);
}

export async function deleteRemoteBranches({ root, remote }: Repository, branches: readonly string[]): Promise<void> {
  if (!remote || branches.length === 0) return;
  const git = remoteGit(root, { config: [`remote.${remote.name}.mirror=false`] });
  const plain = ["--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
  await git.raw(["push", ...plain, "--", remote.name, ...branches.map((branch) => `:refs/heads/${branch}`)]);
}
