// The runs that a team has on its remote, read from their state branches alone.
import { readBlobs } from "../git/file-tree.ts";
import { pusherFor } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import type { State } from "../model/schemas/state.ts";
import { Tree } from "../model/tree.ts";
import { LEASE_FILE, parseLease } from "./lease.ts";
import { aliveUntil, remoteSlugs } from "./remote-run.ts";
import { stateBranchOf } from "./state-branch.ts";

export interface PushedRun {
  slug: string;
  /** The state branch's tip. */
  commit: string;
  /** Null if the branch holds no state that this version can read. */
  tree: Tree | null;
  isLive: boolean;
}

/** The latest first; by default, all. Throws a GitError if the remote cannot be read. */
export async function pushedRuns(repository: Repository, slugs?: readonly string[]): Promise<PushedRun[]> {
  const { git } = repository;
  const fetching = (slugs ?? (await remoteSlugs(repository))).map(async (slug) => {
    const commit = await pusherFor(repository).fetch(stateBranchOf(slug));
    return commit ? [{ slug, commit }] : [];
  });
  const found = (await Promise.all(fetching)).flat();
  const names = found.flatMap(({ commit }) => [`${commit}:state.json`, `${commit}:${LEASE_FILE}`]);
  const texts = await readBlobs(
    git,
    names.map((name) => ({ id: name, path: name })),
  );
  const runs = found.map(({ slug, commit }) => ({
    slug,
    commit,
    tree: treeIn(texts.get(`${commit}:state.json`)),
    isLive: aliveUntil(parseLease(texts.get(`${commit}:${LEASE_FILE}`))) > Date.now(),
  }));
  const timeOf = ({ tree }: PushedRun) => tree?.state.updatedAt ?? "";
  return runs.sort((a, b) => timeOf(b).localeCompare(timeOf(a)));
}

/** Anyone may have pushed the text, and one damaged run must not hide the others. */
export function treeIn(text: string | null | undefined): Tree | null {
  try {
    const state = JSON.parse(text ?? "") as State;
    const { goal, status, updatedAt, base, result, startedBy = { name: "", email: null } } = state;
    const texts = [goal, status, updatedAt, base.ref, result.branch, startedBy.name, startedBy.email ?? ""];
    return texts.every((one) => typeof one === "string") && state.root.scope && state.memos ? new Tree(state) : null;
  } catch {
    return null;
  }
}
