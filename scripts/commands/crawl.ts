// `crawl` and `kill-tree`, which need nothing of a run but its pushed branches.
import { agentIdOf } from "../backends/cursor/identity.ts";
import { pusherFor } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import { branchOf, ROOT } from "../model/names.ts";
import {
  allTasks,
  belowAgent,
  crawlTree,
  unlistedRows,
  type Crawled,
  type CrawledRow,
  type CrawledTask,
} from "../remote/crawl.ts";
import { postRequest } from "../remote/inbox.ts";
import { holderOf } from "../remote/lease.ts";
import { aliveUntil, fetchRun } from "../remote/remote-run.ts";
import { repositoryFrom } from "../runs/locate.ts";
import { keysFor } from "../runs/settings.ts";
import { maskFor } from "../store/settings.ts";
import { errorMessage, EXIT, UserError } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { print, printJson, say } from "./output.ts";

export interface CrawlFlags {
  fetch: boolean;
  json?: boolean;
}

export interface KillTreeFlags extends CrawlFlags {
  yes?: boolean;
  agentId?: string;
}

export async function crawl(repo: string, branch: string, slug: string, flags: CrawlFlags): Promise<void> {
  const repository = await repositoryFrom(repo);
  const tree = await crawlTree({ repository, fetches: flags.fetch, descends: ["running", "handed-off"] }, branch, slug);
  if (flags.json) printJson(tree);
  else print(treeLines(tree, "").join("\n"));
}

function treeLines({ slug, branch, problem, id, tasks }: Crawled, indent: string): string[] {
  const count = id === null ? tasks.length : allTasks(tasks).length;
  const title = `${indent}${oneLine(slug)}/  (${problem ?? `${count} tasks`}, on ${oneLine(branch)})`;
  return [title, ...tasks.flatMap((task) => taskLines(task, `${indent}  `))];
}

function taskLines(task: CrawledTask, indent: string): string[] {
  const { name, type, status, agentId, parentAgentId, children, below } = task;
  const cells = [name, type, status, agentId ?? "-", parentAgentId ? `parent=${parentAgentId}` : ""];
  const line = cells.map((cell, index) => oneLine(cell).padEnd([28, 11, 11][index] ?? 0)).join(" ");
  return [
    indent + line.trimEnd(),
    ...children.flatMap((child) => taskLines(child, `${indent}  `)),
    ...(below ? treeLines(below, `${indent}  `) : []),
  ];
}

interface Target {
  name: string;
  agentId: string;
  runId: string | null;
  /** The pushed state shows it at work. */
  isKnown: boolean;
}

export async function killTree(repo: string, branch: string, slug: string, flags: KillTreeFlags): Promise<void> {
  const repository = await repositoryFrom(repo);
  const apiKey = keysFor(repository.root).CURSOR_API_KEY;
  if (!apiKey?.trim()) throw new UserError("CURSOR_API_KEY is not set.", "Set it to the key that started the run.");
  const tree = await crawlTree({ repository, fetches: flags.fetch, descends: ["running"] }, branch, slug);
  if (tree.problem) say(`${slug}: ${tree.problem} on ${tree.branch}`);
  const all: CrawledRow[] = [...(tree.root ? [tree.root] : []), ...allTasks(tree.tasks)];
  if (tree.id !== null && flags.fetch) all.push(...unlistedRows(await pushedNames(repository, slug), all));
  const rows = flags.agentId === undefined ? all : belowAgent(all, flags.agentId);
  if (rows.length === 0 && flags.agentId !== undefined) {
    const cause = `No agent of ${slug} has the id ${flags.agentId}.`;
    throw new UserError(cause, "`orchestrate crawl` lists their ids.", EXIT.failed);
  }
  const isCloud = !all.some(({ agentId }) => agentId && !agentId.startsWith("bc-"));
  const targets = tree.id !== null && !isCloud ? [] : rows.flatMap((row) => targetsOf(row, tree.id));
  if (targets.length === 0) {
    if (flags.json) return printJson({ killed: [], failed: [] });
    return print("nothing to kill: no cloud agent is running");
  }
  if (!flags.yes) {
    const lines = targets.map(({ name, agentId, isKnown }) => `  ${name} ${isKnown ? agentId : "(if it has started)"}`);
    throw new UserError(`This would stop:\n${lines.join("\n")}`, "Add -y to do it.", EXIT.failed);
  }

  const outcomes = await cancelAll(apiKey, targets);
  const head = rows.find(({ agentId }) => agentId === flags.agentId)?.name ?? ROOT;
  if (tree.id !== null && flags.fetch)
    await tellEngine(repository, slug, head).catch((error: unknown) => say(errorMessage(error)));
  if (flags.json) printJson(outcomes);
  else print(`killed ${outcomes.killed.length} cloud agent(s); ${outcomes.failed.length} failed.`);
}

async function pushedNames(repository: Repository, slug: string): Promise<string[]> {
  const prefix = branchOf(slug, "");
  try {
    return [...(await pusherFor(repository).list(prefix)).keys()].map((branch) => branch.slice(prefix.length));
  } catch (error) {
    say(`Tasks that the pushed state does not list may be missed: ${errorMessage(error)}`);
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

async function cancelAll(apiKey: string, targets: Target[]): Promise<{ killed: string[]; failed: string[] }> {
  const { cancelCloudRun } = await import("../backends/cursor/service.ts");
  const outcomes = { killed: [] as string[], failed: [] as string[] };
  const cancel = async ({ name, agentId, runId }: Target) => {
    try {
      if (await cancelCloudRun({ apiKey, agentId, runId })) outcomes.killed.push(agentId);
    } catch (error) {
      outcomes.failed.push(agentId);
      say(`${name}: ${oneLine(errorMessage(error), 400)}`);
    }
  };
  await Promise.all(targets.map(cancel));
  return outcomes;
}

/** A live engine would have its planners replace the agents. */
async function tellEngine(repository: Repository, slug: string, task: string): Promise<void> {
  const lease = (await fetchRun(repository, slug))?.lease;
  if (!lease || aliveUntil(lease) <= Date.now()) return;
  if (!lease.beats)
    return say(`The run has ${holderOf(lease)}, which may start new agents. \`orchestrate kill\` there stops it.`);
  const request = { type: "kill", task, cascade: true, by: process.env.USER || "operator" } as const;
  await postRequest(repository, slug, request, maskFor(repository.root, null));
  say("The run's engine has been asked to stop these tasks too.");
}
