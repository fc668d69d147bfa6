// What tools need inside, where the home folder is shut: caches to write to, and their settings without the tokens.
import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import which from "which";
import type { Env } from "../../util/secrets.ts";
import type { OwnFolder } from "../own-folder.ts";
import { cacheVariables, withFlags } from "./caches.ts";
import { realPath } from "./real-paths.ts";
import { accessAt, hide, read, write, type Rule } from "./rules.ts";
import { toolSettings, withoutTokens } from "./tool-settings.ts";

const YARN_PRELOAD = fileURLToPath(new URL("../../../bin/stand-ins.cjs", import.meta.url));

export interface Tools {
  rules: Rule[];
  /** Hidden files, each with its copy. */
  standIns: Map<string, string>;
  variablesFor(env: Env): Env;
}

export interface ToolPlaces {
  home: string;
  /** Null for programs that need none. */
  caches: OwnFolder | null;
  copies: OwnFolder;
  /** What the user has allowed. */
  allowed: readonly Rule[];
  /** A copy is put in its file's place, so no variable need lead to it. */
  replacesFiles: boolean;
}

function textOf(path: string): string | null {
  try {
    return statSync(path).isFile() ? readFileSync(path, "utf8") : null;
  } catch {
    // What the user cannot read is of no use to their tools either.
    return null;
  }
}

export function provideForTools(env: Env, { home, caches, copies, allowed, replacesFiles }: ToolPlaces): Tools {
  caches?.makeFolder();
  const rules = caches ? [write(caches.path)] : [];
  const standIns = new Map<string, string>();
  const pointers: Env = {};
  const forYarn = new Map<string, string>();
  for (const [index, tool] of toolSettings(home, env).entries()) {
    const text = textOf(tool.path);
    if (text === null) continue;
    const shown = allowed.some(({ path }) => path === tool.path) ? text : withoutTokens(text);
    if (caches && tool.inCaches) {
      // Programs inside write here too, and may have left anything in the way.
      const link = caches.linkAt(tool.inCaches);
      caches.remove(link ?? tool.inCaches);
      caches.write(tool.inCaches, shown);
    }
    if (shown === text) continue;
    const copy = join(copies.path, `${index}-${basename(tool.path)}`);
    copies.write(copy, shown);
    rules.push(hide(tool.path), read(copies.path));
    standIns.set(realPath(tool.path), copy);
    if (replacesFiles) continue;
    Object.assign(pointers, tool.variablesFor?.(copy));
    if (tool.isYarns) forYarn.set(tool.path, copy).set(realPath(tool.path), copy);
  }
  const leadsYarn = forYarn.size > 0 && !!which.sync("yarn", { path: env.PATH ?? "", nothrow: true });
  // Some tools fail on a .netrc that they cannot read.
  const netrc = env.NETRC || join(home, ".netrc");
  if (existsSync(netrc) && !allowed.some(({ path }) => path === netrc)) pointers.NETRC = "/dev/null";

  const facts = { home, exists: existsSync, isWritable: (path: string) => accessAt(allowed, path) === "write" };
  const variablesFor = (own: Env) => ({
    ...pointers,
    ...(leadsYarn && {
      ORCHESTRATE_STAND_INS: JSON.stringify([...forYarn]),
      NODE_OPTIONS: withFlags(own.NODE_OPTIONS, `--require ${JSON.stringify(YARN_PRELOAD)}`),
    }),
    ...(caches && cacheVariables(own, { ...facts, folder: caches.path })),
  });
  return { rules, standIns, variablesFor };
}
