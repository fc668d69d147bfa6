// The cloud agent that runs a hosted run's engine.
import { Agent } from "@cursor/sdk";
import type { HostAgent } from "../../remote/inbox.ts";
import { must } from "../../util/errors.ts";
import { once, retrying } from "./calls.ts";
import { agentUrl } from "./identity.ts";
import { explain, Service } from "./service.ts";

export interface NewHost {
  apiKey: string;
  /** Unique, because it is all that the host can be found by if the reply is lost. */
  name: string;
  repoUrl: string;
  branch: string;
  prompt: string;
  env: Record<string, string>;
}

async function agentsCalled(apiKey: string, name: string): Promise<string[]> {
  const { items } = await once(() => Agent.list({ apiKey, runtime: "cloud", limit: 100 }));
  return items.filter((agent) => agent.name === name && !agent.archived).map(({ agentId }) => agentId);
}

/** The API takes variables only for an agent whose id it chooses itself, so a second try must look for the first. */
export function startHost({ apiKey, name, repoUrl, branch, prompt, env }: NewHost): Promise<HostAgent> {
  const repos = [{ url: repoUrl, startingRef: branch }];
  const cloud = { repos, workOnCurrentBranch: true, autoCreatePR: false, envVars: env };
  const find = async () => {
    const [agentId] = await retrying(() => agentsCalled(apiKey, name));
    return agentId ? { agentId, runId: must(await new Service(apiKey).newestRun(agentId), "host's run").id } : null;
  };
  const create = async () => {
    const agent = await Agent.create({ apiKey, name, cloud });
    try {
      const run = await agent.send(prompt);
      return { agentId: agent.agentId, runId: run.id };
    } finally {
      agent.close();
    }
  };
  let tries = 0;
  return retrying(async () => (tries++ > 0 ? await find() : null) ?? once(create)).then(
    (started) => ({ ...started, url: agentUrl(started.agentId) }),
    explain("start the host"),
  );
}

/** Stops each host called `name` but `keptId`. A create whose reply was lost may be listed only after the next try. */
export async function dismissTwins(apiKey: string, name: string, keptId: string | undefined): Promise<void> {
  for (const agentId of await agentsCalled(apiKey, name).catch(() => [])) {
    const run = agentId === keptId ? null : await new Service(apiKey).newestRun(agentId).catch(() => null);
    if (run) await dismissHost(apiKey, { agentId, runId: run.id, url: agentUrl(agentId) });
  }
}

/** How the host ended, with its last words. Null while it is at work, and if Cursor will not say. */
export async function hostEnding(apiKey: string | undefined, { agentId, runId }: HostAgent): Promise<string | null> {
  try {
    const { run, ending } = await new Service(apiKey).read(agentId, runId);
    return ending && [ending, run.result].filter(Boolean).join(": ");
  } catch {
    return null;
  }
}

/** Stops the host and frees its place. False if that could not be done. */
export async function dismissHost(apiKey: string | undefined, { agentId, runId }: HostAgent): Promise<boolean> {
  try {
    const service = new Service(apiKey);
    await service.cancel(agentId, runId);
    await service.archive(agentId);
    return true;
  } catch {
    return false;
  }
}
