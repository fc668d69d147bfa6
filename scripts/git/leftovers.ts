// Work that an agent has left in its clone beside its branch, and that would go with the clone.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Git } from "./git.ts";
import { changesNothing, commitTree } from "./history.ts";
import { pinnedGit } from "./reclaim.ts";

export interface Leftover {
  commit: string;
  /** Such as "a stash". */
  what: string;
  /** What its agent must do, if the task's commit cannot be taken as whole without it. */
  cure?: string;
}

const textOf = (gitDir: string, name: string) =>
  existsSync(join(gitDir, name)) ? readFileSync(join(gitDir, name), "utf8") : "";

/** From the files of `.git`, which are `names`. An agent that has kept to its branch costs no command. */
export async function sideWork(git: Git, names: readonly string[], branch: string): Promise<Leftover[]> {
  const gitDir = join(git.folder, ".git");
  const found = (what: string, name: string, id: RegExp) =>
    (textOf(gitDir, name).match(id) ?? []).map((commit) => ({ commit, what }));
  const leftovers = [
    ...found("a stash", "logs/refs/stash", /(?<=^\w+ )[0-9a-f]{40,}/gm),
    ...names
      .filter((name) => /^(MERGE_AUTOSTASH|rebase-\w+\/autostash)$/.test(name))
      .flatMap((name) => found("a stash", name, /\w+/g)),
    ...found("commits on a detached HEAD", "logs/HEAD", /^[0-9a-f]+(?= .*\tcheckout: moving from [0-9a-f]{40,} )/gm),
  ];

  const own = `refs/heads/${branch}`;
  // Git begins the file with a comment when it packs refs, and the engine does not.
  const hasRefs =
    names.some((name) => /^refs\/(heads|tags)\//.test(name) && name !== own) ||
    textOf(gitDir, "packed-refs").startsWith("#");
  // The second id is that of the commit behind an annotated tag.
  const format = "--format=%(refname) %(objectname) %(*objectname)";
  const refs = hasRefs ? await git.text(["for-each-ref", format, "refs/heads", "refs/tags"]) : "";
  for (const [ref, id = "", tagged] of refs.split("\n").map((line) => line.split(" ")))
    if (ref && ref !== own)
      leftovers.push({ commit: tagged || id, what: `commits on ${ref.replace(/^refs\/\w+\//, "")}` });

  for (const name of names.filter((one) => /^worktrees\/[^/]+\/gitdir$/.test(one))) {
    const commit = await workInWorktree(git, join(gitDir, dirname(name)));
    if (commit) leftovers.push({ commit, what: "work in a linked worktree" });
  }
  return leftovers;
}

/** Its HEAD, with what is uncommitted there. The folder may be anywhere, and is only read. */
async function workInWorktree(clone: Git, gitDir: string): Promise<string | null> {
  const folder = dirname(resolve(gitDir, textOf(gitDir, "gitdir").trim()));
  const hasFiles = existsSync(join(folder, ".git"));
  const git = pinnedGit(clone, hasFiles ? folder : clone.folder, gitDir);
  const env = { GIT_COMMON_DIR: join(clone.folder, ".git") };
  const head = await git.text(["rev-parse", "--verify", "--quiet", "HEAD"], { env, allow: [1, 128] });
  if (!hasFiles) return head || null;
  await git.run(["add", "--all"], { env });
  const tree = await git.text(["write-tree"], { env });
  if (head && tree === (await clone.text(["rev-parse", `${head}^{tree}`]))) return head;
  return commitTree(clone, tree, head ? [head] : [], "Uncommitted work in a linked worktree");
}

/** Those of `leftovers` that the agent made, and whose changes `work` lacks. */
export async function missingFrom(
  git: Git,
  lender: Git,
  work: string,
  leftovers: readonly Leftover[],
): Promise<Leftover[]> {
  if (leftovers.length === 0) return [];
  const input = leftovers.map(({ commit }) => `${commit}\n`).join("");
  const lines = await git.text(["rev-list", "--parents", "--ignore-missing", "--stdin", "--not", work, "--remotes"], {
    input,
  });
  const parentsOf = new Map(lines.split("\n").map((line) => [line.split(" ")[0], line.split(" ").slice(1)]));
  const missing: Leftover[] = [];
  for (const leftover of leftovers) {
    const parents = parentsOf.get(leftover.commit);
    if (!parents || missing.some(({ commit }) => commit === leftover.commit)) continue;
    // The clone cannot ask this, since the sandbox keeps it from opening the repository that lends it its objects.
    if (await lender.text(["for-each-ref", "--count=1", "--contains", leftover.commit], { allow: [129] })) continue;
    // A stash keeps untracked files in its third parent.
    const parts = [leftover.commit, ...parents.slice(2)];
    const areHeld = await Promise.all(parts.map((part) => changesNothing(git, work, part)));
    if (areHeld.includes(false)) missing.push(leftover);
  }
  return missing;
}
