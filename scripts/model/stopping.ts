import { ROOT } from "./names.ts";
import type { Row } from "./schemas/state.ts";
import { isAccepted, type Tree } from "./tree.ts";

/** The rows that depend on `row`, directly or through other rows that `passes`. */
export function dependents(tree: Tree, row: Row, passes: (row: Row) => boolean): Row[] {
  const siblings = tree.children(tree.parent(row).name).filter(passes);
  const found = new Set([row]);
  for (const { name } of found) for (const other of siblings) if (other.dependsOn.includes(name)) found.add(other);
  return [...found].slice(1);
}

/** The rows that a `kill` would stop. */
export function killTargets(tree: Tree, { task = ROOT, cascade }: { task?: string; cascade: boolean }): Row[] {
  const row = tree.find(task);
  if (!row) return [];
  const waiting =
    cascade && row.parent !== null && !isAccepted(row) ? dependents(tree, row, (one) => !isAccepted(one)) : [];
  return [row, ...waiting]
    .flatMap((head) => [head, ...tree.descendants(head.name)])
    .filter(({ phase, parent }) => parent !== null && phase !== "ended");
}
