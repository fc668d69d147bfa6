import type { Settings } from "../../model/settings.ts";
import type { Supervisor } from "../../process/supervisor.ts";
import { UserError } from "../../util/errors.ts";
import { withoutEngineKeys, type Env } from "../../util/secrets.ts";
import { acpDriver } from "./acp/acp-driver.ts";
import { commandDriver } from "./command-driver.ts";
import type { Driver } from "./driver.ts";
import { findAgent, findProgram, installedAgents } from "./installed-agents.ts";
import { BUILT_IN, profileNamed } from "./profiles.ts";
import { configuredProviders, providerKeys } from "./provider-keys.ts";

const OTHER_WAYS = "or make any program the agent with --agent-command. `orchestrate demo` needs no agent.";

export interface Surroundings {
  /** What agents inherit. */
  env: Env;
  /** Also holds the secrets that they do not. */
  keys: Env;
  supervisor: Supervisor;
}

/** The agents besides the main one. */
export interface OtherDrivers {
  fallbacks: Driver[];
  verifier: Driver | null;
}

/** Throws a UserError if there is no agent to run. */
export function chooseDriver(settings: Settings, { env, keys, supervisor }: Surroundings): Driver {
  if (settings.agentCommand) {
    const driver = commandDriver(settings.agentCommand, supervisor);
    const usual = providerKeys(null, keys, configuredProviders(env));
    return { ...driver, run: (turn) => driver.run({ ...turn, env: { ...usual, ...turn.env } }) };
  }

  const { name, why } = settings.agent ? { name: settings.agent, why: "as set" } : firstInstalled(env);
  // The verifiers' model is named for the verifiers' agent.
  const { verifier: _theirs, ...rest } = settings.models;
  const models = settings.verifierAgent ? rest : settings.models;
  return namedDriver({ name, why, flag: "--agent" }, { ...settings, models }, { env, keys, supervisor });
}

/** Throws a UserError for one that cannot run, now and not in the night when it is needed. */
export function chooseOthers(settings: Settings, main: Driver, around: Surroundings): OtherDrivers {
  const { fallbackAgents = [], verifierAgent } = settings;
  if (verifierAgent === main.name) {
    throw new UserError(
      `The verifiers' agent ${main.name} is also the agent that does the work.`,
      "Name another with --verifier-agent, or with --agent.",
    );
  }
  const other = (name: string, why: string, flag: string) =>
    namedDriver({ name, why, flag }, { ...settings, models: {} }, around);
  const fallbacks = [...new Set(fallbackAgents)].filter((name) => name !== main.name);
  return {
    fallbacks: fallbacks.map((name) => other(name, "as a fallback", "--fallback-agent")),
    verifier: verifierAgent ? other(verifierAgent, "for verifiers and the audit", "--verifier-agent") : null,
  };
}

function namedDriver(
  { name, why, flag }: { name: string; why: string; flag: string },
  settings: Settings,
  { env, keys, supervisor }: Surroundings,
): Driver {
  const profile = profileNamed(name, settings.agents, withoutEngineKeys(keys, settings.passEnv));
  const installed = findAgent(profile, env);
  if (!installed) {
    const others = installedAgents(env).map((agent) => `use --agent ${agent.name}, `);
    const instead = flag === "--agent" ? `${others[0] ?? ""}${OTHER_WAYS}` : `or name another with ${flag}.`;
    throw new UserError(
      `The agent ${name} is not installed: no program ${profile.programs.join(" or ")} was found.`,
      `Put it on PATH, ${instead}`,
    );
  }
  const { adapter, path } = installed;
  if (adapter && !findProgram("npx", { ...env, ...profile.env })) {
    throw new UserError(
      `The agent ${name} needs an adapter, and there is no npx on PATH to fetch it.`,
      `Install npm, or put ${adapter.program} from ${adapter.package} on PATH.`,
    );
  }

  const own = { ...keys, ...profile.env };
  const ownKeys = providerKeys(settings.agents[name]?.extends ?? name, own, configuredProviders(own));
  return acpDriver({
    description: `${name} (${why}): ${path}${adapter ? `, through ${adapter.package} from npx` : ""}`,
    profile: { ...profile, env: { ...ownKeys, ...profile.env } },
    installed,
    models: settings.models,
    supervisor,
  });
}

function firstInstalled(env: Env): { name: string; why: string } {
  const [name, ...others] = installedAgents(env).map((agent) => agent.name);
  if (!name) {
    throw new UserError(
      `No agent is installed: none of ${BUILT_IN.map((profile) => profile.name).join(", ")} is on PATH.`,
      `Install one, ${OTHER_WAYS}`,
    );
  }
  if (others.length === 0) return { name, why: "the only one installed" };
  return { name, why: `the first installed; --agent also takes ${others.join(", ")}` };
}
