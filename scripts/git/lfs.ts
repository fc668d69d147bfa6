// Git LFS uploads from a pre-push hook, and the engine runs no hooks, so it uploads by itself.
// Downloads need nothing: a checkout fetches the objects that it lacks.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { OwnFolder } from "../process/own-folder.ts";
import { remoteGit } from "./remote.ts";
import { lfsStorageOf, type Repository } from "./repository.ts";

export async function uploadLfsObjects(repository: Repository, remote: string, commits: string[]): Promise<void> {
  const { commonDir, config } = repository;
  const storage = lfsStorageOf(repository);
  if (!existsSync(join(storage, "objects"))) return;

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
    gitDir.write("HEAD", `${commits[0]}\n`);
    const env = { GIT_LFS_FORCE_PROGRESS: "1" };
    await remoteGit(repository.git.at(scratch.path), { env }).raw(["lfs", "push", remote, ...commits]);
  });
}
