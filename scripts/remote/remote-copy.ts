// A run that lives elsewhere is read from a copy of its state branch, kept outside the repository.
import { readJson } from "../store/files.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Lease } from "./lease.ts";

export interface CopyFacts {
  /** The checkout through which the run is reached. */
  root: string;
  slug: string;
  /** The state branch's commit that was copied. */
  commit: string;
  lease: Lease | null;
  hostUrl: string | null;
}

const FACTS_FILE = "mirror.json";

/** Null for a workspace that is no copy, in which a file of this name is the user's. */
export function copyFacts(workspace: Workspace): CopyFacts | null {
  const facts = readJson<CopyFacts>(workspace.file(FACTS_FILE));
  const [mirrors, , slug] = workspace.path.split("/").slice(-3);
  return facts?.root && mirrors === "mirrors" && slug === facts.slug ? facts : null;
}

export const saveCopyFacts = (workspace: Workspace, facts: CopyFacts): void =>
  workspace.folder.write(FACTS_FILE, JSON.stringify(facts));
