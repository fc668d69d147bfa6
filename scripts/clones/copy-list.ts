// Turns the patterns of `copy` into the paths that they name. Consent, masking and the sandbox all go by those.
import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { dirname, join, posix, relative, resolve } from "node:path";
import { escapeGlob } from "../git/attributes.ts";
import type { Repository } from "../git/repository.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { realPath } from "../process/sandbox/real-paths.ts";
import { UserError } from "../util/errors.ts";
import { foldersAbove } from "./named-files.ts";

const NOT_OF_PROJECT = /^(\/|~\/|(\.\.?|\.git|\.orchestrate)(\/|$))/;

/** `.env` does not mean those in other people's packages. */
const PACKAGES = ["node_modules", "site-packages"];

const plainPath = (pattern: string) => posix.normalize(pattern).replace(/^\/|\/$/g, "");

/** For a list that has been expanded before. */
export function requireProjectPaths(paths: readonly string[]): string[] {
  const stray = paths.find((path) => NOT_OF_PROJECT.test(posix.normalize(path)));
  if (stray === undefined) return [...paths];
  throw new UserError(
    `orchestrate.json: copy: "${stray}" is not a file of the project.`,
    'Give paths or patterns as .gitignore has them, such as ".env".',
  );
}

/** Only untracked paths: tracked files come with the commit, and a copy over them would hide a task's own edits. */
export async function expandCopy(repository: Repository, given: readonly string[]): Promise<string[]> {
  const { root } = repository;
  const patterns = given
    .map((line) => line.trim().replace(/^(!?)\.\/(?=.)/, "$1/"))
    .filter((line) => line !== "" && !line.startsWith("#"));
  const wanted = patterns.filter((pattern) => !pattern.startsWith("!"));
  // A leading slash means the top of the repository, unless it plainly means that of the disk.
  const isAbsolute = (pattern: string) => existsSync(pattern) && !existsSync(join(root, pattern));
  requireProjectPaths(wanted.map((one) => (one.startsWith("/") && isAbsolute(one) ? one : plainPath(one) || ".")));
  if (wanted.length === 0) return [];

  // A name such as `[id].json` stands for itself too.
  const literal = (pattern: string) => (existsSync(join(root, pattern)) ? [escapeGlob(pattern)] : []);
  const matched = await untrackedMatches(
    repository,
    patterns.flatMap((pattern) => [pattern, ...literal(pattern)]),
  );
  const isMeant = (path: string) =>
    PACKAGES.every((name) => !dirname(path).split("/").includes(name) || wanted.some((one) => one.includes(name)));
  // Git looks neither behind a link nor into a submodule. A file that is missing may be there by the next clone.
  const isUnseen = (path: string) =>
    !lstatSync(join(root, path), { throwIfNoEntry: false }) ||
    foldersAbove(path).some((above) => new OwnFolder(root).linkAt(above) ?? existsSync(join(root, above, ".git")));
  const unseen = wanted.flatMap((pattern) => (/[*?[\\]/.test(pattern) ? [] : plainPath(pattern))).filter(isUnseen);

  const paths = new Set([...matched.filter(isMeant), ...unseen]);
  // The set grows as links are met, since a link is of no use without the file that it leads to.
  for (const path of paths) {
    const target = targetIn(root, path);
    if (target) for (const more of await untrackedMatches(repository, [`/${escapeGlob(target)}`])) paths.add(more);
  }
  return [...paths].filter((path) => !NOT_OF_PROJECT.test(path) && !foldersAbove(path).some((one) => paths.has(one)));
}

async function untrackedMatches({ git }: Repository, patterns: readonly string[]): Promise<string[]> {
  const excludes = patterns.map((pattern) => `--exclude=${pattern}`);
  const entries = await git.list(["ls-files", "-z", "--others", "--ignored", "--directory", ...excludes]);
  const paths = entries.map((entry) => entry.replace(/\/$/, ""));
  // Git also lists a folder that no pattern names, if one names all that is in it.
  const parents = new Set(paths.flatMap(foldersAbove));
  return paths.filter((path) => !parents.has(path));
}

/** Where `path` leads, if it is a link to a file of the project. */
function targetIn(root: string, path: string): string | null {
  const link = join(root, path);
  if (!lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink()) return null;
  const target = relative(root, targetOf(link));
  return target && !NOT_OF_PROJECT.test(target) ? target : null;
}

/** One step along a link, as an absolute path with no link before its last part. */
export function targetOf(link: string): string {
  const target = resolve(realPath(dirname(link)), readlinkSync(link));
  return join(realPath(dirname(target)), posix.basename(target));
}
