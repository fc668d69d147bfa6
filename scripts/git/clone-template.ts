// A clone's `.git`. It is written file by file (see gitrepository-layout) each time that the clone is used, so nothing
// of the last user survives.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import type { Sandbox } from "../process/sandbox/sandbox.ts";
import type { Env } from "../util/secrets.ts";
import { withoutCredentials } from "./address.ts";
import { ALTERNATES, lenderOf } from "./alternates.ts";
import { withoutGitCredentials } from "./credentials.ts";
import { lendHistory } from "./partial.ts";
import { configText, plainForClones } from "./plain-settings.ts";
import type { Repository } from "./repository.ts";

/** Settings that decide what a checkout or a commit holds, or what a hook does. */
const INHERITED =
  /^(core\.(autocrlf|eol|excludesfile|attributesfile|whitespace)|(filter|lfs|url|http|hooks)\..*|merge\.(.*\..*|default|renormalize|renames|renamelimit|directoryrenames)|submodule\..*\.url|extensions\.objectformat)$/;

/** Files in `.git` that do the same. git-crypt's filter fails without its keys. */
const COPIED = ["shallow", "info/exclude", "info/attributes", "git-crypt/keys"];

/** The parts of `.git` that all clones of a repository share. */
export interface CloneTemplate {
  repository: Repository;
  sandbox: Sandbox;
  /** For git in a clone. It holds no keys, since an agent can have git run a program of its own. */
  env: Env;
  config: string;
  /** The tags and remote-tracking refs, as the lines of `packed-refs`. */
  packedRefs: string;
  /** Such as `refs/remotes/origin/HEAD`, each with the ref that it stands for. */
  symbolicRefs: [string, string][];
  origin: string;
  /** Found by the first clone, since it means reading every file. */
  olderThanAttributes?: string[] | null;
  /** A clone has failed to fetch a submodule, so new ones need not wait for that. */
  needsMirrors?: boolean;
}

export async function cloneTemplate(repository: Repository, sandbox: Sandbox, env: Env): Promise<CloneTemplate> {
  const { config, identity, remote } = repository;
  const settings: (readonly [string, string])[] = [
    ["core.repositoryformatversion", "1"],
    ...withoutGitCredentials(config).filter(([key]) => INHERITED.test(key)),
    ...plainForClones(config),
    ...lendHistory(repository, sandbox),
    ["core.precomposeUnicode", "true"],
    // Commits that an agent leaves on a detached HEAD are found in the reflog.
    ["core.logAllRefUpdates", "true"],
    ["user.name", identity.name],
    ["user.email", identity.email],
  ];
  const origin = withoutCredentials(remote?.url ?? repository.root);
  return { repository, sandbox, env, config: configText(settings), origin, ...(await sharedRefs(repository)) };
}

/** Runs' own branches are left out, since each task is told which of them it may see. */
async function sharedRefs({ git }: Repository): Promise<Pick<CloneTemplate, "packedRefs" | "symbolicRefs">> {
  const format = "--format=%(objectname) %(refname) %(symref)";
  const lines = (await git.text(["for-each-ref", format, "refs/remotes", "refs/tags"])).split("\n");
  const refs = lines
    .filter((line) => line && !/ refs\/remotes\/[^/]+\/orch\//.test(line))
    .map((line) => line.split(" "));
  return {
    packedRefs: refs.map(([id, ref, target]) => (target ? "" : `${id} ${ref}\n`)).join(""),
    symbolicRefs: refs.flatMap(([, ref = "", target]) => (target ? [[ref, target] as [string, string]] : [])),
  };
}

/** Replaces all that is in the folder, except for `kept`. */
export function writeGitDir(
  gitDir: OwnFolder,
  { repository, config, packedRefs, symbolicRefs }: CloneTemplate,
  { branch, branches, kept }: { branch: string; branches: Record<string, string>; kept: readonly string[] },
): void {
  for (const name of readdirSync(gitDir.path)) if (!kept.includes(name)) gitDir.remove(name);
  for (const name of ["objects/pack", "refs/heads", "info"]) gitDir.makeFolder(name);
  gitDir.write(ALTERNATES, `${join(repository.commonDir, "objects")}\n`);
  // The clone may be on another kind of disk than the checkout.
  gitDir.write("config", `${config}[core]\n\tignoreCase = ${existsSync(join(gitDir.path, "INFO"))}\n`);
  gitDir.write("HEAD", `ref: refs/heads/${branch}\n`);
  const heads = Object.entries(branches).map(([name, id]) => `${id} refs/heads/${name}\n`);
  gitDir.write("packed-refs", heads.join("") + packedRefs);
  for (const [ref, target] of symbolicRefs) gitDir.write(ref, `ref: ${target}\n`);
  for (const name of COPIED) {
    const source = join(repository.commonDir, name);
    if (existsSync(source)) gitDir.copyIn(source, name, { dereference: true });
  }
}

/** Points a clone and its submodules at the repository again, if that has moved. `names` are the files in `gitDir`. */
export function followRepository(gitDir: OwnFolder, names: readonly string[], { repository }: CloneTemplate): void {
  const old = lenderOf(gitDir.path);
  if (old === repository.commonDir) return;
  const follow = (name: string) =>
    readFileSync(join(gitDir.path, name), "utf8").replaceAll(`${old}/`, () => `${repository.commonDir}/`);
  for (const name of names.filter((one) => one === "config" || one.endsWith(`/${ALTERNATES}`)))
    gitDir.write(name, follow(name));
  // Last, so that all this is done again if it is cut short.
  gitDir.write(ALTERNATES, `${join(repository.commonDir, "objects")}\n`);
}
