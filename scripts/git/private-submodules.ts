// Git in a clone has no credentials. So the engine fetches a private submodule itself, into a repository that no agent
// has touched, and the clone takes it from there.
import { randomUUID } from "node:crypto";
import { pathToFileURL } from "node:url";
import type { OwnFolder } from "../process/own-folder.ts";
import { submoduleAddress, withoutCredentials } from "./address.ts";
import { credentialVariables } from "./credentials.ts";
import type { Git } from "./git.ts";
import { submoduleUrls } from "./history.ts";
import { fetchBranches } from "./remote.ts";
import type { Repository } from "./repository.ts";

/**
 * The addresses of the user's own submodules, by their form without credentials. No other gets the engine's, or an agent
 * could have any repository fetched for it.
 */
async function usersSubmodules({ git, config, remote, root, pushRules }: Repository): Promise<Map<string, string>> {
  const listed = [...(await submoduleUrls(git, pushRules.base ?? "HEAD")).values()];
  const urls = [
    ...listed.map(({ url }) => submoduleAddress(url, remote?.url ?? root)),
    ...config.filter(([key]) => /^submodule\..*\.url$/.test(key)).map(([, url]) => url),
  ];
  return new Map(urls.map((url) => [withoutCredentials(url), url]));
}

/** Whether a fresh clone of `url` could check out `commit`. `scratch` is empty. */
export async function canSupply(
  repository: Repository,
  url: string,
  commit: string,
  scratch: OwnFolder,
): Promise<boolean> {
  const git = repository.git.at(scratch.path);
  const own = (await usersSubmodules(repository)).get(url);
  const env = own ? credentialVariables(git.env, repository.config) : {};
  // Asking for the commit by id is not enough: a server may hand out one that no branch holds.
  if (!(await fetchBranches(git, own ?? url, env, ["--filter=tree:0"]))) return false;
  return (await git.text(["rev-list", "--all"])).includes(commit);
}

/** Fetches the submodules of `commit`, and theirs, into `folder`. Returns the settings that send git there. */
export async function mirrorSubmodules(
  repository: Repository,
  commit: string,
  folder: OwnFolder,
): Promise<[string, string][]> {
  const { config, remote, root } = repository;
  const own = await usersSubmodules(repository);
  const env = credentialVariables(repository.git.env, config);
  const mirrors = new Map<string, Git>();

  async function mirror(parent: Git, at: string, addressOf: (name: string, url: string) => string | undefined) {
    for (const [path, { name, url: listed }] of await submoduleUrls(parent, at)) {
      const url = addressOf(name, listed);
      const entry = await parent.text(["--literal-pathspecs", "ls-tree", at, "--", path]);
      const pinned = /^160000 commit (\w+)/.exec(entry)?.[1];
      if (!url || !pinned) continue;
      let git = mirrors.get(url);
      if (!git) {
        const place = folder.folder(`${randomUUID()}.git`);
        place.makeFolder();
        git = repository.git.at(place.path);
        if (!(await fetchBranches(git, url, env, []))) continue;
        mirrors.set(url, git);
      }
      await mirror(git, pinned, (_name, inner) => submoduleAddress(inner, url));
    }
  }

  await mirror(repository.git, commit, (name, url) =>
    own.get(
      withoutCredentials(new Map(config).get(`submodule.${name}.url`) ?? submoduleAddress(url, remote?.url ?? root)),
    ),
  );
  return [...mirrors].map(([url, git]) => [`url.${pathToFileURL(git.folder).href}.insteadOf`, withoutCredentials(url)]);
}
