// What pull requests make of a repository's branches, for whoever would delete one.
import type { Env } from "../util/secrets.ts";
import type { Project } from "./project.ts";
import { githubToken } from "./token.ts";

export interface BranchUses {
  /** By branch, an open pull request from it or into it. Deleting the branch would close that. */
  open: Map<string, number>;
  /** The last commits of those that were asked about, and have been merged in any way. */
  mergedHeads: string[];
}

/** Null if there is no token to ask with. */
export async function branchUses(project: Project, keys: Env, numbers: readonly number[]): Promise<BranchUses | null> {
  const login = await githubToken(project, keys);
  if (!login) return null;
  const { connect, ifRefused, PAGE_SIZE } = await import("./client.ts");
  const { paginate, rest } = connect(project, login.token, keys);
  const own = { owner: project.owner, repo: project.repo };
  const { id, parent } = (await rest.repos.get(own)).data;

  const open = new Map<string, number>();
  // A fork's branches are offered to the repository that it came from.
  for (const place of parent ? [own, { owner: parent.owner.login, repo: parent.name }] : [own]) {
    for (const { number, head, base } of await paginate(rest.pulls.list, { ...place, per_page: PAGE_SIZE }))
      for (const side of [head, base]) if (side.repo?.id === id) open.set(side.ref, number);
  }
  const mergedHeads: string[] = [];
  for (const pull_number of numbers) {
    const pull = (await rest.pulls.get({ ...own, pull_number }).catch(ifRefused(null)))?.data;
    if (pull?.merged) mergedHeads.push(pull.head.sha);
  }
  return { open, mergedHeads };
}
