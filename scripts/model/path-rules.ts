// How the lists of paths in a plan and in the settings are read.
import { posix } from "node:path";
import picomatch from "picomatch";
import { WORKSPACES } from "./names.ts";
import type { Settings } from "./settings.ts";

/** Each entry is a file, a folder or a glob. Routes such as `app/(site)/[id]` also match as plain text. */
export function pathMatcher(entries: readonly string[]): (path: string) => boolean {
  const tests = entries.map((entry) => {
    const clean = entry
      .normalize()
      .trim()
      .replace(/\\(?![()[\]])/g, "/")
      .replace(/^(\.?\/)+|\/+$/g, "");
    if (clean === "" || clean === ".") return () => entry.trim() !== "";
    const isPlain = (path: string) => path === clean || path.startsWith(`${clean}/`);
    if (!/[*?[\]{}()]/.test(clean)) return isPlain;
    const globs = [clean, clean.replace(/(?<!\\)[()[\]]/g, "\\$&")];
    // `src/*` means the files in src, but `packages/*/src` names folders.
    const folders = posix.basename(clean).includes("*") ? [] : globs.map((glob) => `${glob}/**`);
    const isGlob = picomatch([...globs, ...folders], { dot: true, nonegate: true });
    return (path: string) => isPlain(path) || isGlob(path);
  });
  return (path) => tests.some((test) => test(path.normalize()));
}

/** A ban is read widely, as in .gitignore: `packages/*` covers all that is in them, and `*.sql` any folder. */
const widened = (entry: string) =>
  entry.includes("*")
    ? [entry, `${entry.replace(/\/+$/, "")}/**`, ...(entry.includes("/") ? [] : [`**/${entry}`])]
    : [entry];

export const banMatcher = (entries: readonly string[]) => pathMatcher(entries.flatMap(widened));

/** Whether `bans` cover all that the entry allows. A glob is tried with two names, in place and in a folder below. */
function liesWithin(entry: string, bans: readonly string[]): boolean {
  const samples = ["a1", "b2/c3"].map((deep) =>
    entry
      .trim()
      .replace(/^(\.?\/)+|\/+$/g, "")
      .replaceAll("**", deep)
      .replaceAll("*", deep.slice(0, 2)),
  );
  const isBanned = banMatcher(bans);
  return samples.every((path) => isBanned(path));
}

/** For an entry of `pathsAllowed`: why no task of the run may change what it names, and what to do. Null if one may. */
export function whyBannedIn(
  slug: string,
  { copy, protect = [] }: Pick<Settings, "copy" | "protect">,
): (entry: string) => string | null {
  const [isInWorkspace, isCopied] = [pathMatcher([`${WORKSPACES}/${slug}`]), pathMatcher(copy)];
  return (entry) => {
    const path = posix.normalize(`./${entry.trim().replaceAll("\\", "/")}`);
    if (isInWorkspace(path))
      return "is in the run's own workspace, which no task may change; choose another place, or ask for the text in the handoff";
    if (isCopied(path)) return "is copied from the user's checkout, and is never committed; remove it";
    return protect.length > 0 && liesWithin(entry, protect) ? `is closed by the config's "protect"; remove it` : null;
  };
}
