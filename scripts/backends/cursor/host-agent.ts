// The cloud agent that runs a hosted run's engine.
import { Agent } from "@cursor/sdk";
import { must } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";
import { agentUrl } from "./identity.ts";
import { explain, Service, streamCloser, type NewAgent, type RunView } from "./service.ts";

export interface HostAgent {
  agentId: string;
  runId: string;
  url: string;
}

/** Its name must be unique, because that is all that the host can be found by if the reply is lost. */
type NewHost = NewAgent & { prompt: string; env: Record<string, string> };

async function agentsCalled(service: Service, name: string): Promise<string[]> {
  const { items } = await service.once("listAgents", () =>
    Agent.list({ ...service.key, runtime: "cloud", limit: 100 }),
  );
  return items.filter((agent) => agent.name === name && !agent.archived).map(({ agentId }) => agentId);
}

/** The API takes variables only for an agent whose id it chooses itself, so a second try must look for the first. */
export function startHost(keys: Env, { name, repoUrl, branch, prompt, env }: NewHost): Promise<HostAgent> {
  const service = new Service(keys);
  const repos = [{ url: repoUrl, startingRef: branch }];
  const cloud = { repos, workOnCurrentBranch: true, autoCreatePR: false, envVars: env };
  const find = async () => {
    const [agentId] = await service.retrying(() => agentsCalled(service, name));
    return agentId ? { agentId, runId: must(await service.newestRun(agentId), "host's run").id } : null;
  };
  const create = async () => {
    const agent = await Agent.create({ ...service.key, name, cloud });
    try {
      const run = await agent.send(prompt);
      return { agentId: agent.agentId, runId: run.id };
    } finally {
      agent.close();
    }
  };
  let tries = 0;
  return service
    .retrying(async () => (tries++ > 0 ? await find() : null) ?? service.once("create", create))
    .then((started) => ({ ...started, url: agentUrl(started.agentId) }), explain("start the host"));
}

/** Stops each host called `name` but `keptId`. A create whose reply was lost may be listed only after the next try. */
export async function dismissTwins(keys: Env, name: string, keptId: string | undefined): Promise<void> {
  const service = new Service(keys);
  for (const agentId of await agentsCalled(service, name).catch(() => []))
    if (agentId !== keptId) await dismissHost(keys, { agentId });
}

/** A host that was called back has more runs than the one that it was started with. */
async function latestRunOf(service: Service, agentId: string): Promise<RunView> {
  const newest = must(await service.retrying(() => service.newestRun(agentId)), "host's run");
  return newest.status === "running" ? { run: newest, ending: null } : service.read(agentId, newest.id);
}

/** How the host ended, with its last words. Null while it is at work, and if Cursor will not say. */
export async function hostEnding(keys: Env, { agentId }: HostAgent): Promise<string | null> {
  try {
    const { run, ending } = await latestRunOf(new Service(keys), agentId);
    return ending && [ending, run.result].filter(Boolean).join(": ");
  } catch {
    return null;
  }
}

/** Gives a host whose run has ended another, with `text` as its prompt. False if it is at work, or was stopped on purpose. */
export async function callBack(service: Service, agentId: string, text: string): Promise<boolean> {
  const { ending } = await latestRunOf(service, agentId);
  if (ending === null || ending === "cancelled") return false;
  streamCloser(await service.followUp(agentId, { text, model: null }))?.();
  return true;
}

/** Stops the host and archives it, so that it no longer counts against the quota. False if that could not be done. */
export async function dismissHost(keys: Env, { agentId }: Pick<HostAgent, "agentId">): Promise<boolean> {
  try {
    const service = new Service(keys);
    const newest = await service.retrying(() => service.newestRun(agentId));
    if (newest) await service.cancel(agentId, newest.id);
    await service.archive(agentId);
    return true;
  } catch {
    return false;
  }
}
