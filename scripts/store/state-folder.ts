import { createHash } from "node:crypto";
import { join } from "node:path";
import envPaths from "env-paths";
import type { State } from "../model/schemas/state.ts";
import type { Workspace } from "./workspace.ts";

/** The OS's per-user state folder: on Linux, `$XDG_STATE_HOME/orchestrate`. */
export function stateFolder(): string {
  const paths = envPaths("orchestrate", { suffix: "" });
  return process.platform === "linux" ? paths.log : paths.data;
}

export const shortHash = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 12);

/** A run's clones and process records. A copy of the workspace in another checkout gets a folder of its own. */
export function scratchFolder(workspace: Workspace, state: Pick<State, "id" | "rootSlug">): string {
  return join(stateFolder(), "runs", `${state.rootSlug}-${shortHash(`${state.id} ${workspace.path}`)}`);
}

/** Clones that hold work which exists nowhere else. */
export const keptFolder = (): string => join(stateFolder(), "kept");
