// local.json: what belongs to a run, and must stay on this machine. Only the user may read it.
import { readJson } from "./files.ts";
import { settingsOfFormat1 } from "./migrate.ts";
import type { Workspace } from "./workspace.ts";

export const LOCAL_FILE = "local.json";

export interface LocalFacts {
  /** The repository of a workspace that lies outside it. */
  repo?: string | undefined;
  /** By placeholder; see `Vault`. */
  secrets?: Record<string, string>;
  /** See `Repository`. They are kept for readers, which do not start git. */
  publicValues?: string[] | undefined;
}

/** A file that is missing or damaged holds nothing, and `resume` then asks for what it needs. */
export function readLocalFacts(workspace: Workspace): LocalFacts {
  const facts = readJson<LocalFacts>(workspace.file(LOCAL_FILE), workspace.fs) ?? {
    repo: settingsOfFormat1(workspace)?.repo,
  };
  const secrets = Object.entries(facts.secrets ?? {}).filter(([, value]) => typeof value === "string");
  const publicValues = Array.isArray(facts.publicValues) ? facts.publicValues : undefined;
  return {
    repo: typeof facts.repo === "string" ? facts.repo : undefined,
    secrets: Object.fromEntries(secrets),
    publicValues,
  };
}

export function saveLocalFacts(workspace: Workspace, changes: LocalFacts): void {
  const text = `${JSON.stringify({ ...readLocalFacts(workspace), ...changes }, null, 2)}\n`;
  workspace.fs.write(workspace.file(LOCAL_FILE), text, { flush: true, mode: 0o600 });
}
