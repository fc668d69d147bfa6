// A clone's submodules. They are walked here, and not by `git submodule foreach`, which goes wherever a `.git` points.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import type { Git } from "./git.ts";
import { asFlags, configText, type Config } from "./plain-settings.ts";
import { nestedIn } from "./reclaim.ts";
import type { Identity } from "./repository.ts";

export const hasSubmodules = (folder: string): boolean => existsSync(join(folder, ".gitmodules"));

const FOR_UPDATE = ["protocol.file.allow=always", "submodule.alternateErrorStrategy=info"];

/**
 * Throws if the clone's last user has pointed one elsewhere. A new clone is then the cure. A submodule does not read
 * the clone's config, so each is given `settings`.
 */
export async function checkOutSubmodules(clone: OwnFolder, parent: Git, settings: Config): Promise<void> {
  if (!hasSubmodules(parent.folder)) return;
  if ((await nestedIn(clone, parent)).hasForeign) throw new Error(`a submodule of ${parent.folder} leads out of it`);
  const flags = [...asFlags(settings), ...FOR_UPDATE].flatMap((setting) => ["-c", setting]);
  await parent.run([...flags, "submodule", "update", "--init", "--force", "--checkout"]);
  for (const git of (await nestedIn(clone, parent)).own) {
    const [file, text] = [join(git.env.GIT_DIR ?? "", "config"), configText(settings)];
    await git.run(["clean", "-ffdxq"]);
    await git.run(["config", "remote.origin.pushurl", "/dev/null"]);
    if (!readFileSync(file, "utf8").includes(text)) clone.append(file, text);
    await checkOutSubmodules(clone, git, settings);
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
