// Rules name paths that may be missing or lead through links. A mechanism needs what is really there, now.
import { existsSync, lstatSync, readdirSync, realpathSync, statSync, type Dirent } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Confinement } from "./mechanism.ts";
import { accessAt, simplified, withAllowed, type RealRule, type Rule } from "./rules.ts";

/** Also for a path whose end does not exist. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return join(realPath(dirname(path)), basename(path));
  }
}

/** None, if it is no folder that can be read. */
export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

export function resolved(own: readonly Rule[], allowed: readonly Rule[]): Pick<Confinement, "rules" | "links"> {
  const found = new Map<string, string>();
  const real = (rule: Rule): RealRule[] => {
    const stats = existsSync(rule.path) && statSync(rule.path, { throwIfNoEntry: false });
    if (!stats) return [];
    const path = realPath(rule.path);
    // A user may link a file to /dev/null to be rid of it.
    if (rule.access === "none" && stats.isCharacterDevice()) return [];
    if (path !== rule.path && rule.access !== "none" && lstatSync(rule.path).isSymbolicLink())
      found.set(join(realPath(dirname(rule.path)), basename(rule.path)), path);
    return [{ ...rule, path, isFolder: stats.isDirectory() }];
  };
  const rules = simplified(withAllowed(own.flatMap(real), allowed.flatMap(real)));
  return { rules, links: new Map([...found].filter(([link]) => accessAt(rules, link) === "none")) };
}
