// Commands that people and agents both use learn from the environment which of the two is calling.
import { readRun } from "../../runs/read.ts";
import type { Workspace } from "../../store/workspace.ts";

export interface CallerFlags {
  workspace?: string;
  sender?: string;
  agentId?: string;
}

/** Null for a person. */
export const callingTask = (): string | null => process.env.ORCHESTRATE_TASK || null;

export const callerWorkspace = async (flags: CallerFlags): Promise<Workspace> =>
  (await readRun(flags.workspace ?? (process.env.ORCHESTRATE_WORKSPACE || undefined))).workspace;
