// What a sandbox lets a program do with files. Every mechanism is told in these terms.
import { dirname } from "node:path";

export type Access = "none" | "read" | "write";

/** Covers all that lies below its path. The rule with the longest path counts, and of equals the last. */
export interface Rule {
  path: string;
  access: Access;
  /** Entries must be made and renamed in this folder. A mechanism that cannot then guard parts of it leaves it open. */
  isWhole?: boolean;
  /** A hidden folder that must not pass for an empty one, so it cannot be listed. */
  isUnlisted?: boolean;
}

/** A rule whose path exists, and has no link in it. */
export interface RealRule extends Rule {
  isFolder: boolean;
}

export const hide = (path: string): Rule => ({ path, access: "none" });
export const read = (path: string): Rule => ({ path, access: "read" });
export const write = (path: string): Rule => ({ path, access: "write" });

export const isWithin = (path: string, folder: string): boolean =>
  path === folder || folder === "/" || path.startsWith(`${folder}/`);

export const isBelow = (path: string, folder: string): boolean => path !== folder && isWithin(path, folder);

/** What no rule covers may be read. */
export function accessAt(rules: readonly Rule[], path: string): Access {
  for (let at = path; ; at = dirname(at)) {
    const rule = rules.findLast((one) => one.path === at);
    if (rule || at === dirname(at)) return rule?.access ?? "read";
  }
}

/** Only the rules that make a difference, each after those above it. Each costs time at the start of every command. */
export function simplified<T extends Rule>(rules: readonly T[]): T[] {
  const latest = [...new Map(rules.map((rule) => [rule.path, rule])).values()];
  const kept: T[] = [];
  for (const rule of latest.sort((a, b) => a.path.length - b.path.length))
    if (accessAt(kept, rule.path) !== rule.access) kept.push(rule);
  return kept;
}

/** Adds what the user allows. That never takes a right away. */
export function withAllowed<T extends Rule>(rules: readonly T[], allowed: readonly T[]): T[] {
  const all = [...rules];
  for (const rule of allowed) if (rule.access === "write" || accessAt(all, rule.path) === "none") all.push(rule);
  return all;
}
