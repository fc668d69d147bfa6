import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import * as history from "./history.ts";
import { leftoverMarkers } from "./markers.ts";
import { resolveCommit, type Repository } from "./repository.ts";

/** All that the engine and the gates ask of git's objects. Nothing here moves a ref, so `git gc` may take what it makes. */
export interface CommitStore {
  resolve(ref: string): Promise<string | null>;
  isAncestor(ancestor: string, commit: string): Promise<boolean>;
  mergeBase(a: string, b: string): Promise<string | null>;
  mergeTrees(ours: string, theirs: string): Promise<history.Merged>;
  commitTree(tree: string, parents: readonly string[], message: string): Promise<string>;
  mergeCleanly(into: string, other: string, message: string): Promise<string | null>;
  advance(tip: string, commit: string): Promise<string>;
  filesIn(commit: string): Promise<string[]>;
  changedFiles(from: string, to: string): Promise<history.FileChange[]>;
  renamesBetween(from: string, to: string): Promise<Map<string, string>>;
  patchBetween(from: string, to: string, maxBytes: number): Promise<string>;
  leftoverMarkers(since: string, commit: string, paths: readonly string[]): Promise<string[]>;
  /** Where a clone would fetch the submodule from; null if `.gitmodules` does not list it. */
  submoduleUrl(commit: string, path: string): Promise<string | null>;
  canSupply(url: string, commit: string): Promise<boolean>;
}

export function commitStoreOf(repository: Repository): CommitStore {
  const { git } = repository;
  return {
    resolve: (ref) => resolveCommit(repository, ref),
    isAncestor: (...args) => history.isAncestor(git, ...args),
    mergeBase: (...args) => history.mergeBase(git, ...args),
    mergeTrees: (...args) => history.mergeTrees(git, ...args),
    commitTree: (...args) => history.commitTree(git, ...args),
    mergeCleanly: (...args) => history.mergeCleanly(git, ...args),
    advance: (...args) => history.advance(git, ...args),
    filesIn: (...args) => history.filesIn(git, ...args),
    changedFiles: (...args) => history.changedFiles(git, ...args),
    renamesBetween: (...args) => history.renamesBetween(git, ...args),
    patchBetween: (...args) => history.patchBetween(git, ...args),
    leftoverMarkers: (...args) => leftoverMarkers(git, ...args),
    async submoduleUrl(commit, path) {
      const listed = (await history.submoduleUrls(git, commit)).get(path);
      if (!listed) return null;
      return new Map(repository.config).get(`submodule.${listed.name}.url`) ?? absolute(listed.url, repository);
    },
    async canSupply(url, commit) {
      const { canSupply } = await import("./remote.ts");
      const scratch = mkdtempSync(join(tmpdir(), "orchestrate-submodule-"));
      try {
        return await canSupply(url, commit, git.at(scratch));
      } finally {
        rmSync(scratch, { recursive: true, force: true });
      }
    },
  };
}

/** A relative URL counts from the superproject's own. */
function absolute(url: string, { remote, root }: Repository): string {
  if (!/^\.\.?\//.test(url)) return url;
  const [, host = "", path = ""] = /^(\w+:\/\/[^/]*|[^/]*:)?(.*)$/.exec(remote?.url ?? root) ?? [];
  return host + posix.join(path, url);
}
