import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join } from "node:path";
import type { State } from "../model/schemas/state.ts";
import { OwnFolder } from "../process/own-folder.ts";
import type { Env } from "../util/secrets.ts";
import type { Workspace } from "./workspace.ts";

export const homeFolder = (env: Env): string => env.HOME || homedir();

/** The OS's per-user state folder. */
export function stateFolder(env: Env): string {
  if (process.platform === "darwin") return join(homeFolder(env), "Library", "Application Support", "orchestrate");
  return join(env.XDG_STATE_HOME || join(homeFolder(env), ".local", "state"), "orchestrate");
}

export const shortHash = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 12);

/** A run's clones and process records. A copy of the workspace in another checkout gets a folder of its own. */
export function scratchFolder(env: Env, workspace: Workspace, state: Pick<State, "id" | "rootSlug">): string {
  return join(stateFolder(env), "runs", `${state.rootSlug}-${shortHash(`${state.id} ${workspace.path}`)}`);
}

/**
 * What a run keeps in the repository's `.git`, which all its worktrees share and `git clean` leaves alone. The name of
 * a run is taken for as long as this folder is there.
 */
export const gitFolderOf = ({ commonDir }: { commonDir: string }, slug: string): OwnFolder =>
  new OwnFolder(join(commonDir, "orchestrate", "runs", slug), commonDir);

/** Clones that hold work which exists nowhere else. */
export const keptFolder = (env: Env): string => join(stateFolder(env), "kept");
