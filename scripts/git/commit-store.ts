import { OwnFolder } from "../process/own-folder.ts";
import { submoduleAddress, withoutCredentials } from "./address.ts";
import { readObjects } from "./blobs.ts";
import { commitFiles, type FileCommit } from "./file-tree.ts";
import * as history from "./history.ts";
import { leftoverMarkers } from "./markers.ts";
import { resolveCommit, type Repository } from "./repository.ts";

const MAX_DIFFS_KEPT = 32;

/** All that the engine and the gates ask of git's objects. Nothing here moves a ref, so `git gc` may take what it makes. */
export type CommitStore = ReturnType<typeof commitStoreOf>;

export function commitStoreOf(repository: Repository) {
  const { git } = repository;
  const diffs = new Map<string, history.FileChange[]>();
  return {
    resolve: resolveCommit.bind(null, repository),
    isAncestor: history.isAncestor.bind(null, git),
    mergeBase: history.mergeBase.bind(null, git),
    mergeTrees: history.mergeTrees.bind(null, git),
    commitTree: history.commitTree.bind(null, git),
    mergeCleanly: history.mergeCleanly.bind(null, git),
    advance: history.advance.bind(null, git),
    treeOf: (commit: string) => git.text(["rev-parse", `${commit}^{tree}`]),
    filesIn: history.filesIn.bind(null, git),
    /** Several rules ask about the same two commits in turn, so the latest answers are kept. */
    async changedFiles(from: string, to: string): Promise<history.FileChange[]> {
      const pair = `${from} ${to}`;
      const files = diffs.get(pair) ?? (await history.changedFiles(git, from, to));
      if (/^[0-9a-f]{40,} [0-9a-f]{40,}$/.test(pair)) diffs.set(pair, files);
      if (diffs.size > MAX_DIFFS_KEPT) diffs.delete(`${diffs.keys().next().value}`);
      return [...files];
    },
    /** What `files`, which turn `before` into the tree `after`, hold that must not or may not be committed. */
    async leaksIn(before: string, after: string, files: readonly history.FileChange[]) {
      return (await import("./leaks/scan.ts")).scanChange(repository, before, after, files);
    },
    renamesBetween: history.renamesBetween.bind(null, git),
    patchBetween: history.patchBetween.bind(null, git),
    leftoverMarkers: leftoverMarkers.bind(null, git),
    readObjects: readObjects.bind(null, git),
    /** A child of `parent` in which these files are replaced. */
    withFiles: (parent: string, files: FileCommit["files"], message: string) =>
      commitFiles(repository, { parent, files, isWhole: false, message }),
    /** Those of `commits` that are gone, or of which a part is. */
    async incomplete(commits: readonly string[]): Promise<Set<string>> {
      const lost = new Set<string>();
      if (commits.length === 0 || (await history.areWhole(git, commits))) return lost;
      for (const commit of new Set(commits)) if (!(await history.areWhole(git, [commit]))) lost.add(commit);
      return lost;
    },
    /** Where a clone would fetch the submodule from; null if `.gitmodules` does not list it. */
    async submoduleUrl(commit: string, path: string) {
      const listed = (await history.submoduleUrls(git, commit)).get(path);
      if (!listed) return null;
      const { config, remote, root } = repository;
      const set = new Map(config).get(`submodule.${listed.name}.url`);
      return withoutCredentials(set ?? submoduleAddress(listed.url, remote?.url ?? root));
    },
    async canSupply(url: string, commit: string) {
      const { canSupply } = await import("./private-submodules.ts");
      return OwnFolder.temporary((scratch) => canSupply(repository, url, commit, scratch));
    },
  };
}
