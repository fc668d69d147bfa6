// Agents and checks can leave links and pointers in a clone that lead git to another repository, such as the user's.
// Git follows them, also when it writes. So they are dealt with here, before the engine's git runs.
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { join, relative, sep } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import type { Git } from "./git.ts";

/** Git for the files in `folder`, whatever `core.worktree` says. It never takes a folder above for the repository. */
export function pinnedGit(git: Git, folder: string, gitDir = join(folder, ".git")): Git {
  return git.at(folder).with({ location: { GIT_DIR: gitDir, GIT_WORK_TREE: folder } });
}

/** Takes out of a `.git` folder all that leads out of it. Returns the files that are left. */
export function cutLinks(gitDir: OwnFolder, folder = ""): string[] {
  return readdirSync(join(gitDir.path, folder), { withFileTypes: true }).flatMap((entry) => {
    const name = join(folder, entry.name);
    // Git only reads hooks, and installers link them.
    if (name === "hooks") return [];
    const isPointer = entry.name === "commondir" && !/(^|\/)worktrees\/[^/]+$/.test(folder);
    if (!entry.isSymbolicLink() && !isPointer) return entry.isDirectory() ? cutLinks(gitDir, name) : [name];
    gitDir.remove(name);
    return [];
  });
}

export interface Nested {
  /** Submodules and nested repositories whose files and history are both in the clone. */
  own: Git[];
  /** Whether another is a link, or belongs to a repository elsewhere. */
  hasForeign: boolean;
}

/** The repositories that the index of `parent`, in `clone`, names and that are checked out. */
export async function nestedIn(clone: OwnFolder, parent: Git): Promise<Nested> {
  const entries = (await parent.list(["ls-files", "-z", "--stage"])).filter((entry) => entry.startsWith("160000"));
  const folders = entries
    .map((entry) => join(parent.folder, entry.slice(entry.indexOf("\t") + 1)))
    .filter((folder) => clone.linkAt(folder) ?? existsSync(join(folder, ".git")));
  const own: Git[] = [];
  for (const folder of folders) {
    const gitDir = await ownGitDir(clone, parent.at(folder));
    if (!gitDir) continue;
    cutLinks(gitDir);
    own.push(pinnedGit(parent, folder, gitDir.path));
  }
  return { own, hasForeign: own.length < folders.length };
}

async function ownGitDir(clone: OwnFolder, git: Git): Promise<OwnFolder | null> {
  if (clone.linkAt(join(git.folder, ".git"))) return null;
  const args = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"];
  const [top, ...gitDirs] = (await git.text(args, { allow: [128] })).split("\n");
  const names = gitDirs.map((gitDir) => relative(realpathSync(clone.path), gitDir));
  const isOwn = top === realpathSync(git.folder) && names.every((name) => name.split(sep)[0] !== "..");
  return isOwn && names[0] ? clone.folder(names[0]) : null;
}
