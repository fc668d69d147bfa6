import { posix } from "node:path";
import picomatch from "picomatch";
import type { Task } from "./schemas/plan.ts";

const MANIFESTS = new Map(
  Object.entries({
    "package.json": [
      "package-lock.json",
      "npm-shrinkwrap.json",
      "yarn.lock",
      "pnpm-lock.yaml",
      "bun.lock",
      "bun.lockb",
    ],
    "deno.json": ["deno.lock"],
    "Cargo.toml": ["Cargo.lock"],
    "go.mod": ["go.sum", "go.work.sum"],
    "pyproject.toml": ["poetry.lock", "uv.lock", "pdm.lock"],
    Pipfile: ["Pipfile.lock"],
    Gemfile: ["Gemfile.lock"],
    "composer.json": ["composer.lock"],
    "mix.exs": ["mix.lock"],
    "pubspec.yaml": ["pubspec.lock"],
    "Package.swift": ["Package.resolved"],
    Podfile: ["Podfile.lock"],
    "flake.nix": ["flake.lock"],
  }).flatMap(([manifest, lockfiles]) => lockfiles.map((lockfile) => [lockfile, manifest] as const)),
);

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

export const isLockfile = (path: string): boolean => MANIFESTS.has(posix.basename(path));

export const isManifest = (path: string): boolean => [...MANIFESTS.values()].includes(posix.basename(path));

/** The changed paths that break a task's rules. `manifests` are those in the task's commit. */
export function strayPaths(
  rules: Pick<Task, "pathsAllowed" | "pathsForbidden">,
  changed: readonly string[],
  manifests: readonly string[],
): { forbidden: string[]; outside: string[] } {
  const isForbidden = pathMatcher((rules.pathsForbidden ?? []).flatMap(widened));
  const isAllowed = rules.pathsAllowed?.length ? pathMatcher(rules.pathsAllowed) : () => true;
  // In a workspace, the lockfile at the top serves the manifests below it.
  const goesWithManifest = (path: string) => {
    const folder = posix.dirname(path) === "." ? "" : `${posix.dirname(path)}/`;
    const name = MANIFESTS.get(posix.basename(path));
    return manifests.some(
      (manifest) =>
        posix.basename(manifest) === name &&
        manifest.startsWith(folder) &&
        isAllowed(manifest) &&
        !isForbidden(manifest),
    );
  };
  return {
    forbidden: changed.filter(isForbidden),
    outside: changed.filter((path) => !isForbidden(path) && !isAllowed(path) && !goesWithManifest(path)),
  };
}
