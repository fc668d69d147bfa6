// Looks for agents on PATH. It starts none of them.
import { realpathSync } from "node:fs";
import { delimiter, isAbsolute } from "node:path";
import which from "which";
import type { Env } from "../../util/secrets.ts";
import { BUILT_IN, type Adapter, type Profile } from "./profiles.ts";

export interface InstalledAgent {
  name: string;
  path: string;
  /** Set if the program at `path` needs an adapter that is not installed, and that npx will fetch. */
  adapter: Adapter | null;
}

/** The built-in agents that are installed. The first is the default. */
export function installedAgents(env: Env): InstalledAgent[] {
  return BUILT_IN.flatMap((profile) => findAgent(profile, env) ?? []);
}

export function findAgent({ name, programs, adapter, env: own }: Profile, inherited: Env): InstalledAgent | null {
  const env = { ...inherited, ...own };
  const installedAdapter = adapter && findProgram(adapter.program, env);
  if (installedAdapter) return { name, path: installedAdapter, adapter: null };

  const chosen = adapter && env[adapter.pathVariable];
  for (const program of chosen ? [chosen] : programs) {
    const path = findProgram(program, env);
    // Cursor calls its program `agent`, and so do many others.
    const isNamesake = path && program === "agent" && programs.length > 1 && !/cursor/i.test(realpathSync(path));
    if (path && !isNamesake) return { name, path, adapter: adapter ?? null };
  }
  return null;
}

export function findProgram(program: string, env: Env): string | null {
  // A relative entry would mean another folder in each clone.
  const folders = (env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  if (folders.length === 0 && !isAbsolute(program)) return null;
  return which.sync(program, { path: folders.join(delimiter), nothrow: true });
}
