// Git is the only way in and out of a cloud agent: what goes up before a turn, and what is read back after it.
import { baseBranchOn } from "../../git/branches.ts";
import type { Git } from "../../git/git.ts";
import { advance, isAncestor, mergeCleanly } from "../../git/history.ts";
import { pusherFor, WITHHELD_CURE, type Pusher, type PushResult } from "../../git/pusher.ts";
import type { Repository } from "../../git/repository.ts";
import { errorMessage } from "../../util/errors.ts";
import type { TurnRequest } from "../contract.ts";
import { TurnError } from "./errors.ts";
import type { PushBatcher } from "./push-batcher.ts";

/** A planner gets a branch of its own, so that nothing which it pushes can move its scope's result. */
export const workBranchOf = ({ plan, branch, agent }: TurnRequest): string =>
  plan === null ? branch : `${branch}_planner${agent.number}`;

export class Branches {
  readonly #git: Git;
  readonly #pusher: Pusher;
  readonly #batcher: PushBatcher;
  readonly #baseBranch: string;
  /** `<branch> <commit>` for each commit that the remote's branch is known to have held. */
  readonly #seen = new Set<string>();
  /** Turns that share a push name the result as each of them found it, and one push can move it only once. */
  readonly #newest = new Map<string, Promise<string>>();

  constructor(repository: Repository, baseRef: string, batcher: PushBatcher) {
    this.#batcher = batcher;
    this.#git = repository.git;
    this.#pusher = pusherFor(repository);
    this.#baseBranch = baseBranchOn(repository.remote?.name, baseRef);
  }

  /** The base and the run's branches hold others' work, so no agent's is looked for there. */
  isShared(branch: string): boolean {
    return branch === this.#baseBranch || branch.startsWith("orch/");
  }

  /** Puts on the remote the turn's branch and the run's others that its prompt names. The user's are never pushed. */
  async publish(request: TurnRequest, onNotice: (message: string) => void): Promise<void> {
    const { branch, start, plan, agent } = request;
    const named = Object.entries(request.branches).filter(([name]) => name.startsWith("orch/"));
    if (plan !== null) named.push([branch, start]);
    if (plan !== null && agent.id === null) named.push([workBranchOf(request), start]);
    for (const [name, commit] of named) this.#want(name, commit);
    await Promise.all(named.flatMap(([name]) => this.#newest.get(name) ?? []));
    const needed = [[branch, start], ...named];
    if (needed.some(([name, commit]) => !this.#seen.has(`${name} ${commit}`))) await this.#batcher.join();
    await Promise.all([
      plan === null && this.#publishOwn(branch, start),
      ...named.map(async ([name, commit]) => {
        const result = await this.#push(name, (await this.#newest.get(name)) ?? commit);
        // A branch that is ahead has an agent at work on it, or a newer result.
        if (result.ok || result.kind === "behind") return;
        const isVital = [branch, workBranchOf(request), request.mergeRef].includes(name);
        if (isVital || result.kind === "unreachable") requirePushed(name, result);
        onNotice(`${name} could not be pushed, so agents cannot read it: ${result.reason}`);
      }),
    ]);
  }

  /** The turn's work, as a commit that descends from its start. `reported` are the branches that the API names. */
  async collect(
    { branch, start }: TurnRequest,
    { reported, isStale }: { reported: string[]; isStale: boolean },
  ): Promise<{ commit: string; from: string }> {
    const others = reported.filter((name) => !this.isShared(name));
    const [own, ...tips] = await Promise.all([branch, ...others].map((name) => this.#fetch(name)));
    let best = { commit: own ?? start, from: branch };
    for (const [index, tip] of tips.entries()) {
      if (!tip || (await isAncestor(this.#git, tip, best.commit))) continue;
      const holdsAll = best.commit === start || (await isAncestor(this.#git, best.commit, tip));
      if (holdsAll) best = { commit: tip, from: others[index] ?? branch };
    }
    if (best.from === branch && !isStale) return { ...best, commit: await advance(this.#git, start, best.commit) };

    // This agent may never have seen `start`, so to take its files as they are could undo what has landed.
    const commit = await mergeCleanly(this.#git, start, best.commit, `Merge ${best.from}`);
    if (commit) return { ...best, commit };
    throw new TurnError({ class: "crash", detail: `its work, on the remote's ${best.from}, conflicts with ${start}` });
  }

  #want(branch: string, commit: string): void {
    const later = async (other: string) => ((await isAncestor(this.#git, commit, other)) ? other : commit);
    const earlier = this.#newest.get(branch);
    this.#newest.set(branch, earlier?.then(later).catch(() => commit) ?? Promise.resolve(commit));
  }

  async #publishOwn(branch: string, start: string): Promise<void> {
    const result = await this.#push(branch, start);
    if (result.ok || result.kind !== "behind") return requirePushed(branch, result);
    // Someone pushed between turns, or an agent did so as it was being stopped. Their commits stay in the history.
    const tip = (await this.#fetch(branch)) ?? start;
    const joined =
      (await mergeCleanly(this.#git, tip, start, `Merge ${branch}`)) ?? (await advance(this.#git, tip, start));
    requirePushed(branch, await this.#push(branch, joined));
  }

  async #push(branch: string, commit: string): Promise<PushResult> {
    if (this.#seen.has(`${branch} ${commit}`)) return { ok: true };
    const result = await this.#pusher.push(branch, commit);
    if (result.ok) this.#seen.add(`${branch} ${commit}`);
    return result;
  }

  async #fetch(branch: string): Promise<string | null> {
    const tip = await this.#pusher.fetch(branch).catch((error: unknown) => {
      throw new TurnError({ class: "network", detail: errorMessage(error) });
    });
    // An agent may have rewound or deleted the branch, so only what is there now counts.
    for (const entry of this.#seen) if (entry.startsWith(`${branch} `)) this.#seen.delete(entry);
    if (tip) this.#seen.add(`${branch} ${tip}`);
    return tip;
  }
}

function requirePushed(branch: string, result: PushResult): void {
  if (result.ok) return;
  const detail = `${branch} could not be pushed: ${result.reason}`;
  if (result.kind === "withheld") throw new TurnError({ class: "auth", detail, cure: WITHHELD_CURE });
  if (result.kind !== "refused") throw new TurnError({ class: "network", detail });
  throw new TurnError({ class: "auth", detail, cure: "Cloud agents need the right to push to branches under orch/." });
}
