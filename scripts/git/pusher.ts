// Moves commits between the repository and its remote. Calls that are made together, or while another is on its way,
// share one connection. Nothing is ever forced, and the remote is named, so its address stays out of command lines.
// Every commit that leaves this machine does so here, and is scanned for secrets first.
import pRetry, { type Options } from "p-retry";
import { GitPluginError } from "simple-git";
import { errorMessage, GitError, UserError } from "../util/errors.ts";
import { clearStaleLocks, listRefs } from "./branches.ts";
import { uploadLfsObjects } from "./lfs.ts";
import { complaintIn, remoteGit } from "./remote.ts";
import type { Repository } from "./repository.ts";

interface PushFailure {
  ok: false;
  /**
   * `behind`: the remote's branch has commits that ours lacks. `unreachable`: no answer, or no access at all.
   * `withheld`: it was not sent, since it holds a secret. The reason then ends with the next step.
   */
  kind: "behind" | "refused" | "unreachable" | "withheld";
  reason: string;
}

export type PushResult = { ok: true } | PushFailure;

/** Commits by branch name. */
export type Tips = ReadonlyMap<string, string>;

/** For a backend whose turn could not start. */
export const WITHHELD_CURE =
  "Remote agents cannot work on a commit that holds a secret. Allow it, or start a run without it.";

const FETCHED = "refs/orchestrate/_remote/";
/** Keeps a command line well inside every system's limit. */
const MAX_REFS_A_CALL = 500;
const GATHER_MS = 25;
/** A GitPluginError is the deadline's, and a remote that hung once would hang again. */
const RETRY: Options = { retries: 2, minTimeout: 300, shouldRetry: ({ error }) => !(error instanceof GitPluginError) };

/** Where a fetch leaves the remote's `branch`. */
export const fetchedRefOf = (branch: string): string => FETCHED + branch;

/** Throws a UserError if there is no remote. */
export function pusherFor(repository: Repository): Pusher {
  return (repository.pusher ??= new Pusher(repository)) as Pusher;
}

interface Waiting<Given, Result> {
  given: Given;
  resolve: (result: Result | Promise<Result>) => void;
}

export class Pusher {
  readonly #repository: Repository;
  readonly #remote: string;
  readonly #pushes: Waiting<{ branch: string; commit: string }, PushResult>[] = [];
  readonly #fetches: Waiting<string, Tips>[] = [];
  /** Commits that the remote has, by ref, as far as it has said. */
  readonly #onRemote = new Map<string, string>();
  #pushing: Promise<unknown> = Promise.resolve();
  #fetching: Promise<unknown> = Promise.resolve();

  constructor(repository: Repository) {
    if (!repository.remote)
      throw new UserError(`${repository.root} has no remote.`, "Add one with `git remote add origin <url>`.");
    this.#repository = repository;
    this.#remote = repository.remote.name;
  }

  /** Moves the remote's `branch` forward to `commit`, or creates it. Never rejects. */
  push(branch: string, commit: string): Promise<PushResult> {
    return new Promise((resolve) => {
      if (this.#pushes.push({ given: { branch, commit }, resolve }) === 1) this.#pushSoon();
    });
  }

  /** All of `tips` move, or none does. The result of each says which were at fault. Never rejects. */
  pushAtomically(tips: Tips): Promise<Map<string, PushResult>> {
    const results = this.#pushing.then(() => this.#sendClean(tips, ["--atomic"]));
    this.#pushing = results;
    return results;
  }

  /** Whether the remote would let us create or move `branch`, as far as it tells without being sent anything. */
  async mayPush(branch: string, commit: string): Promise<PushResult> {
    return (await this.#send(new Map([[branch, commit]]), ["--dry-run"])).get(branch) ?? { ok: true };
  }

  /** The remote's tip of `branch`, whose objects are then here, or null if it has no such branch. Throws a GitError. */
  async fetch(branch: string): Promise<string | null> {
    return (await this.fetchAll(branch)).get(branch) ?? null;
  }

  /** As `fetch`, for each branch whose name starts with `prefix`. */
  async fetchAll(prefix: string): Promise<Tips> {
    // A name may come from an agent or a service, and one that git would refuse must not spoil the batch.
    if (/^$|^\/|[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/\/|(^|\/)\.|\.lock\//u.test(prefix)) return new Map();
    const tips = await new Promise<Tips>((resolve) => {
      if (this.#fetches.push({ given: prefix, resolve }) === 1) this.#fetchSoon();
    });
    return new Map([...tips].filter(([branch]) => branch.startsWith(prefix)));
  }

  /** The remote's branches whose names start with `prefix`, with nothing fetched. Throws a GitError. */
  async list(prefix: string): Promise<Tips> {
    const lines = await this.#call(["ls-remote", "--heads", "--", this.#remote, `refs/heads/${prefix}*`]);
    return new Map([...lines.matchAll(/^(\w+)\trefs\/heads\/(.+)$/gm)].map(([, id = "", name = ""]) => [name, id]));
  }

  /** Every ref of the remote, by its whole name, with nothing fetched. Throws a GitError. */
  async listAll(): Promise<Tips> {
    const lines = await this.#call(["ls-remote", "--", this.#remote]);
    const tips = new Map([...lines.matchAll(/^(\w+)\t(.+)$/gm)].map(([, id = "", ref = ""]) => [ref, id]));
    for (const [ref, id] of tips) this.#onRemote.set(ref, id);
    return tips;
  }

  /** Deletes each branch of `tips`, unless it has moved from there. Never rejects. */
  async delete(tips: Tips): Promise<Map<string, PushResult>> {
    const results = new Map<string, PushResult>();
    for (const all = [...tips]; all.length > 0;) {
      const batch = all.splice(0, MAX_REFS_A_CALL);
      const leases = batch.map(([branch, commit]) => `--force-with-lease=refs/heads/${branch}:${commit}`);
      for (const [branch, result] of await this.#send(new Map(batch.map(([branch]) => [branch, ""])), leases))
        results.set(branch, result);
    }
    return results;
  }

  #pushSoon(): void {
    this.#pushing = this.#pushing.then(gather).then(async () => {
      const tips = new Map<string, string>();
      // One push can move a branch only once, so a second commit for it waits for the next.
      const batch = this.#pushes.splice(0).filter((waiting) => {
        const { branch, commit } = waiting.given;
        if (!tips.has(branch) && tips.size < MAX_REFS_A_CALL) tips.set(branch, commit);
        if (tips.get(branch) !== commit) this.#pushes.push(waiting);
        return tips.get(branch) === commit;
      });
      if (this.#pushes.length > 0) this.#pushSoon();
      const results = await this.#sendClean(tips, []);
      for (const { given, resolve } of batch) resolve(results.get(given.branch) ?? { ok: true });
    });
  }

  async #sendClean(tips: Tips, flags: string[]): Promise<Map<string, PushResult>> {
    const results = await this.#withheld(tips).catch((error: unknown) =>
      failing(tips, "unreachable", `it could not be scanned for secrets: ${errorMessage(error)}`),
    );
    const rest = new Map([...tips].filter(([branch]) => !results.has(branch)));
    if (results.size > 0 && (rest.size === 0 || flags.includes("--atomic")))
      return new Map([...failing(rest, "refused", "atomic push withheld"), ...results]);
    const sent = await this.#send(rest, flags);
    for (const [branch, commit] of rest) if (sent.get(branch)?.ok) this.#onRemote.set(`refs/heads/${branch}`, commit);
    return new Map([...results, ...sent]);
  }

  async #withheld(tips: Tips): Promise<Map<string, PushResult>> {
    const { withheldReasons } = await import("./leaks/scan.ts");
    const look = () => withheldReasons(this.#repository, tips, [...this.#onRemote.values()]);
    if ((await look()).size === 0) return new Map();
    // The remote may have more than the refs here show.
    await this.listAll();
    return new Map([...(await look())].map(([branch, reason]) => [branch, { ok: false, kind: "withheld", reason }]));
  }

  /** An empty commit deletes the branch. */
  async #send(tips: Tips, flags: string[]): Promise<Map<string, PushResult>> {
    const git = remoteGit(this.#repository.git, { config: [`remote.${this.#remote}.mirror=false`] });
    const plain = ["--porcelain", "--progress", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
    const refspecs = [...tips].map(([branch, commit]) => `${commit}:refs/heads/${branch}`);
    const commits = [...new Set(tips.values())].filter(Boolean);
    const attempt = async () => {
      if (!flags.includes("--dry-run") && commits.length > 0)
        await uploadLfsObjects(this.#repository, this.#remote, commits);
      return git.raw(["push", ...plain, ...flags, "--", this.#remote, ...refspecs]).catch((error: unknown) => {
        if (/^!\t.*\t\[(remote )?rejected\]/m.test(errorMessage(error))) return errorMessage(error);
        throw error;
      });
    };
    const output = await pRetry(attempt, RETRY).catch(errorMessage);
    return new Map([...tips.keys()].map((branch) => [branch, resultIn(output, branch)]));
  }

  #fetchSoon(): void {
    this.#fetching = this.#fetching.then(gather).then(async () => {
      const batch = this.#fetches.splice(0, MAX_REFS_A_CALL);
      if (this.#fetches.length > 0) this.#fetchSoon();
      const tips = this.#receive(batch.map(({ given }) => given));
      for (const { resolve } of batch) resolve(tips);
      await tips.catch(() => {});
    });
  }

  async #receive(prefixes: string[]): Promise<Tips> {
    // Patterns, because one missing branch would fail a fetch by name. An empty refmap keeps origin/* as it was.
    const refspecs = [...new Set(prefixes)].map((prefix) => `+refs/heads/${prefix}*:${FETCHED}${prefix}*`);
    const plain = ["--progress", "--prune", "--no-prune-tags", "--no-tags", "--no-write-fetch-head", "--refmap="];
    await this.#call(["fetch", ...plain, "--recurse-submodules=no", "--", this.#remote, ...refspecs]);
    const refs = await listRefs(this.#repository.git, FETCHED);
    return new Map([...refs].map(([ref, commit]) => [ref.slice(FETCHED.length), commit]));
  }

  #call(args: string[]): Promise<string> {
    const { git } = this.#repository;
    const onFailedAttempt = () => clearStaleLocks(git).then(() => {});
    return pRetry(() => remoteGit(git).raw(args), { ...RETRY, onFailedAttempt }).catch((error: unknown) => {
      throw new GitError(`git could not read ${this.#remote}: ${complaintIn(errorMessage(error))}`);
    });
  }
}

const failing = (tips: Tips, kind: PushFailure["kind"], reason: string): Map<string, PushResult> =>
  new Map([...tips.keys()].map((branch) => [branch, { ok: false, kind, reason }]));

const gather = () => new Promise((resolve) => setTimeout(resolve, GATHER_MS));

/** Reads the line of `git push --porcelain` for `branch`. Git does not translate these. */
function resultIn(output: string, branch: string): PushResult {
  const line = output.split("\n").find((each) => each.includes(`:refs/heads/${branch}\t`));
  const [flag, , summary = ""] = line?.split("\t") ?? [];
  if (flag !== undefined && flag !== "!") return { ok: true };
  const reason = [summary.replace(/^\[.*?\] \((.*)\)$/, "$1"), complaintIn(output)].filter(Boolean).join(": ");
  if (!summary.includes("rejected]")) return { ok: false, kind: "unreachable", reason };
  const isBehind = /\((non-fast-forward|fetch first)\)/.test(summary);
  return { ok: false, kind: isBehind ? "behind" : "refused", reason };
}
