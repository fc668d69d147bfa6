// A clone's submodules. They are walked here, and not by `git submodule foreach`, which goes wherever a `.git` points.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import type { Git } from "./git.ts";
import { nestedIn } from "./reclaim.ts";
import type { Identity } from "./repository.ts";

export const hasSubmodules = (folder: string): boolean => existsSync(join(folder, ".gitmodules"));

const UPDATE = ["protocol.file.allow=always", "submodule.alternateErrorStrategy=info"]
  .flatMap((setting) => ["-c", setting])
  .concat("submodule", "update", "--init", "--force", "--checkout");

/** Throws if the clone's last user has pointed one elsewhere. A new clone is then the cure. */
export async function checkOutSubmodules(clone: OwnFolder, parent: Git): Promise<void> {
  if (!hasSubmodules(parent.folder)) return;
  if ((await nestedIn(clone, parent)).hasForeign) throw new Error(`a submodule of ${parent.folder} leads out of it`);
  await parent.run(UPDATE);
  for (const git of (await nestedIn(clone, parent)).own) {
    await git.run(["clean", "-ffdxq"]);
    await git.run(["config", "remote.origin.pushurl", "/dev/null"]);
    await checkOutSubmodules(clone, git);
  }
}

export async function commitInSubmodules(clone: OwnFolder, parent: Git, identity: Identity): Promise<void> {
  if (!hasSubmodules(parent.folder)) return;
  for (const nested of (await nestedIn(clone, parent)).own) {
    await commitInSubmodules(clone, nested, identity);
    const git = nested.with({ config: [`user.name=${identity.name}`, `user.email=${identity.email}`] });
    await git.run(["add", "--all"]);
    const hasChanges = (await git.run(["diff", "--cached", "--quiet"], { allow: [1] })).code !== 0;
    if (hasChanges) await git.run(["commit", "--quiet", "-m", "Save uncommitted work"]);
  }
}

/** Whether a submodule or nested repository may hold work, on any branch or in its stash, that no remote has. */
export async function holdsUnpushedWork(clone: OwnFolder, parent: Git): Promise<boolean> {
  const { own, hasForeign } = await nestedIn(clone, parent);
  for (const git of own) {
    const unpushed = await git.text(["rev-list", "-1", "--all", "--not", "--remotes", "--tags"], { allow: [128] });
    if (unpushed || (await holdsUnpushedWork(clone, git))) return true;
  }
  return hasForeign;
}
