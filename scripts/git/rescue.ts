// Agents leave clones in odd states. These find the work in them.
import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import { escapeGlob } from "./attributes.ts";
import { PACK, type Git } from "./git.ts";
import { commitTree, isAncestor, mergeTrees } from "./history.ts";
import type { Leftover } from "./leftovers.ts";

/** Has git look again at the files that it was told to take as unchanged, if they have changed after `since`. */
export async function unmarkChanged(git: Git, since: number): Promise<void> {
  const changed = (await git.list(["ls-files", "-z", "-v"])).flatMap((entry) => {
    if (!/^[hsS]/.test(entry)) return [];
    const path = entry.slice(2);
    const stats = existsSync(join(git.folder, path)) ? lstatSync(join(git.folder, path)) : null;
    // A sparse checkout leaves files out, which is not to delete them.
    return (stats ? stats.ctimeMs > since : entry.startsWith("h")) ? [path] : [];
  });
  if (changed.length === 0) return;
  for (const flag of ["--no-assume-unchanged", "--no-skip-worktree"])
    await git.run(["update-index", flag, "-z", "--stdin"], { input: changed.join("\0") });
}

/** Stages all that is uncommitted, or just `paths`. Throws if anything could not be staged, so that it is not lost. */
async function stageUncommitted(files: OwnFolder, git: Git, paths: readonly string[] | undefined): Promise<void> {
  const stage = (chosen: readonly string[] | undefined, allow: number[]) =>
    chosen
      ? git.run(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], {
          input: chosen.join("\0"),
          allow,
        })
      : git.run(["add", "--all"], { allow });
  // A name that is not UTF-8 has not survived as a string, so git is left to find it.
  const garbled = (paths ?? [])
    .filter((path) => path.includes("\uFFFD"))
    .map((path) => `:(glob)${escapeGlob(path).replace(/\uFFFD+/g, "[! -~]*")}`);
  if (garbled.length > 0) await git.run(["add", "--all", "--", ...garbled]);
  if ((await stage(paths, [1, 128])).code === 0) return;

  // A scaffolding tool has run `git init` in a folder. With no commit, that repository holds nothing but blocks `git add`.
  const untracked = () => git.list(["ls-files", "-z", "--others", "--exclude-standard"]);
  const freed: string[] = [];
  for (const folder of (await untracked()).filter((path) => path.endsWith("/"))) {
    const nested = git.at(join(git.folder, folder));
    if (await nested.text(["rev-list", "-1", "--all"])) continue;
    files.remove(`${folder}.git`);
    freed.push(folder);
  }
  const within = (await untracked()).filter((path) => freed.some((folder) => path.startsWith(folder)));
  await stage(paths && [...paths.filter((path) => !freed.includes(`${path}/`)), ...within], []);
}

const NOT_STAGED = 3;
/** In `.git`. It holds all that the drafted commit adds to the start. */
export const DRAFTED_PACK = "drafted.pack";

/** All that the end of an ordinary turn needs, in one start of the sandbox. */
const SURVEY = `
test -z "$STAGES" || git "$@" add --all </dev/null || exit ${NOT_STAGED}
tree=$(git "$@" write-tree)
echo "$tree"
if drafted=$(git "$@" commit-tree "$tree" -p HEAD -m "$MESSAGE" 2>/dev/null); then
  printf '%s\\n^%s\\n' "$drafted" "$START" | git "$@" ${PACK.join(" ")} >"$GIT_DIR/${DRAFTED_PACK}"
fi
echo "\${drafted:-no commit}"
git "$@" cat-file "--batch-check=%(objectname)"
git "$@" diff-tree -r --raw "$START" "$tree"
printf '\\0'
git "$@" ls-files -z --others --directory`;

/** Stages all that is uncommitted, or just `paths`, and tells how the clone then stands. An id is undefined if there is none. */
export async function stageAndSurvey(
  files: OwnFolder,
  git: Git,
  work: { branch: string; start: string; message: string; paths: readonly string[] | undefined },
) {
  const names = ["HEAD", "HEAD^{tree}", "MERGE_HEAD", `refs/heads/${work.branch}`, "HEAD^"];
  const survey = (stages: boolean) =>
    git.script("add", SURVEY, {
      env: { STAGES: stages ? "1" : "", START: work.start, MESSAGE: work.message },
      input: `${names.join("\n")}\n`,
      allow: stages ? [NOT_STAGED] : [],
    });
  let found = work.paths ? null : await survey(true);
  if (found?.code !== 0) {
    await stageUncommitted(files, git, work.paths);
    found = await survey(false);
  }
  const [lines = "", ...untracked] = found.stdout.split("\0");
  const [tree = "", ...rest] = lines.split("\n");
  const [drafted, head, headTree, merging, tip, headParent] = rest.map((line) =>
    line.includes(" ") ? undefined : line,
  );
  return {
    tree,
    /** `tree` as a commit on HEAD, which no ref holds. */
    drafted,
    head,
    headTree,
    merging,
    tip,
    headParent,
    addsRepository: /^:\d+ 160000 /m.test(lines),
    untracked: untracked.filter(Boolean),
  };
}

export interface Strayed {
  start: string;
  /** The tip of the task's branch. */
  tip: string;
  /** Another commit, which the agent has checked out. */
  head: string;
  /** `head` with what was uncommitted. */
  left: string;
  message: string;
}

/**
 * The work of an agent that has left its branch, whether to work on another or only to look at it. `other` is the
 * side that it may lack.
 */
export async function workOfStrayed(
  git: Git,
  repository: Git,
  { start, tip, head, left, message }: Strayed,
): Promise<{ work: string; other: Leftover }> {
  const isOwn = (await repository.run(["cat-file", "-e", head], { allow: [1] })).code !== 0;
  const wasLooking = (await isAncestor(git, head, tip)) || (!isOwn && tip !== start);
  if (!wasLooking) return { work: left, other: { commit: tip, what: "commits on the branch that it had left" } };
  const other = { commit: left, what: "uncommitted edits that clash with its commits" };
  if (left === head) return { work: tip, other };
  // Its loose edits go onto the branch as a patch would. Where they clash, what it committed stands.
  const { tree, conflicts } = await mergeTrees(git, await commitTree(git, `${tip}^{tree}`, [head], message), left);
  return { work: conflicts.length > 0 ? tip : await commitTree(git, tree, [tip], message), other };
}
