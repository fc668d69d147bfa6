// Git LFS uploads from a pre-push hook, and the engine runs no hooks, so it uploads by itself.
// Downloads need nothing: a checkout fetches the objects that it lacks.
import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { remoteGit } from "./remote.ts";
import type { Repository } from "./repository.ts";

export async function uploadLfsObjects(repository: Repository, remote: string, commits: string[]): Promise<void> {
  const { commonDir, config } = repository;
  const settings = new Map(config);
  const storage = resolve(commonDir, settings.get("lfs.storage") ?? "lfs");
  if (!existsSync(join(storage, "objects"))) return;

  // git-lfs notes what it learns of a server in the repository's config, so it is given a config of its own.
  const scratch = mkdtempSync(join(tmpdir(), "orchestrate-lfs-"));
  const gitDir = join(scratch, ".git");
  try {
    mkdirSync(gitDir);
    for (const name of ["objects", "refs", "packed-refs", "shallow", "reftable"]) {
      if (existsSync(join(commonDir, name))) symlinkSync(join(commonDir, name), join(gitDir, name));
    }
    const extensions = config.filter(([key]) => /^extensions\.(objectformat|refstorage)$/.test(key));
    const lines = [
      "[core]\nrepositoryformatversion = 1\n[extensions]",
      ...extensions.map(([key, value]) => `${key.slice("extensions.".length)} = ${value}`),
      `[include]\npath = ${JSON.stringify(join(commonDir, "config"))}`,
      `[lfs]\nstorage = ${JSON.stringify(storage)}\n`,
    ];
    writeFileSync(join(gitDir, "config"), lines.join("\n"));
    // It reads .lfsconfig from HEAD.
    writeFileSync(join(gitDir, "HEAD"), `${commits[0]}\n`);
    const env = { GIT_LFS_FORCE_PROGRESS: "1" };
    await remoteGit(repository.git.at(scratch), { env }).raw(["lfs", "push", remote, ...commits]);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
