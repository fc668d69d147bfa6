// Reads commits as a push would send them: with no filter, no attribute and no replacement.
import { randomUUID } from "node:crypto";
import { createReadStream, lstatSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { GitError } from "../../util/errors.ts";
import { AS_STORED, keepBlob, keptBlob, type Blob } from "../blobs.ts";
import type { Git } from "../git.ts";

/** How much is read at once, and so how much of one file. */
const MAX_BYTES = 64_000_000;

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

export interface NewFile {
  commit: string;
  path: string;
  blob: string;
}

/** The files of each commit that none of its parents has in that form, and the parents of each commit that has any. */
export async function newFiles(
  git: Git,
  commits: readonly string[],
): Promise<Pick<Range, "parents"> & { files: NewFile[] }> {
  const parents = new Map<string, string[]>();
  const args = [
    "diff-tree",
    "--stdin",
    "--parents",
    "-r",
    "-z",
    "--raw",
    "-c",
    "--root",
    "--no-renames",
    "--no-abbrev",
  ];
  const fields = (await git.list(args, { input: linesOf(commits), env: AS_STORED })).values();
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

/** Each of the objects that `names` name, in order. */
export async function* readBlobs(git: Git, names: readonly string[]): AsyncGenerator<Blob> {
  const known = names.map(keptBlob);
  if (known.every((blob) => blob !== undefined)) return yield* known;
  for (let rest = names; rest.length > 0;) {
    const divider = randomUUID();
    const options = { input: linesOf(rest), env: AS_STORED, maxBytes: MAX_BYTES };
    const { stdout } = await git.run(
      ["cat-file", `--batch=${divider}%(objectname) %(objecttype) %(objectsize)`],
      options,
    );
    const answers = stdout.split(divider).slice(1);
    const isCut = Buffer.byteLength(stdout) >= MAX_BYTES;
    if (!isCut && answers.length !== rest.length) throw new GitError(`git lacks an object in ${git.folder}`);
    if (isCut && answers.length > 1) answers.pop();
    for (const answer of answers) {
      const [header = "", id = "", type, size] = /^(\w+) (\w+) (\d+)\n/.exec(answer) ?? [];
      const blob = { size: Number(size), text: answer.slice(header.length, -1) };
      if (type === "blob") keepBlob(id, blob);
      yield blob;
    }
    rest = rest.slice(answers.length);
  }
}

/** Of a file on disk. Empty if it is none. */
export async function readStart(path: string): Promise<string> {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isFile()) return "";
  return (await buffer(createReadStream(path, { end: MAX_BYTES }))).toString();
}
