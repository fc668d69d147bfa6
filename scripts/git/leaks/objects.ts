// Reads commits as a push would send them: with no filter, no attribute and no replacement.
import { createReadStream, lstatSync } from "node:fs";
import { GitError } from "../../util/errors.ts";
import { AS_STORED, readObjects, type Blob } from "../blobs.ts";
import type { Git } from "../git.ts";
import type { Repository } from "../repository.ts";

/** Up to 2 MB of each is held. */
const OBJECTS_AT_ONCE = 50;

const linesOf = (items: readonly string[]) => items.map((item) => `${item}\n`).join("");

export interface Range {
  /** Each commit's parents. A commit comes after them. */
  parents: Map<string, string[]>;
  /** The commits just outside it. */
  boundary: string[];
}

/** The commits of `tips` that none of `known` has. Those may be flags of `git rev-list`, or ids that are not here. */
export async function rangeOf(git: Git, tips: readonly string[], known: readonly string[]): Promise<Range> {
  const flags = known.filter((one) => one.startsWith("--"));
  const input = linesOf([...tips, ...known.filter((one) => !flags.includes(one)).map((id) => `^${id}`)]);
  const args = ["rev-list", "--parents", "--topo-order", "--reverse", "--ignore-missing", "--stdin", "--not", ...flags];
  const lines = (await git.text(args, { input, env: AS_STORED })).split("\n").filter(Boolean);
  const parents = new Map(lines.map((line) => line.split(" ")).map(([commit = "", ...rest]) => [commit, rest]));
  return { parents, boundary: [...new Set([...parents.values()].flat())].filter((one) => !parents.has(one)) };
}

/** For `rangeOf`: what the remote had when it was last fetched from or pushed to. */
export const seenOnRemote = ({ remote }: Repository): string[] =>
  remote ? [`--remotes=${remote.name}`, "--glob=refs/orchestrate/_remote"] : [];

/**
 * The latest commits in the history of `commit` that the remote has. Only what their files hold is public. With no
 * remote nothing can be published, and it is `commit` itself.
 */
export async function publishedPartOf(repository: Repository, commit: string, onRemote: readonly string[] = []) {
  if (!repository.remote) return [commit];
  const { parents, boundary } = await rangeOf(repository.git, [commit], [...onRemote, ...seenOnRemote(repository)]);
  return parents.size === 0 ? [commit] : boundary;
}

export interface NewFile {
  commit: string;
  path: string;
  blob: string;
}

/** For each commit, the files that differ from those of all its parents. For a commit with such files, its parents too. */
export async function newFiles(
  git: Git,
  commits: readonly string[],
): Promise<Pick<Range, "parents"> & { files: NewFile[] }> {
  const parents = new Map<string, string[]>();
  const flags = ["--stdin", "--parents", "-r", "-z", "--raw", "-c", "--root", "--no-renames", "--no-abbrev"];
  const fields = (await git.list(["diff-tree", ...flags], { input: linesOf(commits), env: AS_STORED })).values();
  const files: NewFile[] = [];
  let commit = "";
  for (const field of fields) {
    if (!field.startsWith(":")) {
      const [own = "", ...others] = field.split(" ");
      parents.set((commit = own), others);
      continue;
    }
    // A mode for each parent and for the commit, then their objects likewise, then a status.
    const words = field.split(" ");
    const [mode = "", blob = ""] = [words[(words.length - 3) / 2], words.at(-2)];
    const path = fields.next().value ?? "";
    if (/^1[02]0/.test(mode)) files.push({ commit, path, blob });
  }
  return { files, parents };
}

/** Each of these files and commits, in order. */
export async function* eachObject(git: Git, ids: readonly string[]): AsyncGenerator<Blob> {
  for (let from = 0; from < ids.length; from += OBJECTS_AT_ONCE) {
    for (const blob of await readObjects(git, ids.slice(from, from + OBJECTS_AT_ONCE), { withCommits: true })) {
      if (!blob) throw new GitError(`git lacks an object in ${git.folder}`);
      yield blob;
    }
  }
}

/** A file on disk, piece by piece, opened only when it is read. Null if it is none. */
export const streamFile = (path: string): AsyncIterable<Buffer> | null =>
  lstatSync(path, { throwIfNoEntry: false })?.isFile()
    ? { [Symbol.asyncIterator]: () => createReadStream(path)[Symbol.asyncIterator]() }
    : null;
