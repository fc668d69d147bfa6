// A file that was committed before its attributes were, such as one with CRLF under `text`, differs from its own
// checkout. Every task would seem to have changed it, and none could take that back.
import { join } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import { attributesOf } from "./commit-attributes.ts";
import type { Git } from "./git.ts";

export const escapeGlob = (path: string) => path.replace(/[\\*?[\]]/g, "\\$&");

/** The pattern for one path in `info/exclude` or `info/attributes`. The latter cannot escape white space. */
export const patternOf = (path: string) => `/${escapeGlob(path).replace(/[ \t\r\n]/g, "[[:space:]]")}`;

/** Compares every file of a fresh checkout by content. Null if the commit has no attributes. */
export async function olderThanAttributes(clone: Git, commit: string): Promise<string[] | null> {
  if ((await attributesOf(clone, commit)).size === 0) return null;
  const env = { GIT_INDEX_FILE: join(clone.folder, ".git/index-without-times") };
  await clone.run(["read-tree", commit], { env });
  return clone.list(["ls-files", "-z", "--modified"], { env });
}

/** Turns off conversion for the files of a fresh checkout that differ from it. */
export async function exemptFromAttributes(files: OwnFolder, clone: Git, suspects: readonly string[]): Promise<void> {
  // Git reads a file only if its time has changed. This commit may not have the file.
  for (const path of suspects) files.setTimes(path, 1);
  const paths = await clone.list(["ls-files", "-z", "--modified"]);
  if (paths.length === 0) return;
  const lines = paths.map((path) => `${patternOf(path)} -text -filter -ident !working-tree-encoding\n`);
  files.append(".git/info/attributes", `\n${lines.join("")}`);
  await clone.run(["checkout-index", "--force", "--index", "-z", "--stdin"], { input: paths.join("\0") });
}
