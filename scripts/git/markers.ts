// Conflict markers that git wrote and nobody took out.
import { attributesOf, withAttributes } from "./commit-attributes.ts";
import type { Git } from "./git.ts";

/** The line of bars comes with the `diff3` and `zdiff3` styles. Both git's grep and JavaScript read this. */
const MARKER = "^([<]{7}|[>]{7}|[|]{7})( |\r?$)|^={7}\r?$";
/** What a rebase, a cherry-pick or a stash calls its side. */
const GITS_LABEL = /^[>|]{7} ([0-9a-f]{7,}\b|parent of [0-9a-f]{7}|Stash(ed changes| base)|theirs$|refs\/|orch\/)/;
const PATHS_AT_ONCE = 500;

/**
 * As `path:line`, the first marker in each of `paths` that git left between `since` and `commit`. Markers that an
 * author typed, in a manual or a test fixture, do not count: git's come from a merge commit, or carry its label.
 */
export async function leftoverMarkers(
  git: Git,
  since: string,
  commit: string,
  paths: readonly string[],
): Promise<string[]> {
  if (paths.length === 0) return [];
  const attributes = await attributesOf(git, since);
  const suspects = await withAttributes(git, attributes, (searcher) => filesWithMarkers(searcher, commit, paths));
  if (suspects.length === 0) return [];
  const range = `${since}..${commit}`;
  const history = (await git.text(["rev-list", "--parents", range])).split("\n").map((line) => line.split(" "));
  const parentCounts = new Map(history.map(([id, ...parents]) => [id, parents.length]));
  const isMarker = new RegExp(MARKER);

  const found: string[] = [];
  for (const path of suspects) {
    const flags = ["--porcelain", "-M", "--no-ignore-revs-file", "--no-textconv"];
    const blame = await git.text(["blame", ...flags, range, "--", path]);
    for (const [, origin, line, text = ""] of blame.matchAll(/^([0-9a-f]{40,}) \d+ (\d+)[^]*?\n\t(.*)/gm)) {
      const parents = parentCounts.get(origin);
      if (parents === undefined || !(parents > 1 ? isMarker : GITS_LABEL).test(text)) continue;
      found.push(`${path}:${line}`);
      break;
    }
  }
  return found;
}

async function filesWithMarkers(git: Git, commit: string, paths: readonly string[]): Promise<string[]> {
  const grep = ["--literal-pathspecs", "grep", "--no-color", "-I", "-l", "-z", "-E", MARKER, commit, "--"];
  const found: string[] = [];
  for (let from = 0; from < paths.length; from += PATHS_AT_ONCE)
    found.push(...(await git.list([...grep, ...paths.slice(from, from + PATHS_AT_ONCE)], { allow: [1] })));
  return found.map((entry) => entry.slice(commit.length + 1));
}
