// A clone's submodules. They are walked here, and not by `git submodule foreach`, which goes wherever a `.git` points.
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import { realPath } from "../process/sandbox/real-paths.ts";
import type { Git } from "./git.ts";
import { nestedIn } from "./reclaim.ts";
import type { Identity } from "./repository.ts";

export const hasSubmodules = (folder: string): boolean => existsSync(join(folder, ".gitmodules"));

const REMOTE_REFS = "+refs/remotes/origin/*:refs/remotes/origin/*";

const UPDATE = ["protocol.file.allow=always", "submodule.alternateErrorStrategy=info"]
  .flatMap((setting) => ["-c", setting])
  .concat("submodule", "update", "--init", "--force", "--checkout");

/**
 * Throws if the clone's last user has pointed one elsewhere. A new clone is then the cure. `lender` is what the user's
 * checkout has in the place of the `.git` of `parent`.
 */
export async function checkOutSubmodules(clone: OwnFolder, parent: Git, lender: string): Promise<void> {
  if (!hasSubmodules(parent.folder)) return;
  if ((await nestedIn(clone, parent)).hasForeign) throw new Error(`a submodule of ${parent.folder} leads out of it`);
  const borrowed = await update(parent, lender);
  for (const git of (await nestedIn(clone, parent)).own) {
    const copy = join(lender, relative(realPath(parent.env.GIT_DIR ?? ""), realPath(git.env.GIT_DIR ?? "")));
    const url = borrowed.get(copy);
    if (url) {
      await git.run(["config", "remote.origin.url", url]);
      // These tell which commits are safe on the remote.
      await git.run(["fetch", "--quiet", "--prune", "--no-tags", copy, REMOTE_REFS]);
    }
    await git.run(["clean", "-ffdxq"]);
    await git.run(["config", "remote.origin.pushurl", "/dev/null"]);
    await checkOutSubmodules(clone, git, copy);
  }
}

/**
 * In the sandbox git has no credentials for a private remote, so the checkout's own copies may have to serve.
 * Returns those, each with the URL that it stands for.
 */
async function update(parent: Git, lender: string): Promise<Map<string, string>> {
  const borrowed = new Map<string, string>();
  if ((await parent.run(UPDATE, { allow: [1, 128] })).code === 0) return borrowed;
  const detours: string[] = [];
  for (const entry of await parent.list(["config", "-z", "--get-regexp", "^submodule\\..*\\.url$"], { allow: [1] })) {
    const [, name = "", url] = /^submodule\.(.*)\.url\n(.*)/.exec(entry) ?? [];
    const copy = join(lender, "modules", name);
    if (!url || !existsSync(copy)) continue;
    borrowed.set(copy, url);
    detours.push("-c", `submodule.${name}.url=${copy}`);
  }
  await parent.run([...detours, ...UPDATE]);
  return borrowed;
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
