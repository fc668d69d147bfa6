// A run's tree from pushed branches alone, in our layout or in that of Cursor's plugin.
import { listRefs } from "../../git/branches.ts";
import { readFile } from "../../git/file-tree.ts";
import { GitError } from "../../git/git.ts";
import { isAncestor } from "../../git/history.ts";
import { fetchedRefOf, pusherFor } from "../../git/pusher.ts";
import type { Repository } from "../../git/repository.ts";
import { parseCrawledState, type CrawledRow } from "../../model/crawl.ts";
import { UserError } from "../../model/errors.ts";
import { branchOf, ROOT, WORKSPACES } from "../../model/names.ts";
import { stateBranchOf } from "../../store/state-branch.ts";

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
