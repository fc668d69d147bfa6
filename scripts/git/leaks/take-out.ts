// A run's branches only move forward, so a commit with a secret must never become a task's. Another takes its place.
import { join } from "node:path";
import { OwnFolder } from "../../process/own-folder.ts";
import type { Git } from "../git.ts";
import { commitTree, isAncestor, mergeTrees } from "../history.ts";
import type { Repository } from "../repository.ts";
import type { Leak } from "./judge-text.ts";
import { scan, type ScanOptions } from "./scan.ts";

export interface TakenOut {
  /** All of the work as one commit, less the changes to `paths`. */
  commit: string;
  leaks: Leak[];
  /** Empty if the leaks were only in the history. */
  paths: string[];
}

/** Null if what `commit` adds to `start` holds no secret. */
export async function takeOutLeaks(
  repository: Repository,
  { start, commit, message }: { start: string; commit: string; message: string },
  options: ScanOptions,
): Promise<TakenOut | null> {
  const { git } = repository;
  const inHistory = await scan(repository, [commit], { ...options, known: [start, ...options.known] });
  if (inHistory.leaks.size === 0) return null;

  // What the agent merged stays merged. A conflict's markers stay in a file that is put back, where a gate finds them.
  let parent = start;
  for (const other of inHistory.boundary) {
    if (await isAncestor(git, other, parent)) continue;
    parent = await commitTree(git, (await mergeTrees(git, parent, other)).tree, [parent, other], "Merge");
  }
  const whole = await commitTree(git, `${commit}^{tree}`, [parent], message);
  const leaks = (await scan(repository, [whole], { ...options, known: [parent] })).leaks.get(whole);
  if (!leaks) return { commit: whole, leaks: [...inHistory.leaks.values()].flat(), paths: [] };

  // An encrypted file that was moved comes back, or it would seem to have been deleted.
  const paths = [
    ...new Set(leaks.flatMap(({ path, source }) => [path, source].filter((one) => typeof one === "string"))),
  ];
  return { commit: await commitTree(git, await restored(git, commit, parent, paths), [parent], message), leaks, paths };
}

/** The tree of `commit`, with `paths` as they are in `from`. */
function restored(git: Git, commit: string, from: string, paths: readonly string[]): Promise<string> {
  return OwnFolder.temporary(async (scratch) => {
    const env = { GIT_INDEX_FILE: join(scratch.path, "index") };
    const plain = ["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"];
    const entries = await git.list(["ls-tree", "-r", "-z", from]);
    const wanted = new Set(paths);
    const lines = [
      ...paths.map((path) => `0 ${"0".repeat(commit.length)}\t${path}`),
      ...entries.filter((entry) => wanted.has(entry.slice(entry.indexOf("\t") + 1))),
    ];
    await git.run([...plain, "read-tree", commit], { env });
    await git.run([...plain, "update-index", "-z", "--index-info"], { env, input: `${lines.join("\0")}\0` });
    return git.text([...plain, "write-tree"], { env });
  });
}
