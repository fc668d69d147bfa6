// A draft pull request for each accepted `openPR` task, and with --pr one for the result.
import { requestIfAble, type LiveRun } from "../engine/subscriber.ts";
import { baseBranchOn } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import { ROOT } from "../model/names.ts";
import { callsForPullRequest, pullRequestMemoOf, pullRequestOf, type PullRequestMemo } from "../model/pull-requests.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import type { Workspace } from "../store/workspace.ts";
import { errorMessage, must } from "../util/errors.ts";
import type { Env, Mask } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";
import { compareUrl, projectOf } from "./project.ts";
import type { Proposal } from "./pull-request.ts";

export interface PullRequestOptions {
  repository: Repository;
  workspace: Workspace;
  settings: { pr?: boolean };
  remote: { name: string; address: string } | null;
  keys: Env;
  mask: Mask;
  /** Whether the user has agreed to the task's branch being pushed. */
  mayPush(row: TaskState): boolean;
  /** The commit that the remote's branch holds now, if it has such a branch. */
  tipOf(branch: string): Promise<string | undefined>;
}

export class PullRequests {
  readonly #options: PullRequestOptions;
  /** This engine tries each commit once. What failed is tried again by the next `resume`. */
  readonly #tried = new Map<string, string | null>();
  #base: string | null | undefined;
  /** Set once GitHub has not answered, so that the run's end does not wait as long again for each task. */
  #outage: unknown;

  constructor(options: PullRequestOptions) {
    this.#options = options;
  }

  due({ state, rows }: Tree): TaskState[] {
    return rows.filter((row) => {
      if (!callsForPullRequest(state, row, this.#options.settings)) return false;
      const memo = pullRequestOf(state, row);
      return this.#tried.get(row.name) !== row.commit && !(memo?.number && memo.commit === row.commit);
    });
  }

  /** Never rejects. */
  async open(run: LiveRun, isOnRemote: (row: TaskState) => boolean): Promise<void> {
    const { remote, mask } = this.#options;
    this.#outage = undefined;
    // The result goes last, so that its report can name the others.
    for (const row of this.due(run.tree).sort((a, b) => Number(a.name === ROOT) - Number(b.name === ROOT))) {
      const mayPush = this.#options.mayPush(row);
      if (remote && mayPush && !isOnRemote(row)) continue;
      this.#tried.set(row.name, row.commit);
      const trouble = await this.#openOne(run, row, mayPush).catch(errorMessage);
      if (!trouble) continue;
      const message = mask(`No pull request was opened for ${row.branch}: ${oneLine(trouble, 500)}`);
      requestIfAble(run, { type: "attention", message, about: { kind: "pull-request", id: row.name } });
    }
  }

  /** Returns why there is none, if a person should know. */
  async #openOne(run: LiveRun, row: TaskState, mayPush: boolean): Promise<string | null> {
    const { remote, keys } = this.#options;
    const { rootSlug } = run.tree.state;
    if (!remote) return "the repository has no remote.";
    if (!mayPush) return `this run pushes nothing. \`orchestrate resume ${rootSlug} --push\` pushes and opens it.`;
    const project = projectOf(remote.address, keys);
    if (!project)
      return `the branch is pushed, but ${remote.name} is not on GitHub. For GitHub Enterprise, set GITHUB_API_URL.`;

    const commit = must(row.commit, "commit");
    // Its body would vouch for whatever the branch holds, and a cloud agent can push to any branch.
    const tip = await this.#options.tipOf(row.branch);
    if (tip !== commit) {
      const fault = tip ? "has commits that the engine has not checked" : "is gone";
      return `the remote's branch ${fault}. The checked commit is ${commit}.`;
    }
    const remember = (memo: Omit<PullRequestMemo, "commit">) =>
      run.request({ type: "memo", key: pullRequestMemoOf(row.name), value: { ...memo, commit } });
    const base = (this.#base ??= await this.#chooseBase(run.tree, remote.name));
    try {
      const opened = await this.#ensure(run.tree, { row, branch: row.branch, commit, base });
      if (opened.number !== null) {
        run.request({ type: "link", task: row.name, prNumber: opened.number });
        remember(opened);
      }
      return null;
    } catch (error) {
      return `${errorMessage(error)}. \`orchestrate resume ${rootSlug}\` tries again.`;
    } finally {
      if (!pullRequestOf(run.tree.state, row)?.number)
        remember({ number: null, url: compareUrl(project, base, row.branch) });
    }
  }

  async #ensure(tree: Tree, proposal: Proposal): Promise<PullRequestMemo> {
    if (this.#outage) throw this.#outage;
    const [{ openPullRequest }, { isOutage }] = await Promise.all([import("./pull-request.ts"), import("./client.ts")]);
    return openPullRequest({ ...this.#options, tree }, proposal).catch((error: unknown) => {
      if (isOutage(error)) this.#outage = error;
      throw error;
    });
  }

  /** A run may start from a tag, a commit or a branch that was never pushed; the default branch is then the target. */
  async #chooseBase(tree: Tree, remote: string): Promise<string | null> {
    const { prBase } = tree.scope(ROOT).plan;
    const branch = baseBranchOn(remote, tree.state.base.ref);
    return prBase ?? ((await this.#options.tipOf(branch)) ? branch : null);
  }
}
