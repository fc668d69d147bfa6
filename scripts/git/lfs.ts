// Git LFS uploads from a pre-push hook, and the engine runs no hooks, so it uploads by itself.
// It downloads for a clone that cannot, since that has no credentials.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { OwnFolder } from "../process/own-folder.ts";
import { remoteGit } from "./remote.ts";
import { lfsStorageOf, resolveCommit, type Repository } from "./repository.ts";

export async function uploadLfsObjects(repository: Repository, remote: string, commits: string[]): Promise<void> {
  if (!existsSync(join(lfsStorageOf(repository), "objects"))) return;
  await runLfs(repository, `${commits[0]}`, ["push", remote, ...commits]);
}

/** The server is the one that the user's own commit names, and not one that an agent has put in `commit`. */
export async function downloadLfsObjects(repository: Repository, remote: string, commit: string): Promise<void> {
  const head = repository.pushRules.base ?? (await resolveCommit(repository, "HEAD")) ?? commit;
  await runLfs(repository, head, ["fetch", remote, commit]);
}

async function runLfs(repository: Repository, head: string, args: string[]): Promise<void> {
  const { commonDir, config } = repository;
  const storage = lfsStorageOf(repository);
  // git-lfs notes what it learns of a server in the repository's config, so it is given a config of its own.
  await OwnFolder.temporary(async (scratch) => {
    const gitDir = scratch.folder(".git");
    for (const name of ["objects", "refs", "packed-refs", "shallow", "reftable"]) {
      if (existsSync(join(commonDir, name))) gitDir.link(join(commonDir, name), name, { isSymbolic: true });
    }
    const extensions = config.filter(([key]) => /^extensions\.(objectformat|refstorage)$/.test(key));
    const lines = [
      "[core]\nrepositoryformatversion = 1\n[extensions]",
      ...extensions.map(([key, value]) => `${key.slice("extensions.".length)} = ${value}`),
      `[include]\npath = ${JSON.stringify(join(commonDir, "config"))}`,
      `[lfs]\nstorage = ${JSON.stringify(storage)}\n`,
    ];
    gitDir.write("config", lines.join("\n"));
    // It reads .lfsconfig from HEAD.
    gitDir.write("HEAD", `${head}\n`);
    const env = { GIT_LFS_FORCE_PROGRESS: "1" };
    await remoteGit(repository.git.at(scratch.path), { env }).raw(["lfs", ...args]);
  });
}
