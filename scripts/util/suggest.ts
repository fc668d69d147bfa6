import { distance } from "fastest-levenshtein";
import { listSome } from "./text.ts";

/** The end of an error about an unknown name: the nearest valid one, or else the choices. */
export function suggest(name: string, valid: readonly string[]): string {
  const wanted = name.toLowerCase();
  let best: { name: string; edits: number } | undefined;
  for (const candidate of valid) {
    const lower = candidate.toLowerCase();
    const contained = Math.min(wanted.length, lower.length) > 3 && (lower.includes(wanted) || wanted.includes(lower));
    const edits = Math.min(distance(wanted, lower), contained ? 2 : Infinity);
    if (!best || edits < best.edits) best = { name: candidate, edits };
  }
  if (!best) return "There are none.";
  if (best.edits < name.length && best.edits <= Math.max(2, name.length / 3)) return `Did you mean "${best.name}"?`;
  return `Valid: ${listSome(valid, 25)}.`;
}
