// Agents leave clones in odd states. These find the work in them.
import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import { escapeGlob } from "./attributes.ts";
import { PACK, type Git, type WaitingScript } from "./git.ts";
import { commitTree, isAncestor, mergeTrees } from "./history.ts";
import type { Leftover } from "./leftovers.ts";

/** Has git look again at the files that it was told to take as unchanged, if they have changed after `since`. */
async function unmarkChanged(git: Git, since: number): Promise<void> {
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
const HAS_MARKS = 4;
/** In `.git`. It holds all that the drafted commit adds to the start. */
export const DRAFTED_PACK = "drafted.pack";

/** All that the end of an ordinary turn needs, in one start of the sandbox. */
const SURVEY = `
read -r STAGES; read -r MAY_HAVE_MARKS; read -r START; read -r MESSAGE
if test -n "$MAY_HAVE_MARKS"; then
  marks=$(git "$@" ls-files -v)
  case "\n$marks" in *"\n"[hsS]*) exit ${HAS_MARKS}; esac
fi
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

const SURVEY_OPTIONS = { allow: [NOT_STAGED, HAS_MARKS] };

export const surveyAhead = (git: Git): WaitingScript => git.scriptAhead("add", SURVEY, SURVEY_OPTIONS);

export interface Staging {
  branch: string;
  start: string;
  /** One line. */
  message: string;
  /** When the clone was handed to the agent, in ms. */
  preparedAt: number;
  /** Gives the uncommitted files that are work, if not all are. */
  choosePaths: (() => Promise<string[]>) | null;
}

/** Stages the agent's uncommitted work, and tells how the clone then stands. An id is undefined if there is none. */
export async function stageAndSurvey(files: OwnFolder, git: Git, work: Staging, ahead: WaitingScript | null) {
  const names = ["HEAD", "HEAD^{tree}", "MERGE_HEAD", `refs/heads/${work.branch}`, "HEAD^"];
  const survey = async (stages: boolean, mayHaveMarks = false) => {
    const input = [stages || "", mayHaveMarks || "", work.start, work.message, ...names, ""].join("\n");
    const waiting = ahead;
    ahead = null;
    return (await waiting?.(input)) ?? git.script("add", SURVEY, { ...SURVEY_OPTIONS, input });
  };
  // Git never writes an index in place, so one that still has its second name has no marks.
  const mayHaveMarks = lstatSync(join(git.folder, ".git/index"), { throwIfNoEntry: false })?.nlink === 1;
  let found = work.choosePaths ? null : await survey(true, mayHaveMarks);
  if (found?.code !== 0) {
    if (mayHaveMarks) await unmarkChanged(git, work.preparedAt);
    await stageUncommitted(files, git, await work.choosePaths?.());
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
