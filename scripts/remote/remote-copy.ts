// A run that lives elsewhere is read from a copy of its state branch, kept outside the repository.
import { join } from "node:path";
import { readJson } from "../store/files.ts";
import type { Checkout } from "../store/settings.ts";
import { shortHash, stateFolder } from "../store/state-folder.ts";
import { Workspace } from "../store/workspace.ts";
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

export const remoteCopyOf = ({ root, env }: Checkout, slug: string): Workspace =>
  new Workspace(join(stateFolder(env), "mirrors", shortHash(root), slug));

/** Null for a workspace that is no copy, in which a file of this name is the user's. */
export function copyFacts(workspace: Workspace): CopyFacts | null {
  const facts = readJson<CopyFacts>(workspace.file(FACTS_FILE));
  return facts?.root && workspace.path.endsWith(join("mirrors", shortHash(String(facts.root)), String(facts.slug)))
    ? facts
    : null;
}

export const saveCopyFacts = (workspace: Workspace, facts: CopyFacts): void =>
  workspace.folder.write(FACTS_FILE, JSON.stringify(facts));
