// Git takes the attributes for a merge, a diff or a grep from the files that are checked out, whichever commits it is
// given, and has no flag against that before 2.41. So it is shown a folder that holds one commit's attributes alone.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { OwnFolder } from "../process/own-folder.ts";
import { shellWord } from "../util/text.ts";
import type { Git } from "./git.ts";

/** The text of each `.gitattributes`, by its path. */
export type Attributes = ReadonlyMap<string, string>;

export const NO_ATTRIBUTES: Attributes = new Map();

// An id names the same content in every repository, and for ever.
const byCommit = new Map<string, Attributes>();
const byBlob = new Map<string, string>();

export async function attributesOf(git: Git, commit: string): Promise<Attributes> {
  const known = byCommit.get(commit);
  if (known) return known;
  if (!/^[0-9a-f]{40,}$/.test(commit)) return attributesOf(git, await git.text(["rev-parse", "--verify", commit]));
  const hash = createHash(commit.length === 40 ? "sha1" : "sha256");
  const emptyTree = hash.update("tree 0\0").digest("hex");
  const listing = await git.text(["diff-tree", "-r", "-z", emptyTree, commit, "--", ":(glob)**/.gitattributes"]);
  const attributes = new Map<string, string>();
  // Git passes over one that is a link, too.
  for (const [, blob = "", path = ""] of listing.matchAll(/:0+ 100\d+ 0+ (\w+) A\0([^\0]+)/g)) {
    const text = byBlob.get(blob) ?? (await git.run(["cat-file", "blob", blob])).stdout;
    byBlob.set(blob, text);
    attributes.set(path, text);
  }
  byCommit.set(commit, attributes);
  return attributes;
}

/** Spares a search of all the files of `to`, given every path in which it differs from `from`. */
export function inheritAttributes(from: string, to: string, changed: readonly string[]): void {
  const attributes = byCommit.get(from);
  const areSame = !changed.some((path) => /(^|\/)\.gitattributes$/.test(path));
  if (attributes && areSame && /^[0-9a-f]{40,}$/.test(to)) byCommit.set(to, attributes);
}

/** `use` gets a git that has the objects and settings of `git`, and these attributes in place of its checkout's. */
export function withAttributes<T>(git: Git, attributes: Attributes, use: (git: Git) => Promise<T>): Promise<T> {
  return OwnFolder.temporary((folder) => {
    for (const [path, text] of attributes) folder.write(path, text);
    const location = {
      GIT_DIR: join(git.folder, ".git"),
      GIT_WORK_TREE: folder.path,
      // Git falls back on the attributes in the index.
      GIT_INDEX_FILE: join(folder.path, "no-index"),
    };
    return use(git.with({ folder: folder.path, location }));
  });
}

/** Each as its key, a line break and its command. */
export const mergeDrivers = (git: Git): Promise<string[]> =>
  git.list(["config", "-z", "--get-regexp", "^merge\\..*\\.driver$"], { allow: [1] });

/** Flags that keep the drivers running in `checkout`, whose files they may name, while git puts their input in `folder`. */
export function runningIn(checkout: string, drivers: readonly string[], folder: string): string[] {
  const quote = (path: string) => shellWord(path).replaceAll("%", "%%");
  return drivers.flatMap((driver) => {
    const [key, ...lines] = driver.split("\n");
    const line = lines.join("\n").replace(/%./g, (word) => (/[OAB]/.test(word) ? `${quote(folder)}/${word}` : word));
    return ["-c", `${key}=unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd ${quote(checkout)}; ${line}`];
  });
}
