// A run's tree from pushed branches alone, in our layout or in that of Cursor's plugin.
import { listRefs } from "../git/branches.ts";
import { readFile } from "../git/file-tree.ts";
import { isAncestor } from "../git/history.ts";
import { fetchedRefOf, pusherFor } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import { branchOf, ROOT, WORKSPACES } from "../model/names.ts";
import { GitError, UserError } from "../util/errors.ts";
import { stateBranchOf } from "./state-branch.ts";

export interface Crawled {
  slug: string;
  branch: string;
  /** Why there are no tasks to show. */
  problem: string | null;
  /** The run's id and its root planner, in our layout. */
  id: string | null;
  root: CrawledRow | null;
  tasks: CrawledTask[];
}

export interface CrawledRow {
  name: string;
  type: string;
  status: string;
  agentId: string | null;
  runId: string | null;
  parentAgentId: string | null;
  /** These four are ours alone. The plugin keeps a subplanner's tasks in a file of their own. */
  parent: string | null;
  phase: string | null;
  /** How many agents the task has had, and whether the last is still its own. */
  agents: number;
  hasAgent: boolean;
}

/** A subplanner of ours has `children`. One of the plugin's has a state of its own, `below`. */
export type CrawledTask = CrawledRow & { children: CrawledTask[]; below: Crawled | null };

interface Crawl {
  repository: Repository;
  fetches: boolean;
  /** The statuses of the plugin's subplanners that are followed. */
  descends: readonly string[];
}

export async function crawlTree(crawl: Crawl, branch: string, slug: string): Promise<Crawled> {
  try {
    const original = await visit(crawl, branch, slug, []);
    const text = original.problem && (await pushedFile(crawl, stateBranchOf(slug), "state.json"));
    return text ? await describe(crawl, { branch: stateBranchOf(slug), slug, text }, []) : original;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    throw new UserError(error.message, "Check that `git fetch` works there, or add --no-fetch.");
  }
}

async function visit(crawl: Crawl, branch: string, slug: string, above: string[]): Promise<Crawled> {
  const path = `${WORKSPACES}/${slug}/state.json`;
  if (above.includes(`${branch} ${slug}`)) return unread(branch, slug, "a cycle: it is shown above");
  const text = await pushedFile(crawl, branch, path);
  return text === null ? unread(branch, slug, `no ${path}`) : describe(crawl, { branch, slug, text }, above);
}

async function describe(
  crawl: Crawl,
  { branch, slug, text }: { branch: string; slug: string; text: string },
  above: string[],
): Promise<Crawled> {
  const state = parseCrawledState(text);
  if (!state) return unread(branch, slug, "its state.json cannot be read");
  const tasks = await Promise.all(
    state.rows.map(async (row): Promise<CrawledTask> => {
      const isFollowed = state.id === null && row.type === "subplanner" && crawl.descends.includes(row.status);
      const trail = [...above, `${branch} ${slug}`];
      const below = isFollowed ? await visit(crawl, branchOf(slug, row.name), row.name, trail) : null;
      return { ...row, children: [], below };
    }),
  );
  const top: CrawledTask[] = [];
  // A planner's row comes before its tasks' rows, so no state can make this a cycle.
  const lists = new Map([[ROOT, top]]);
  for (const task of tasks) {
    (lists.get(task.parent ?? ROOT) ?? top).push(task);
    lists.set(task.name, task.children);
  }
  return { slug, branch, problem: null, id: state.id, root: state.root, tasks: top };
}

function unread(branch: string, slug: string, problem: string): Crawled {
  return { slug, branch, problem, id: null, root: null, tasks: [] };
}

async function pushedFile({ repository, fetches }: Crawl, branch: string, path: string): Promise<string | null> {
  const tip = fetches ? await pusherFor(repository).fetch(branch) : await lastFetched(repository, branch);
  return tip && readFile(repository.git, tip, path);
}

/** By us or by the user, whichever is newer. */
async function lastFetched({ git, remote }: Repository, branch: string): Promise<string | null> {
  const names = [fetchedRefOf(branch), `refs/remotes/${remote?.name}/${branch}`];
  const refs = await listRefs(git, ...names);
  const [ours, theirs] = names.map((name) => refs.get(name));
  return (ours && theirs && (await isAncestor(git, ours, theirs)) ? theirs : (ours ?? theirs)) ?? null;
}

export const allTasks = (tasks: readonly CrawledTask[]): CrawledTask[] =>
  tasks.flatMap((task) => [task, ...allTasks([...task.children, ...(task.below?.tasks ?? [])])]);

/** Null if the text is no state at all. Rows that make no sense are skipped. The plugin's state has no `id`. */
function parseCrawledState(text: string) {
  try {
    const { id, root, tasks, audit } = JSON.parse(text) as Record<string, unknown> & { tasks: unknown[] };
    const [rootRow = null] = rowOf(root);
    return {
      id: rootRow?.name === ROOT ? textOf(id) : null,
      root: rootRow,
      rows: tasks.concat([audit]).flatMap(rowOf),
    };
  } catch {
    return null;
  }
}

const textOf = (value: unknown): string | null => (typeof value === "string" && value ? value : null);

function rowOf(value: unknown): CrawledRow[] {
  const row = (value ?? {}) as Record<string, unknown>;
  const [name, type, status] = [row.name, row.type, row.status].map(textOf);
  if (!name || !type || !status) return [];
  const ids = { agentId: textOf(row.agentId), runId: textOf(row.runId), parentAgentId: textOf(row.parentAgentId) };
  const ours = { parent: textOf(row.parent), phase: textOf(row.phase), agents: Number(row.agents) || 0 };
  return [{ name, type, status, ...ids, ...ours, hasAgent: !!row.agent }];
}

/**
 * Tasks that were planned after the state was pushed. Their branches tell of them, since each is pushed before its
 * agent starts. `names` are those under `orch/<slug>/`.
 */
export function unlistedRows(names: readonly string[], rows: readonly CrawledRow[]): CrawledRow[] {
  const ids = new Set(names.flatMap((name) => /^[a-z0-9.-]+(?=$|_planner\d+$)/.exec(name) ?? []));
  for (const { name } of rows) ids.delete(name);
  return [...ids].flatMap((name) =>
    rowOf({ name, type: "worker", status: "pending", parent: /^(.+)\./.exec(name)?.[1] ?? ROOT }),
  );
}

/** The rows whose agent is `agentId`, and all below them. */
export function belowAgent<T extends CrawledRow>(rows: readonly T[], agentId: string): T[] {
  const found = new Set(rows.filter((row) => row.agentId === agentId || row.parentAgentId === agentId));
  for (const { name, agentId: id } of found) {
    for (const row of rows) if (row.parent === name || (id !== null && row.parentAgentId === id)) found.add(row);
  }
  return [...found];
}
