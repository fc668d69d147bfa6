// What ties a task's agent to a cloud agent. It all comes from the run's record, so any engine finds the same one.
import { createHash } from "node:crypto";
import type { Agent, Usage } from "../../model/schemas/state.ts";
import type { AgentRef } from "../contract.ts";

/** A name-based UUID, in the form that the API asks for. The server refuses a second agent with the same one. */
export function agentIdOf(runId: string, { task, agent }: { task: string; agent: Pick<Agent, "number"> }) {
  const hex = createHash("sha256").update(`${runId}\n${task}\n${agent.number}`).digest("hex");
  return `bc-${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

/** An agent that Cursor's plugin started has an id that is not ours. */
export const cloudIdOf = (runId: string, ref: AgentRef): string => ref.agent.id ?? agentIdOf(runId, ref);

export const isCloudAgentId = (id: string): boolean => id.startsWith("bc-");

export const agentUrl = (agentId: string): string => `https://cursor.com/agents/${agentId}`;

/** The agent's latest run that the record knows of. The engine keeps it as the agent's `session`. */
export interface Session {
  turn: number;
  runId: string;
  /** The agent's usage as reported before this turn. */
  before: Usage;
  /** The same after it; null until the run's outcome has been read. */
  after: Usage | null;
  /** The run may come from an earlier try at the turn, which began at an older commit. */
  isStale: boolean;
  /** The run before this one failed and gave no cause. */
  followsBlank: boolean;
  /** So did this one. */
  isBlank: boolean;
}

export const sessionOf = ({ session }: Agent): Session | null => JSON.parse(session ?? "null") as Session | null;
