// The record beside an agent's clone, from which a later engine can save a cut-off turn's edits.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Leftover } from "../git/leftovers.ts";
import type { OwnFolder } from "../process/own-folder.ts";
import { readText } from "../store/files.ts";

export interface CloneAssignment {
  agent: string;
  branch: string;
  /** Planners and verifiers leave nothing that is needed later. */
  keepsFiles: boolean;
  /** The last commit that is safe in the repository. */
  commit: string;
  /** What was saved beside that commit. */
  leftovers?: Leftover[];
  /** An agent has been at work since that commit was saved. */
  unsaved: boolean;
  setup: string | null;
  /** `ClonePreparer.keyOf` the last `setup` that passed. */
  setupKey?: string | null;
  /** When `setup` and the copying were done, in ms. What has changed since is the agent's doing. */
  preparedAt?: number;
  /** What `setup` left for `git add` to find, with each file's stamp. It is committed only if the agent touches it. */
  furnished: [string, string][];
  /** Those of them that git tracks, each with a digest of its content. */
  rewritten?: [string, string][];
  mayHoldRepositories: boolean;
}

/**
 * It is kept twice, since without it nobody can tell the agent's work from what `setup` did. Neither ends in `.json`,
 * which Node's `require` would take for the clone's own folder.
 */
const recordsOf = (clone: string) => [`${clone}.record`, `${clone}.spare`];

/** Where a stored run may have it. */
const formerRecordOf = (clone: string) => `${clone}.json`;

/** Null if the clone is free. */
export function readAssignment(pool: OwnFolder, clone: string): CloneAssignment | "damaged" | null {
  const path = join(pool.path, clone);
  const files = [...recordsOf(path), formerRecordOf(path)].filter((file) => existsSync(file));
  return files.length === 0 ? null : (files.map(parse).find((one) => one !== null) ?? "damaged");
}

export function writeAssignment(pool: OwnFolder, clone: string, assignment: CloneAssignment | null): void {
  for (const name of recordsOf(clone).toReversed()) {
    if (assignment) pool.write(name, JSON.stringify(assignment));
    else pool.remove(name);
  }
  pool.remove(formerRecordOf(clone));
}

function parse(file: string): CloneAssignment | null {
  try {
    const record = JSON.parse(readText(file) ?? "") as CloneAssignment;
    const isWhole =
      [record.agent, record.branch].every((text) => typeof text === "string") &&
      [record.keepsFiles, record.unsaved].every((flag) => typeof flag === "boolean") &&
      [record, ...(record.leftovers ?? [])].every(({ commit }) => /^[0-9a-f]{40,}$/.test(commit)) &&
      [...record.furnished, ...(record.rewritten ?? [])].every((pair) => Array.isArray(pair));
    return isWhole ? record : null;
  } catch {
    // It is no JSON, or has the wrong shape.
    return null;
  }
}
