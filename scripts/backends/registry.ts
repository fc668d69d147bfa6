// The backends, and what each can do. Their code is loaded only for a run that uses it.
import { withDefaults, type BackendName, type Overrides, type Settings } from "../model/settings.ts";
import { UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import type { Backend, BackendParts, Capabilities } from "./contract.ts";

interface BackendKind extends Capabilities {
  create(parts: BackendParts): Promise<Backend>;
}

const elsewhere = { sharesMachine: false, outlivesEngine: true, needsRemote: true, maxParallel: 8 };

const BACKENDS: Record<BackendName, BackendKind> = {
  local: {
    sharesMachine: true,
    outlivesEngine: false,
    needsRemote: false,
    agentsPush: false,
    hasCloudAgents: false,
    maxParallel: 4,
    create: async (parts) => (await import("./local/local-backend.ts")).localBackend(parts),
  },
  cursor: {
    ...elsewhere,
    agentsPush: true,
    hasCloudAgents: true,
    create: async (parts) => new (await import("./cursor/cursor-backend.ts")).CursorBackend(parts),
  },
  temporal: {
    ...elsewhere,
    agentsPush: false,
    hasCloudAgents: false,
    create: async (parts) => new (await import("./temporal/temporal-backend.ts")).TemporalBackend(parts),
  },
};

/** The one that `hasCloudAgents`. */
export const CLOUD_BACKEND: BackendName = "cursor";

/** Such an id leads nowhere, so a view need not show it. */
export const isLocalAgentId = (id: string): boolean => id.startsWith("local-");

export const capabilitiesOf = ({ backend }: { backend: BackendName }): Capabilities => BACKENDS[backend];

export const createBackend = (parts: BackendParts): Promise<Backend> => BACKENDS[parts.settings.backend].create(parts);

const namesOthers = ({ fallbackAgents, verifierAgent }: Overrides) => !!fallbackAgents?.length || !!verifierAgent;

/** Only the local backend can choose a turn's agent. Elsewhere a flag that names one is refused, and a key gets a notice. */
export function otherAgentNotices(settings: Settings): string[] {
  const { backend, fallbackAgents, verifierAgent, sources } = settings;
  if (BACKENDS[backend].sharesMachine) return [];
  const why = BACKENDS[backend].hasCloudAgents
    ? "Cursor's cloud runs only its own agent"
    : "each runner chooses its own agent";
  const named = [
    ...(fallbackAgents?.length ? [["fallbackAgents", "--fallback-agent"] as const] : []),
    ...(verifierAgent ? [["verifierAgent", "--verifier-agent"] as const] : []),
  ];
  return named.map(([key, flag]) => {
    if (sources?.[key] === "file") return `${key} in orchestrate.json has no effect in this run, since ${why}.`;
    throw new UserError(`${flag} needs the local backend, since ${why}.`, "Leave it out, or give --backend local.");
  });
}

/** The file's settings, less any choice of place that would leave one of the `given` ones without effect. */
export function yieldingTo(given: Overrides, file: Overrides): Overrides {
  const { backend, host, ...rest } = file;
  if (given.agent || given.agentCommand || namesOthers(given)) return rest;
  const hasCloudAgents = (name: BackendName | undefined) => !name || BACKENDS[name].hasCloudAgents;
  return {
    ...rest,
    ...(backend && (given.host !== "cloud" || hasCloudAgents(backend)) && { backend }),
    ...(host && hasCloudAgents(given.backend) && { host }),
  };
}

/** Chooses the backend where none is set, says why, and fills in the defaults, one of which depends on it. */
export function completeSettings(chosen: Overrides, facts: { keys?: Env; hasRemote?: boolean } = {}) {
  const pick = (backend: BackendName, why: string, isInferred = false) => ({
    settings: withDefaults(
      isInferred ? { ...chosen, sources: { ...chosen.sources, backend: "inferred" } } : chosen,
      backend,
      BACKENDS[backend].maxParallel,
    ),
    notice: `backend: ${backend} (${why})`,
  });
  if (chosen.backend) return pick(chosen.backend, "as set");
  if (chosen.host === "cloud") return pick("cursor", "the host is the cloud");
  if (chosen.agent || chosen.agentCommand || namesOthers(chosen)) return pick("local", "an agent is named");
  if (!facts.keys?.CURSOR_API_KEY) return pick("local", "CURSOR_API_KEY is not set");
  if (!facts.hasRemote) return pick("local", "the repository has no remote");
  return pick("cursor", "CURSOR_API_KEY is set and the repository has a remote", true);
}
