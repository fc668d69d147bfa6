// The ways out of a clone that no variable spells out: links, build folders, and files that name the checkout.
import { existsSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { entriesOf, realPath } from "../process/sandbox/real-paths.ts";
import { isWithin } from "../process/sandbox/rules.ts";
import { shellWord } from "../util/text.ts";
import { ownPath, pathList, type Detour, type Surroundings } from "./detour.ts";
import { smallText, type Redirect } from "./redirect.ts";

const foldersUpFrom = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];

/** Those in `folder`, or in a scope of packages there, as `npm link` leaves them. */
function linksBack(folder: string, redirect: Redirect, scope = ""): [name: string, target: string][] {
  return entriesOf(join(folder, scope)).flatMap((entry): [string, string][] => {
    const name = join(scope, entry.name);
    if (!scope && name.startsWith("@") && entry.isDirectory()) return linksBack(folder, redirect, name);
    const target = entry.isSymbolicLink() && realPath(join(folder, name));
    return target && redirect.holds(target) ? [[name, target]] : [];
  });
}

/** A folder on a search path that has links into the checkout gets one before it, which leads into the clone. */
export function searchPathDetours({ env, redirect }: Surroundings): Detour[] {
  const searched = Object.keys(env).filter((name) => /^\w*(PATH|LIB)$/.test(name));
  return searched.flatMap((variable) =>
    [...new Set(pathList(env[variable]))].flatMap((folder, index): Detour[] => {
      const isPlain = isAbsolute(folder) && !redirect.holds(folder) && !/^(CD|GO)PATH$/.test(variable);
      const links = isPlain ? linksBack(folder, redirect) : [];
      if (links.length === 0) return [];
      const own = `${variable}-${index}`;
      const detour: Detour = {
        about: `the links in ${folder}`,
        addFiles(files, clone) {
          for (const [name, target] of links) {
            const moved = redirect.into(clone, target);
            // A search passes over a link to a program that the clone has not built, and would find the user's.
            if (variable === "PATH")
              files.write(`${own}/${name}`, `#!/bin/sh\nexec ${shellWord(moved)} "$@"\n`, { mode: 0o755 });
            else files.link(moved, `${own}/${name}`, { isSymbolic: true });
          }
        },
        variables: (now, clone) => ({
          [variable]: pathList(now[variable])
            .flatMap((one) => (one === folder ? [ownPath(clone, own), one] : one))
            .join(":"),
        }),
      };
      return [detour];
    }),
  );
}

/** No tool works without the home folder, so the sandbox cannot shut one that is itself a checkout. */
export function homeDetours({ home, redirect }: Surroundings): Detour[] {
  const why =
    "Your home folder is a checkout of this repository, so a check may test your own files. Run from a clone of it.";
  return redirect.isTop(realPath(home)) ? [{ leadsOut: () => why }] : [];
}

/** Variables that say where a build goes, each with the key of Cargo's config that says the same. */
const BUILD_FOLDERS: Record<string, string | null> = {
  CARGO_TARGET_DIR: "target-dir",
  CARGO_BUILD_TARGET_DIR: null,
  CARGO_BUILD_BUILD_DIR: "build-dir",
  UV_PROJECT_ENVIRONMENT: null,
  MIX_BUILD_ROOT: null,
  MIX_BUILD_PATH: null,
  MIX_DEPS_PATH: null,
  COMPOSER_VENDOR_DIR: null,
  TOX_WORK_DIR: null,
};

/** In a shared one, a clone's tests could be those that another clone has just built. */
export function buildFolderDetours({ env, root, home, redirect }: Surroundings): Detour[] {
  const folders = [...foldersUpFrom(root).map((one) => join(one, ".cargo")), env.CARGO_HOME || join(home, ".cargo")];
  const configs = folders.flatMap((folder) =>
    ["config", "config.toml"].map((name) => ({ base: dirname(folder), text: smallText(join(folder, name)) ?? "" })),
  );
  const isShared = (variable: string, key: string | null) => {
    const value = env[variable];
    if (value) return !redirect.holds(resolve(root, value));
    if (!key) return false;
    const setting = new RegExp(`^\\s*(?:build\\.)?${key}\\s*=\\s*["'](.+?)["']`, "m");
    const [nearest] = configs.flatMap(({ base, text }) =>
      (setting.exec(text)?.slice(1) ?? []).map((path) => ({ base, path })),
    );
    return !!nearest && (nearest.base !== root || /^(\/|\.\.|\{cargo)/.test(nearest.path));
  };
  return Object.entries(BUILD_FOLDERS)
    .filter(([variable, key]) => isShared(variable, key))
    .map(([variable]) => ({
      about: variable,
      // For the folder's ignore rule.
      addFiles() {},
      variables: (_env, clone) => ({ [variable]: ownPath(clone, variable.toLowerCase()) }),
    }));
}

/** Relative paths in a file's text, as far as they start with a dot. */
const RELATIVE_PATH = /(?<=^|[\s"'=])\.{1,2}\/[^\s"',)]+|(?<=\s)\.\.?(?=\s|$)/g;

/** A Go workspace outside the checkout may name the checkout's modules. */
export function goWorkDetours({ env, root, redirect }: Surroundings): Detour[] {
  // With no variable, Go takes the nearest.
  const file =
    env.GOWORK ||
    foldersUpFrom(root)
      .map((folder) => join(folder, "go.work"))
      .find(existsSync);
  if (!file || !isAbsolute(file) || redirect.holds(file)) return [];
  const text = smallText(file)?.replace(RELATIVE_PATH, (path) => resolve(dirname(file), path));
  if (!text || !redirect.isNamedIn(text)) return [];
  return [
    {
      about: "GOWORK",
      addFiles: (own, clone) => own.write("go.work", redirect.into(clone, text)),
      variables: (_env, clone) => ({ GOWORK: ownPath(clone, "go.work") }),
    },
  ];
}

/** mise and direnv act only in folders that the user has named to them. A check runs the repository's code anyway. */
export function trustDetours({ env, root, home, pool }: Surroundings): Detour[] {
  const mise: Detour = {
    variables: () => ({ MISE_TRUSTED_CONFIG_PATHS: [...pathList(env.MISE_TRUSTED_CONFIG_PATHS), pool].join(":") }),
  };
  if (!statSync(join(root, ".envrc"), { throwIfNoEntry: false })?.isFile()) return [mise];
  const config = env.DIRENV_CONFIG || join(env.XDG_CONFIG_HOME || join(home, ".config"), "direnv");
  const direnv: Detour = {
    addFiles(own, clone) {
      const global = /^\[global\][^]*?(?=^\[|$(?![^]))/m.exec(smallText(join(config, "direnv.toml")) ?? "")?.[0] ?? "";
      own.write("direnv/direnv.toml", `${global}\n[whitelist]\nprefix = [${JSON.stringify(realPath(clone))}]\n`);
      for (const name of ["direnvrc", "lib"].filter((one) => existsSync(join(config, one))))
        own.link(join(config, name), `direnv/${name}`, { isSymbolic: true });
    },
    variables: (_env, clone) => ({ DIRENV_CONFIG: ownPath(clone, "direnv") }),
  };
  return [mise, direnv];
}

const VERSION_FILES =
  ".tool-versions .nvmrc .node-version .python-version .ruby-version .java-version .go-version rust-toolchain rust-toolchain.toml".split(
    " ",
  );

/**
 * Version managers take the nearest of these, which may be untracked or lie above the checkout. A copy in the folder
 * above the clones does the same for them, and yields to the one that a commit has.
 */
export function versionFiles(root: string, pool: string): [name: string, source: string][] {
  const folders = foldersUpFrom(root).filter((folder) => !isWithin(pool, folder));
  return VERSION_FILES.flatMap((name) => {
    const source = folders.map((folder) => join(folder, name)).find((path) => smallText(path) !== null);
    return source ? [[name, source]] : [];
  });
}
