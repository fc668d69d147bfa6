// A run that lives elsewhere is read from a copy of its state branch, kept outside the repository.
import { join } from "node:path";
import type { Lease } from "../model/lease.ts";
import { readText, writeWhole } from "./files.ts";
import { shortHash, stateFolder } from "./state-folder.ts";
import { Workspace } from "./workspace.ts";

export interface MirrorFacts {
  /** The checkout through which the run is reached. */
  root: string;
  slug: string;
  /** The state branch's commit that was copied. */
  commit: string;
  lease: Lease | null;
  hostUrl: string | null;
}

const FACTS_FILE = "mirror.json";

export const mirrorOf = (root: string, slug: string): Workspace =>
  new Workspace(join(stateFolder(), "mirrors", shortHash(root), slug));

/** Null for a workspace that is no copy. */
export const mirrorFacts = (workspace: Workspace): MirrorFacts | null =>
  JSON.parse(readText(workspace.file(FACTS_FILE)) ?? "null") as MirrorFacts | null;

export const saveMirrorFacts = (workspace: Workspace, facts: MirrorFacts): void =>
  writeWhole(workspace.file(FACTS_FILE), JSON.stringify(facts));
