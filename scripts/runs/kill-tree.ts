// Cancels a run's cloud agents, with nothing of the run but its pushed branches.
import { agentIdOf, isCloudAgentId } from "../backends/cursor/identity.ts";
import { pusherFor } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import { branchOf, ROOT } from "../model/names.ts";
import { allTasks, belowAgent, crawlTree, unlistedRows, type CrawledRow } from "../remote/crawl.ts";
import { postRequest } from "../remote/inbox.ts";
import { holderOf } from "../remote/lease.ts";
import { aliveUntil, fetchRun } from "../remote/remote-run.ts";
import { keysFor, maskFor } from "../store/settings.ts";
import { errorMessage, EXIT, UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";
import { nameOf, type Caller } from "./caller.ts";
import { repositoryFrom } from "./locate.ts";

export interface KillTreeOptions {
  repo: string;
  branch: string;
  slug: string;
  fetch: boolean;
  yes?: boolean;
  agentId?: string;
}

interface Target {
  name: string;
  agentId: string;
  runId: string | null;
  /** The pushed state shows it at work. */
  isKnown: boolean;
}

/** Null if no cloud agent is running. */
export async function killTree(caller: Caller, options: KillTreeOptions) {
  const { repo, branch, slug } = options;
  const repository = await repositoryFrom(caller, repo);
  const keys = keysFor(repository);
  if (!keys.CURSOR_API_KEY?.trim())
    throw new UserError("CURSOR_API_KEY is not set.", "Set it to the key that started the run.");
  const tree = await crawlTree({ repository, fetches: options.fetch, descends: ["running"] }, branch, slug);
  if (tree.problem) caller.onNotice(`${slug}: ${tree.problem} on ${tree.branch}`);
  const all: CrawledRow[] = [...(tree.root ? [tree.root] : []), ...allTasks(tree.tasks)];
  if (tree.id !== null && options.fetch) all.push(...unlistedRows(await pushedNames(caller, repository, slug), all));
  const rows = options.agentId === undefined ? all : belowAgent(all, options.agentId);
  if (rows.length === 0 && options.agentId !== undefined) {
    const cause = `No agent of ${slug} has the id ${options.agentId}.`;
    throw new UserError(cause, "`orchestrate crawl` lists their ids.", EXIT.failed);
  }
  const isCloud = !all.some(({ agentId }) => agentId && !isCloudAgentId(agentId));
  const targets = tree.id !== null && !isCloud ? [] : rows.flatMap((row) => targetsOf(row, tree.id));
  if (targets.length === 0) return null;
  if (!options.yes) {
    const lines = targets.map(({ name, agentId, isKnown }) => `  ${name} ${isKnown ? agentId : "(if it has started)"}`);
    throw new UserError(`This would stop:\n${lines.join("\n")}`, "Add -y to do it.", EXIT.failed);
  }

  const outcomes = await cancelAll(caller, keys, targets);
  const head = rows.find(({ agentId }) => agentId === options.agentId)?.name ?? ROOT;
  if (tree.id !== null && options.fetch)
    await tellEngine(caller, repository, slug, head).catch((error: unknown) => caller.onNotice(errorMessage(error)));
  return outcomes;
}

async function pushedNames(caller: Caller, repository: Repository, slug: string): Promise<string[]> {
  const prefix = branchOf(slug, "");
  try {
    return [...(await pusherFor(repository).list(prefix)).keys()].map((branch) => branch.slice(prefix.length));
  } catch (error) {
    caller.onNotice(`Tasks that the pushed state does not list may be missed: ${errorMessage(error)}`);
    return [];
  }
}

/** Our agents' ids follow from the run's, so one that has started since the last push is found too. */
function targetsOf(row: CrawledRow, runId: string | null): Target[] {
  const { name, status, agentId, phase } = row;
  if (runId === null)
    return status === "running" && agentId && row.runId ? [{ name, agentId, runId: row.runId, isKnown: true }] : [];
  if (phase === "ended") return [];
  const number = row.hasAgent ? row.agents : row.agents + 1;
  return [
    { name, agentId: agentIdOf(runId, { task: name, agent: { number } }), runId: null, isKnown: phase === "turn" },
  ];
}

async function cancelAll(
  caller: Caller,
  keys: Env,
  targets: Target[],
): Promise<{ killed: string[]; failed: string[] }> {
  const { cancelCloudRun, Service } = await import("../backends/cursor/service.ts");
  const service = new Service(keys);
  const outcomes = { killed: [] as string[], failed: [] as string[] };
  const cancel = async ({ name, agentId, runId }: Target) => {
    try {
      if (await cancelCloudRun(service, agentId, runId)) outcomes.killed.push(agentId);
    } catch (error) {
      outcomes.failed.push(agentId);
      caller.onNotice(`${name}: ${oneLine(errorMessage(error), 400)}`);
    }
  };
  await Promise.all(targets.map(cancel));
  return outcomes;
}

/** A live engine would have its planners replace the agents. */
async function tellEngine(caller: Caller, repository: Repository, slug: string, task: string): Promise<void> {
  const lease = (await fetchRun(repository, slug))?.lease;
  if (!lease || aliveUntil(lease) <= Date.now()) return;
  if (!lease.beats)
    return caller.onNotice(
      `The run has ${holderOf(lease)}, which may start new agents. \`orchestrate kill\` there stops it.`,
    );
  const request = { type: "kill", task, cascade: true, by: nameOf(caller) } as const;
  await postRequest(repository, slug, request, maskFor(repository, null));
  caller.onNotice("The run's engine has been asked to stop these tasks too.");
}
