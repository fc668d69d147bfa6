import { posix } from "node:path";

/** The manifest that each lockfile goes with. */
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

export const isLockfile = (path: string): boolean => MANIFESTS.has(posix.basename(path));

export const isManifest = (path: string): boolean => [...MANIFESTS.values()].includes(posix.basename(path));

/** In a workspace, the lockfile at the top serves the manifests below it. */
export function isManifestOf(manifest: string, lockfile: string): boolean {
  const folder = posix.dirname(lockfile) === "." ? "" : `${posix.dirname(lockfile)}/`;
  return posix.basename(manifest) === MANIFESTS.get(posix.basename(lockfile)) && manifest.startsWith(folder);
}
