// A run that lives elsewhere is read from a copy of its state branch, kept outside the repository.
import { join } from "node:path";
import { readJson, writeWhole } from "../store/files.ts";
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

/** Null for a workspace that is no copy. */
export const copyFacts = (workspace: Workspace): CopyFacts | null => readJson<CopyFacts>(workspace.file(FACTS_FILE));

export const saveCopyFacts = (workspace: Workspace, facts: CopyFacts): void =>
  writeWhole(workspace.file(FACTS_FILE), JSON.stringify(facts));
