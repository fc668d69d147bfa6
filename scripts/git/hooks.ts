// Where hooks are, and how they get into a clone, whose `.git` starts without any. clones/hooks.ts decides which run.
import { accessSync, constants, existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import { realPath } from "../process/sandbox/real-paths.ts";
import { isBelow, isWithin } from "../process/sandbox/rules.ts";
import { isEnvFile } from "../util/secret-sources.ts";
import { shellWord } from "../util/text.ts";
import { configText } from "./plain-settings.ts";
import type { Repository } from "./repository.ts";

type HookFile = { content: Buffer; mode: number } | { target: string };

export interface Hooks {
  /** `core.hooksPath`, as an absolute path. Null stands for `.git/hooks`. */
  folder: string | null;
  /** What git does not track of them, by its path in a clone. */
  files: Map<string, HookFile>;
}

const USUAL = ".git/hooks";
/** Git cannot turn off one hook of a folder, so it is sent to this one, whose hooks call those that are on. */
const CHOSEN = ".git/chosen-hooks";
const SETTING = /^[ \t]*hooksPath[ \t]*=[ \t]*"?(.*?)"?[ \t]*\n/gim;
const HOOK_NAME = /^(pre|post|prepare|commit|applypatch|reference|push|sendemail)-[a-z-]+$/;

/** `path` and all below it, as they are to be at `name` in a clone. */
function filesAt(path: string, name: string): [string, HookFile][] {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats || name.endsWith(".sample") || isEnvFile(name)) return [];
  if (stats.isSymbolicLink()) return [[name, { target: resolve(dirname(path), readlinkSync(path)) }]];
  if (stats.isDirectory()) return readdirSync(path).flatMap((entry) => filesAt(join(path, entry), join(name, entry)));
  return stats.isFile() ? [[name, { content: readFileSync(path), mode: stats.mode & 0o777 }]] : [];
}

export async function hooksOfCheckout({ root, commonDir, config, env, git }: Repository): Promise<Hooks> {
  const set = new Map(config).get("core.hookspath")?.replace(/^~(?=\/)/, () => env.HOME ?? "~");
  const folder = realPath(set ? resolve(root, set) : join(commonDir, "hooks"));
  if (isWithin(folder, commonDir)) return { folder: null, files: new Map(filesAt(folder, USUAL)) };
  // Such as the stubs that husky makes.
  const list = ["--literal-pathspecs", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", folder];
  const ignored = isBelow(folder, root) ? await git.list(list) : [];
  return { folder, files: new Map(ignored.flatMap((name) => filesAt(join(root, name), name))) };
}

function configOf(clone: OwnFolder): string {
  const file = join(clone.path, ".git/config");
  return !clone.linkAt(file) && lstatSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, "utf8") : "";
}

/** What has been installed in a clone. Null if nothing has. */
export function hooksOfClone(clone: OwnFolder): Hooks | null {
  const set = [...configOf(clone).matchAll(SETTING)].at(-1)?.[1];
  const folder = set && ![USUAL, CHOSEN].some((own) => set.endsWith(own)) ? resolve(clone.path, set) : null;
  const files = new Map(clone.linkAt(".git") ? [] : filesAt(join(clone.path, USUAL), USUAL));
  return folder || files.size > 0 ? { folder, files } : null;
}

/** Puts `hooks` in place of whatever the clone has, less those that are off. Returns the names of the rest. */
export function layHooks(
  clone: OwnFolder,
  { root, config }: Repository,
  hooks: Hooks,
  isOff: (name: string) => boolean,
): string[] {
  /** The clone's own version of a path in the checkout, if it has one. */
  const here = (path: string) => {
    const own = isWithin(path, root) && join(clone.path, relative(root, path));
    return own && existsSync(own) ? own : path;
  };
  for (const name of [USUAL, CHOSEN]) clone.remove(name);
  for (const [name, file] of hooks.files) {
    if (clone.linkAt(name) || existsSync(join(clone.path, name))) continue;
    if ("target" in file) clone.link(here(file.target), name, { isSymbolic: true });
    else clone.write(name, file.content, { mode: file.mode });
  }

  const usual = join(clone.path, USUAL);
  let folder = hooks.folder ? here(hooks.folder) : usual;
  const found = hooksIn(folder);
  const on = found.filter((name) => !isOff(name));
  if (folder === usual && !clone.linkAt(USUAL)) {
    for (const name of found.filter(isOff)) clone.remove(join(USUAL, name));
  } else if (on.length < found.length) {
    for (const name of on)
      clone.write(join(CHOSEN, name), `#!/bin/sh\nexec ${shellWord(join(folder, name))} "$@"\n`, { mode: 0o755 });
    folder = join(clone.path, CHOSEN);
  }
  // Installers refuse to work where it is set, so it is set only where it must be.
  const mustSet = folder !== usual || config.some(([key]) => key === "core.hookspath");
  const setting = mustSet ? `\n${configText([["core.hooksPath", folder]])}` : "";
  clone.write(".git/config", configOf(clone).replace(SETTING, "") + setting);
  return on;
}

function hooksIn(folder: string): string[] {
  const mayRun = (name: string) => {
    try {
      accessSync(join(folder, name), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  };
  try {
    return readdirSync(folder).filter((name) => HOOK_NAME.test(name) && mayRun(name));
  } catch {
    // It is missing, or is /dev/null.
    return [];
  }
}
