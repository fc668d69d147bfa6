// The files in which a user keeps a project's secrets, in every checkout of the repository.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { WORKSPACES } from "../model/names.ts";
import { isEnvFile } from "../util/secret-sources.ts";
import type { Repository } from "./repository.ts";

/** These are large, and hold other people's files. */
const UNWALKED = ["node_modules", "site-packages", "__pycache__", ".venv", WORKSPACES];

/** The top of each worktree that is still there, this one first. */
export async function checkoutsOf({ git, root, commonDir }: Repository): Promise<string[]> {
  if (!existsSync(join(commonDir, "worktrees"))) return [root];
  const fields = await git.list(["worktree", "list", "--porcelain", "-z"]);
  const roots = fields.flatMap((field) => /^worktree (.*)/s.exec(field)?.[1] ?? []);
  return [...new Set([root, ...roots.filter((one) => existsSync(join(one, ".git")))])];
}

/** The untracked ones, ignored or not, by absolute path. They are looked for once, and kept as `repository.envFiles`. */
export async function findEnvFiles(repository: Repository): Promise<string[]> {
  const untrackedIn = async (root: string) => {
    const args = ["ls-files", "-z", "--others", ...UNWALKED.map((name) => `--exclude=${name}/`)];
    // A worktree that git can no longer open is no reason to stop a run in this one.
    const paths = await repository.git.at(root).list([...args, "--", "*.env*", "*.dev.vars*"], { allow: [128] });
    return paths.filter(isEnvFile).map((path) => join(root, path));
  };
  return (repository.envFiles ??= (await Promise.all((await checkoutsOf(repository)).map(untrackedIn))).flat());
}
