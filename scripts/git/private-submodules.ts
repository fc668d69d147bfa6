// Git in a clone has no credentials, and a submodule's remote may be out of reach. So the engine puts the submodule into
// a repository that no agent has touched, from the checkout's copy or else from the remote, and the clone takes it from there.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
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

/** It is named, since `safe.bareRepository` may forbid git to find one. */
async function newBare({ git }: Repository, folder: OwnFolder): Promise<Git> {
  folder.makeFolder();
  const bare = git.at(folder.path).with({ location: { GIT_DIR: folder.path } });
  await bare.run(["init", "--quiet", "--bare"]);
  return bare;
}

/** Whether a fresh clone of `url` could check out `commit`. `scratch` is empty. */
export async function canSupply(
  repository: Repository,
  url: string,
  commit: string,
  scratch: OwnFolder,
): Promise<boolean> {
  const git = await newBare(repository, scratch);
  const own = (await usersSubmodules(repository)).get(url);
  const env = own ? credentialVariables(git.env, repository.config) : {};
  // Asking for the commit by id is not enough: a server may hand out one that no branch holds.
  if (!(await fetchBranches(git, own ?? url, env, ["--filter=tree:0"]))) return false;
  return (await git.text(["rev-list", "--all"])).includes(commit);
}

/** Where the checkout may have a repository: as a folder with files, and as a `.git` that is put away. */
interface Copy {
  folder: string;
  gitDir: string;
}

/** What a clone sees as a remote's branch counts as safe, and so is the commit that the user has checked out. */
const FROM_COPY = [
  "+refs/remotes/origin/*:refs/heads/*",
  "^refs/remotes/origin/HEAD",
  "+refs/tags/*:refs/tags/*",
  "+HEAD:refs/heads/_checkout",
];

async function takeCopy(mirror: Git, { folder, gitDir }: Copy): Promise<void> {
  const source = [join(folder, ".git"), gitDir].find((path) => existsSync(path));
  const fetch = ["-c", "protocol.file.allow=always", "fetch", "--quiet", "--update-shallow", "--"];
  if (source) await mirror.run([...fetch, source, ...FROM_COPY], { allow: [1, 128] });
}

/** Gathers the submodules of `commit`, and theirs, in `folder`. Returns the settings that send git there. */
export async function mirrorSubmodules(
  repository: Repository,
  commit: string,
  folder: OwnFolder,
): Promise<[string, string][]> {
  const { config, remote, root, commonDir } = repository;
  const own = await usersSubmodules(repository);
  const env = credentialVariables(repository.git.env, config);
  const mirrors = new Map<string, Git>();
  const detours: [string, string][] = [];

  type AddressOf = (name: string, url: string) => string | undefined;
  async function mirror(parent: Git, at: string, above: Copy, addressOf: AddressOf) {
    for (const [path, { name, url: listed }] of await submoduleUrls(parent, at)) {
      const url = addressOf(name, listed);
      const entry = await parent.text(["--literal-pathspecs", "ls-tree", at, "--", path]);
      const pinned = /^160000 commit (\w+)/.exec(entry)?.[1];
      if (!url || !pinned) continue;
      const copy = { folder: join(above.folder, path), gitDir: join(above.gitDir, "modules", name) };
      const git = mirrors.get(url) ?? (await newBare(repository, folder.folder(`${randomUUID()}.git`)));
      // `.gitmodules` may be an agent's, and must not lead to another repository of the user's.
      if (![path, name].some((part) => part.split("/").includes(".."))) await takeCopy(git, copy);
      const hasIt = (await git.run(["cat-file", "-e", pinned], { allow: [1] })).code === 0;
      if (!hasIt && !(await fetchBranches(git, url, env, []))) continue;
      mirrors.set(url, git);
      // Git looks for a plain path before it follows `insteadOf`.
      const wanted = isAbsolute(url) ? `file://${url}` : withoutCredentials(url);
      if (isAbsolute(url)) detours.push([`submodule.${name}.url`, wanted]);
      detours.push([`url.${pathToFileURL(git.folder).href}.insteadOf`, wanted]);
      await mirror(git, pinned, copy, (_name, inner) => submoduleAddress(inner, url));
    }
  }

  await mirror(repository.git, commit, { folder: root, gitDir: commonDir }, (name, url) =>
    own.get(
      withoutCredentials(new Map(config).get(`submodule.${name}.url`) ?? submoduleAddress(url, remote?.url ?? root)),
    ),
  );
  return detours;
}
