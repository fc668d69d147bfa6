// Puts a run on the remote: its state branch and the branches that the state names, in one atomic push.
import type { Capabilities } from "../backends/contract.ts";
import { readFile } from "../git/file-tree.ts";
import { isAncestor } from "../git/history.ts";
import { pusherFor, type PushResult } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import { isPlannerType } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import type { Workspace } from "../store/workspace.ts";
import { errorMessage } from "../util/errors.ts";
import type { Mask } from "../util/secrets.ts";
import { isHosted, LEASE_FILE, parseLease, type Lease } from "./lease.ts";
import { StateBranch } from "./state-branch.ts";

export type Published =
  | { kind: "done" }
  | { kind: "failed"; reason: string }
  /** Another engine has pushed this run's state. */
  | { kind: "lost"; to: Lease };

export interface PublisherOptions {
  repository: Repository;
  workspace: Workspace;
  tree: Tree;
  mask: Mask;
  /** `none` keeps no state branch, and `local` does not push it. */
  state: "none" | "local" | "pushed";
  sendsBranchOf(row: TaskState): boolean;
  capabilities: Capabilities;
  onNotice(message: string): void;
}

/** What fits in one command line on every system. */
const MAX_ATOMIC_REFS = 400;

export class Publisher {
  /** How often the remote has been called on to push. */
  pushes = 0;
  readonly #options: PublisherOptions;
  readonly #state: StateBranch | null;
  /** The commit that the remote is known to hold, for each branch. */
  readonly #sent = new Map<string, string>();
  /** Branches that someone else has committed to. Ours go beside them. */
  readonly #taken = new Set<string>();

  constructor(options: PublisherOptions) {
    this.#options = options;
    this.#state = options.state === "none" ? null : new StateBranch(options);
  }

  /** Whether the task's commit has reached the remote, on its own branch or beside it. */
  isOnRemote = ({ branch, commit }: TaskState): boolean =>
    [branch, spareOf(branch)].some((name) => this.#sent.get(name) === commit);

  /** Publishes the run as it is at the moment of the call. One at a time. Never rejects. */
  async publish(lease: Lease): Promise<Published> {
    try {
      const tips = this.#unsent();
      const isPushed = this.#options.state === "pushed";
      const commit = await this.#state?.commit(isPushed ? lease : null);
      if (this.#state && commit && isPushed) tips.set(this.#state.name, commit);
      return tips.size === 0 ? { kind: "done" } : await this.#send(tips, lease);
    } catch (error) {
      return { kind: "failed", reason: errorMessage(error) };
    }
  }

  #unsent(): Map<string, string> {
    const tips = new Map<string, string>();
    for (const row of this.#options.tree.rows) {
      const branch = this.#taken.has(row.branch) ? spareOf(row.branch) : row.branch;
      if (!row.commit || this.#sent.get(branch) === row.commit || !this.#options.sendsBranchOf(row)) continue;
      if (!this.#isAgentsBranch(row) || !row.turn?.agentStartedAt) tips.set(branch, row.commit);
    }
    return tips;
  }

  /** During its turn, a remote agent moves its task's branch. */
  #isAgentsBranch({ turn, agent }: TaskState): boolean {
    return this.#options.capabilities.needsRemote && !!turn && !!agent && !isPlannerType(agent.type);
  }

  async #send(tips: Map<string, string>, lease: Lease): Promise<Published> {
    const { tree } = this.#options;
    const stateName = this.#state?.name ?? "";
    await this.#holdBackIfForced(tips);
    if (tips.size > MAX_ATOMIC_REFS) {
      const results = new Set([stateName, ...tree.rows.filter(({ scope }) => scope).map(({ branch }) => branch)]);
      await this.#push(tips, "each", (branch) => !results.has(branch));
    }
    let how: "atomic" | "each" = tips.has(stateName) ? "atomic" : "each";
    while (tips.size > 0) {
      const failures = await this.#push(tips, how);
      const [first] = failures.filter(({ reason }) => !reason.startsWith("atomic")).concat(failures);
      if (!first) break;
      const ofState = failures.find(({ branch }) => branch === stateName);
      const rival = ofState && ofState.kind !== "unreachable" ? await this.#rival(lease) : null;
      if (rival) return { kind: "lost", to: rival };

      const moved = failures.filter(({ branch, kind }) => kind === "behind" && branch !== stateName);
      const avoided = await Promise.all(moved.map(({ branch }) => this.#avoid(tips, branch)));
      if (avoided.includes(true)) continue;
      const isDown = first.kind === "unreachable" && !first.reason.includes("--atomic");
      if (how === "each" || isDown || isHosted(tree.state))
        return { kind: "failed", reason: isDown ? first.reason : `${first.branch}: ${first.reason}` };
      // Only a hosted run depends on its state branch, so here one refusal must not hold the other branches back.
      how = "each";
    }
    return { kind: "done" };
  }

  /** A push to a followed branch would bring back whatever a person has forced off it, and git would see no fault. */
  async #holdBackIfForced(tips: Map<string, string>): Promise<void> {
    const { repository, tree } = this.#options;
    const { follow } = tree.state;
    if (!follow?.round || !tips.has(follow.branch)) return;
    const theirs = await pusherFor(repository).fetch(follow.branch);
    if (theirs && !(await isAncestor(repository.git, follow.head, theirs))) tips.delete(follow.branch);
  }

  /** Takes what has arrived out of `tips`, and returns what has not. */
  async #push(tips: Map<string, string>, how: "atomic" | "each", isChosen = (_branch: string) => true) {
    const pusher = pusherFor(this.#options.repository);
    const chosen = [...tips].filter(([branch]) => isChosen(branch));
    const each = async ([branch, commit]: [string, string]) => [branch, await pusher.push(branch, commit)] as const;
    this.pushes++;
    const results: Map<string, PushResult> =
      how === "atomic" ? await pusher.pushAtomically(new Map(chosen)) : new Map(await Promise.all(chosen.map(each)));
    return chosen.flatMap(([branch, commit]) => {
      const result = results.get(branch);
      if (result && !result.ok) return [{ branch, ...result }];
      this.#sent.set(branch, commit);
      tips.delete(branch);
      return [];
    });
  }

  /** The engine that has moved the state branch, if it is another one of this run. */
  async #rival(own: Lease): Promise<Lease | null> {
    const { repository } = this.#options;
    const tip = await pusherFor(repository).fetch(this.#state?.name ?? "");
    const lease = tip ? parseLease(await readFile(repository.git, tip, LEASE_FILE)) : null;
    return tip && lease?.run === own.run && !(await this.#state?.holds(tip)) ? lease : null;
  }

  /** Changes `tips` so that it no longer runs into the remote's newer `branch`. False if there is no way round. */
  async #avoid(tips: Map<string, string>, branch: string): Promise<boolean> {
    const { repository, tree } = this.#options;
    const row = tree.rows.find((one) => one.branch === branch);
    const commit = tips.get(branch);
    if (!row || !commit) return false;
    const theirs = await pusherFor(repository).fetch(branch);
    tips.delete(branch);
    if (theirs && (await isAncestor(repository.git, commit, theirs))) this.#sent.set(branch, commit);
    else if (!this.#isAgentsBranch(row)) {
      this.#taken.add(branch);
      tips.set(spareOf(branch), commit);
      this.#options.onNotice(`The remote's ${branch} has commits from elsewhere, so ours go to ${spareOf(branch)}.`);
    }
    return true;
  }
}

const spareOf = (branch: string): string => `${branch}_engine`;
