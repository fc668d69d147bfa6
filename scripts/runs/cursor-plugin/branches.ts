// Finds in git the work that the tasks of Cursor's plugin left behind.
import { listRefs } from "../../git/branches.ts";
import { advance, commitTree, isAncestor, mergeBase } from "../../git/history.ts";
import { pusherFor } from "../../git/pusher.ts";
import type { Repository } from "../../git/repository.ts";
import { branchOf, WORKSPACES } from "../../model/names.ts";
import type { State } from "../../model/schemas/state.ts";
import { GitError, UserError } from "../../util/errors.ts";
import { branchesOf, type Found } from "./rows.ts";
import type { PluginRow, PluginState } from "./state.ts";

export class PluginBranches {
  readonly #repository: Repository;
  readonly #slug: string;
  readonly #candidates: Map<string, string[]>;
  readonly #tips = new Map<string, string>();
  /** Why the remote could not be read, if so. */
  fetchFault: string | null = null;

  private constructor(repository: Repository, { rootSlug, tasks }: PluginState, baseRef: string) {
    this.#repository = repository;
    this.#slug = rootSlug;
    const taken = new Set([baseRef, ...tasks.map(({ name }) => branchOf(rootSlug, name))]);
    this.#candidates = new Map(tasks.map((row) => [row.name, branchesOf(rootSlug, row, taken)]));
  }

  /** The plugin's agents push, and nothing fetches, so most of these branches are only on the remote. */
  static async fetch(repository: Repository, old: PluginState, baseRef: string): Promise<PluginBranches> {
    const branches = new PluginBranches(repository, old, baseRef);
    const named = old.tasks.flatMap(({ name, startingRef }) => [branchOf(old.rootSlug, name), startingRef]);
    await branches.#learnTips(new Set([baseRef, ...named, ...[...branches.#candidates.values()].flat()]));
    return branches;
  }

  /** To the plugin, `baseBranch` is the remote's. On an older base, what came since would count as each task's change. */
  async latest(base: State["base"]): Promise<State["base"]> {
    const tip = this.#tips.get(base.ref);
    const isAhead = tip && (await isAncestor(this.#repository.git, base.commit, tip));
    return isAhead ? { ...base, commit: tip, head: tip } : base;
  }

  async workOf(row: PluginRow, base: string, hasBranch: boolean): Promise<Pick<Found, "commit" | "isMerged">> {
    const { git } = this.#repository;
    const tip = this.#candidates.get(row.name)?.flatMap((name) => this.#tips.get(name) ?? [])[0];
    if (row.status === "running") return { commit: tip ?? (await this.#startOf(row, base)), isMerged: false };
    if (!tip && row.status === "handed-off" && row.type !== "verifier" && hasBranch && this.fetchFault) {
      throw new UserError(
        `The branch of ${row.name} is not here, and ${this.fetchFault}`,
        "Run this again when the remote can be reached. Nothing was changed.",
      );
    }
    if (!tip) return { commit: null, isMerged: false };
    if (row.status === "handed-off" && (await this.#isMerged(row, tip, base))) return { commit: tip, isMerged: true };
    // The task's branch here has the planned name, and only moves forward.
    const planned = this.#tips.get(branchOf(this.#slug, row.name)) ?? null;
    return { commit: await advance(git, planned, await this.#withoutWorkspaces(tip, base)), isMerged: false };
  }

  async #learnTips(names: ReadonlySet<string>): Promise<void> {
    const { git, remote } = this.#repository;
    const refs = await listRefs(git, "refs/heads", "refs/remotes");
    const fetch = (name: string) =>
      pusherFor(this.#repository)
        .fetch(name)
        .catch((error: unknown) => {
          if (!(error instanceof GitError)) throw error;
          this.fetchFault = error.message;
          return null;
        });
    const fetched = await Promise.all([...names].map(async (name) => [name, remote && (await fetch(name))] as const));
    for (const [name, fresh] of fetched) {
      const theirs = fresh ?? refs.get(`refs/remotes/${remote?.name}/${name}`);
      const ours = refs.get(`refs/heads/${name}`);
      const tip = ours && (!theirs || (await isAncestor(git, theirs, ours))) ? ours : theirs;
      if (tip) this.#tips.set(name, tip);
    }
  }

  /** A branch on which nothing was done is in the base too. Its tip's date tells the two apart. */
  async #isMerged(row: PluginRow, tip: string, base: string): Promise<boolean> {
    const { git } = this.#repository;
    if (!(await isAncestor(git, tip, base))) return false;
    const madeAt = 1000 * Number(await git.text(["rev-list", "-1", "--no-commit-header", "--format=%ct", tip]));
    if (madeAt < Date.parse(row.startedAt ?? "")) return false;
    return tip !== base || madeAt <= Date.parse(row.finishedAt ?? "");
  }

  /** Where the row's starting branch stood when its agent began, as far as git remembers. */
  async #startOf({ startingRef, startedAt }: PluginRow, base: string): Promise<string> {
    const tip = this.#tips.get(startingRef) ?? base;
    const seconds = Math.floor(Date.parse(startedAt ?? "") / 1000);
    if (!seconds) return tip;
    return (await this.#repository.git.text(["rev-list", "-1", "--first-parent", `--min-age=${seconds}`, tip])) || tip;
  }

  /** The plugin commits a planner's workspace to its branch. That is no part of the work, and must not land. */
  async #withoutWorkspaces(tip: string, base: string): Promise<string> {
    const { git } = this.#repository;
    const fork = (await mergeBase(git, tip, base)) ?? base;
    const [now = [], before = []] = await Promise.all([tip, fork].map((at) => git.list(["ls-tree", "-z", at])));
    const isWorkspaces = (entry: string) => entry.endsWith(`\t${WORKSPACES}`);
    if (now.find(isWorkspaces) === before.find(isWorkspaces)) return tip;
    const entries = [...now.filter((entry) => !isWorkspaces(entry)), ...before.filter(isWorkspaces)];
    const tree = await git.text(["mktree", "-z"], { input: entries.map((entry) => `${entry}\0`).join("") });
    return commitTree(git, tree, [tip], `Leave out the changes to ${WORKSPACES}`);
  }
}
