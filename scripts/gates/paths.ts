import { posix } from "node:path";
import picomatch from "picomatch";
import type { Git } from "../git/git.ts";
import { changedFiles, filesIn, mergeBase, renamesBetween } from "../git/history.ts";
import type { Task } from "../model/schemas/plan.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import { listSome } from "../util/text.ts";

export interface PathRules {
  /** The task and the subplanners above it, whose paths bind it too. */
  lineage: readonly TaskState[];
  readonly: boolean;
  /** The `copy` files, which often hold secrets. */
  copy: readonly string[];
  /** The run's own folder. Git would overwrite it without a word when the user merges, since it is ignored. */
  workspace: string;
}

export async function pathsGate(
  git: Git,
  commit: string,
  own: { paths: string[]; before: string },
  rules: PathRules,
): Promise<Evidence> {
  const evidence = await judgePaths(git, commit, own.paths, rules);
  const fork = evidence.passed ? null : await mergeBase(git, own.before, commit);
  if (fork === null) return evidence;
  // A merge carries an edit along to where another task has since moved the file. The task answers for the old path.
  const movedFrom = await renamesBetween(git, fork, own.before);
  const touched = new Set((await changedFiles(git, fork, commit)).map(({ path }) => path));
  return judgePaths(
    git,
    commit,
    own.paths.map((path) => (touched.has(path) ? path : (movedFrom.get(path) ?? path))),
    rules,
  );
}

async function judgePaths(git: Git, commit: string, changed: string[], rules: PathRules): Promise<Evidence> {
  const faults: string[] = [];
  const report = (what: string, paths: string[]) => paths.length > 0 && faults.push(`${what}: ${listSome(paths, 40)}`);
  report("the task is read-only, but changed", rules.readonly ? changed : []);
  report("copied from the user's checkout, and never to be committed", changed.filter(pathMatcher(rules.copy)));
  report("in the run's own workspace", changed.filter(pathMatcher([rules.workspace])));
  const manifests = changed.some(isLockfile) ? (await filesIn(git, commit)).filter(isManifest) : [];
  for (const row of rules.lineage) {
    const { forbidden, outside } = strayPaths(row.spec, changed, manifests);
    const whose = row === rules.lineage.at(-1) ? "" : ` of ${row.name}`;
    report(`in pathsForbidden${whose}`, forbidden);
    report(`outside pathsAllowed${whose}`, outside);
  }
  return { gate: "paths", name: "paths", passed: faults.length === 0, detail: faults.join("\n") };
}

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
