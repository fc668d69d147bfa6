import type { AgentProfile, Config } from "./schemas/config.ts";

export interface Limits {
  maxParallel: number;
  maxAgents: number;
  maxCostUsd?: number;
  maxPlannerTurns: number;
  maxDepth: number;
  timeoutSec: number;
  checkTimeoutSec: number;
}

/** What flags can set beyond orchestrate.json. */
export interface Overrides extends Config {
  /** From --check. Unlike the config's, these must pass at the end even if they were red on the base. */
  requiredChecks?: string[];
  /** The repository of a workspace that lies outside it. */
  repo?: string;
  push?: boolean;
  pr?: boolean;
  failFast?: boolean;
  dispatcherName?: string;
}

export interface Settings extends Overrides {
  backend: NonNullable<Config["backend"]>;
  agents: Record<string, AgentProfile>;
  models: NonNullable<Config["models"]>;
  checks: string[];
  requiredChecks: string[];
  copy: string[];
  passEnv: string[];
  limits: Limits;
}

export const DEFAULT_LIMITS = {
  maxAgents: 200,
  maxPlannerTurns: 20,
  maxDepth: 3,
  timeoutSec: 7200,
  checkTimeoutSec: 1800,
} as const;

/** Later layers win. A layer that names an agent in one way drops one named in the other way below it. */
export function layerSettings(...layers: Overrides[]): Overrides {
  let merged: Overrides = {};
  for (const layer of layers) {
    const { agent: _agent, agentCommand: _agentCommand, ...withoutAgent } = merged;
    merged = {
      ...(layer.agent || layer.agentCommand ? withoutAgent : merged),
      ...layer,
      agents: { ...merged.agents, ...layer.agents },
      models: { ...merged.models, ...layer.models },
      limits: { ...merged.limits, ...layer.limits },
      slack: { ...merged.slack, ...layer.slack },
      temporal: { ...merged.temporal, ...layer.temporal },
    };
  }
  return merged;
}

export function withDefaults(chosen: Overrides, backend: Settings["backend"]): Settings {
  const limits = { maxParallel: backend === "local" ? 4 : 8, ...DEFAULT_LIMITS, ...chosen.limits };
  return { agents: {}, models: {}, checks: [], requiredChecks: [], copy: [], passEnv: [], ...chosen, backend, limits };
}

export function chooseBackend(chosen: Overrides, facts: { hasCursorKey: boolean; hasRemote: boolean }) {
  const pick = (backend: Settings["backend"], why: string) => ({ backend, why });
  if (chosen.backend) return pick(chosen.backend, "as set");
  if (chosen.host === "cloud") return pick("cursor", "the host is the cloud");
  if (chosen.agent || chosen.agentCommand) return pick("local", "an agent is named");
  if (!facts.hasCursorKey) return pick("local", "CURSOR_API_KEY is not set");
  if (!facts.hasRemote) return pick("local", "the repository has no remote");
  return pick("cursor", "CURSOR_API_KEY is set and the repository has a remote");
}
