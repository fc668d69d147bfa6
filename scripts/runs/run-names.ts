// A run's name is that of its refs, which all worktrees of a repository share. So names are given out across them.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { listRefs } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { gitFolderOf } from "../store/state-folder.ts";
import { runsFolder } from "../store/workspace.ts";
import { freeSlug } from "../util/slug.ts";
import { namesOnRemote } from "./environment.ts";

/** Held from looking at the runs that there are until the new one is among them. Returns the way to let go. */
export async function excludeOtherStarts({ commonDir }: Repository): Promise<() => Promise<void>> {
  const { lock } = await import("proper-lockfile");
  new OwnFolder(commonDir).makeFolder("orchestrate");
  const retries = { retries: 3000, factor: 1, minTimeout: 100, maxTimeout: 100 };
  // It is lost only to a start that comes while this process is suspended, which is no reason to crash.
  const unlock = await lock(join(commonDir, "orchestrate", "starting"), {
    realpath: false,
    stale: 5000,
    retries,
    onCompromised: () => {},
  });
  let released: Promise<void> | undefined;
  return () => (released ??= unlock().catch(() => {}));
}

/** `wanted`, with a suffix if that is taken. */
export async function freeName(repository: Repository, settings: Settings, wanted: string): Promise<string> {
  const refs = await listRefs(repository.git, "refs/orchestrate", "refs/heads/orch", "refs/remotes/*/orch/*/_result");
  const used = new Set([...refs.keys()].map((one) => /(?:^refs\/orchestrate|\/orch)\/([^/]+)/.exec(one)?.[1]));
  for (const name of await namesOnRemote(repository, settings)) used.add(name);
  const foldersOf = (slug: string) => [join(runsFolder(repository.root), slug), gitFolderOf(repository, slug).path];
  return freeSlug(wanted, (slug) => used.has(slug) || foldersOf(slug).some((folder) => existsSync(folder)));
}
