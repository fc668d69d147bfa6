// The engine's own refs, and their copies under orch/<slug>/ that people use.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SQUASH_CANDIDATES } from "../model/offer.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { GitError } from "../util/errors.ts";
import type { Git } from "./git.ts";
import { changesNothing, isAncestor } from "./history.ts";

/** Keeps a run's commits safe from `git gc` whatever the user does with the branches. */
export const ownRefOf = (branch: string): string => branch.replace(/^orch\//, "refs/orchestrate/");

/** Holds a commit of the branch's task that was set aside. */
export const savedRefOf = (branch: string, id: string): string =>
  `${ownRefOf(branch).replace(/[^/]+$/, "_saved/$&")}-${id}`;

export async function listRefs(git: Git, ...prefixes: string[]): Promise<Map<string, string>> {
  const lines = await git.text(["for-each-ref", "--format=%(refname) %(objectname)", ...prefixes]);
  return new Map(lines ? lines.split("\n").map((line) => line.split(" ") as [string, string]) : []);
}

export async function checkedOutBranches(git: Git): Promise<Set<string>> {
  const fields = await git.list(["worktree", "list", "--porcelain", "-z"]);
  return new Set(fields.flatMap((field) => /^branch refs\/heads\/(.*)/.exec(field)?.[1] ?? []));
}

export interface SkippedBranch {
  branch: string;
  why: string;
}

/** Git holds a ref's lock for an instant, so one that is this old was left by a crash. */
const STALE_LOCK_MS = 2000;

/** Removes what a killed git has left among a run's refs. False if there was nothing. */
export async function clearStaleLocks(git: Git): Promise<boolean> {
  const refs = new OwnFolder(await git.text(["rev-parse", "--path-format=absolute", "--git-path", "refs"]));
  const locks = ["orchestrate", "heads/orch"].flatMap((name) => {
    const { path } = refs.folder(name);
    const names = existsSync(path) ? readdirSync(path, { recursive: true, encoding: "utf8" }) : [];
    return names.filter((one) => one.endsWith(".lock")).map((one) => join(path, one));
  });
  const ageOf = (lock: string) => Date.now() - (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
  if (locks.some((lock) => ageOf(lock) < STALE_LOCK_MS)) await sleep(STALE_LOCK_MS + 10);
  for (const lock of locks) if (ageOf(lock) >= STALE_LOCK_MS) refs.remove(lock);
  return locks.length > 0;
}

/** `lines` are for `git update-ref --stdin`. */
export async function updateOwnRefs(git: Git, lines: readonly string[]): Promise<void> {
  const update = () => git.run(["update-ref", "--stdin"], { input: lines.join("") });
  await update().catch(async (error: unknown) => ((await clearStaleLocks(git)) ? update() : Promise.reject(error)));
}

export class BranchWriter {
  readonly #git: Git;
  /** Where this writer last put each branch. Naming that as the old value makes git refuse if the user has moved it. */
  readonly #written = new Map<string, string>();

  constructor(git: Git) {
    this.#git = git;
  }

  /** Keeps a commit that is on no branch yet from `git gc`, until another takes its place, or null does. */
  hold(name: string, commit: string | null): Promise<void> {
    return updateOwnRefs(this.#git, [commit ? `update ${ownRefOf(name)} ${commit}\n` : `delete ${ownRefOf(name)}\n`]);
  }

  async write(commits: ReadonlyMap<string, string>): Promise<SkippedBranch[]> {
    const checkedOut = await checkedOutBranches(this.#git);
    const own = [...commits].map(([branch, commit]) => `update ${ownRefOf(branch)} ${commit}\n`);
    const free = [...commits].filter(([branch]) => !checkedOut.has(branch));
    const copies = free.map(([branch, commit]) => {
      const old = this.#written.get(branch);
      return old ? `update refs/heads/${branch} ${commit} ${old}\n` : `create refs/heads/${branch} ${commit}\n`;
    });
    const held = [...commits].filter(
      ([branch, commit]) => checkedOut.has(branch) && this.#written.get(branch) !== commit,
    );
    const skipped = held.map(([branch]) => ({ branch, why: "you had it checked out" }));
    if (await this.#update([...own, ...copies])) {
      for (const [branch, commit] of free) this.#written.set(branch, commit);
      return skipped;
    }

    await updateOwnRefs(this.#git, own);
    const tips = await listRefs(this.#git, "refs/heads/orch");
    for (const [branch, commit] of free) {
      const why = await this.#writeOne(branch, commit, tips.get(`refs/heads/${branch}`));
      if (why) skipped.push({ branch, why });
      else this.#written.set(branch, commit);
    }
    return skipped;
  }

  async #writeOne(branch: string, commit: string, tip: string | undefined): Promise<string | null> {
    if (tip === commit) return null;
    if (tip && !(await isAncestor(this.#git, tip, commit))) return "it has commits of yours";
    const line = tip ? `update refs/heads/${branch} ${commit} ${tip}\n` : `create refs/heads/${branch} ${commit}\n`;
    return (await this.#update([line])) ? null : "git refused; another branch's name or a lock file is in its way";
  }

  async #update(lines: string[]): Promise<boolean> {
    try {
      await updateOwnRefs(this.#git, lines);
      return true;
    } catch (error) {
      if (error instanceof GitError) return false;
      throw error;
    }
  }
}

export const tipsNamed = (tips: ReadonlyMap<string, string>, last: string): string[] =>
  [...tips].flatMap(([name, commit]) => (name.endsWith(`/${last}`) ? commit : []));

/** The results among `tips` whose changes one of `bases` has, though maybe by a squash and so without their commits. */
export async function takenResults(git: Git, tips: ReadonlyMap<string, string>, bases: readonly string[]) {
  const taken: string[] = [];
  // A shipped branch that was taken shows the result as it was then, so those come first.
  for (const commit of new Set([...tipsNamed(tips, "_ship"), ...tipsNamed(tips, "_result")])) {
    for (const base of new Set([...bases, ...taken.filter((one) => tipsNamed(tips, "_ship").includes(one))]))
      if (!taken.includes(commit) && (await hasTaken(git, base, commit))) taken.push(commit);
  }
  return taken;
}

/**
 * Whether `base` has, or once had, all that `result` changes. A squash touches every one of the result's files, so it is
 * looked for in the history of one. `status` may write no git object, and so asks in its own way, in views/run-facts.ts.
 */
export async function hasTaken(git: Git, base: string, result: string): Promise<boolean> {
  if (await changesNothing(git, base, result)) return true;
  const changed = ["diff-tree", "-r", "-z", "--name-only", "--merge-base", base, result];
  // Git exits with 128 unless the two have exactly one fork.
  const [anyFile] = await git.list(changed, { allow: [128] });
  if (anyFile === undefined) return false;
  const touching = await git.text([
    "--literal-pathspecs",
    "rev-list",
    "--reverse",
    `${result}..${base}`,
    "--",
    anyFile,
  ]);
  for (const commit of touching.split("\n", SQUASH_CANDIDATES).filter(Boolean))
    if (await changesNothing(git, commit, result)) return true;
  return false;
}

/** Those of `commits` that neither HEAD, nor any branch outside orch/, nor one of `merged` contains. */
export async function unmergedCommits(git: Git, commits: readonly string[], merged: readonly string[] = []) {
  const elsewhere = ["--not", "HEAD", "--exclude=orch/*", "--branches", "--exclude=*/orch/*", "--remotes"];
  const input = [...commits, ...merged.map((commit) => `^${commit}`)].map((line) => `${line}\n`).join("");
  return new Set((await git.text(["rev-list", "--stdin", ...elsewhere], { input })).split("\n"));
}

export async function deleteRefs(git: Git, refs: ReadonlyMap<string, string>): Promise<void> {
  await updateOwnRefs(
    git,
    [...refs].map(([ref, commit]) => `delete ${ref} ${commit}\n`),
  );
}

/** The name that the remote would have for a run's base, which may be given as `main`, `origin/main` or a full ref. */
export function baseBranchOn(remote: string | undefined, ref: string): string {
  const name = ref.replace(/^refs\/(heads|remotes)\//, "");
  return remote && name.startsWith(`${remote}/`) ? name.slice(remote.length + 1) : name;
}
