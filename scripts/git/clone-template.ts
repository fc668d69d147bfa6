// A clone's `.git`. It is written file by file (see gitrepository-layout) each time that the clone is used, so nothing
// of the last user survives.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import type { Sandbox } from "../process/sandbox/sandbox.ts";
import type { Env } from "../util/secrets.ts";
import { withoutCredentials } from "./address.ts";
import { listRefs } from "./branches.ts";
import { withoutGitCredentials } from "./credentials.ts";
import type { Repository } from "./repository.ts";

/** Settings that decide what a checkout or a commit holds. */
const INHERITED =
  /^(core\.(autocrlf|eol|safecrlf|filemode|symlinks|ignorecase|precomposeunicode|excludesfile|attributesfile)|(filter|merge|lfs|url|http)\..*|submodule\..*\.url|extensions\.objectformat)$/;

/** Files in `.git` that do the same. git-crypt's filter fails without its keys. */
const COPIED = ["shallow", "info/exclude", "info/attributes", "git-crypt/keys"];

/** The parts of `.git` that all clones of a repository share. */
export interface CloneTemplate {
  repository: Repository;
  sandbox: Sandbox;
  /** For git in a clone. It holds no keys, since an agent can have git run a program of its own. */
  env: Env;
  config: string;
  tags: Map<string, string>;
  origin: string;
  /** Found by the first clone, since it means reading every file. */
  olderThanAttributes?: string[] | null;
}

export async function cloneTemplate(repository: Repository, sandbox: Sandbox, env: Env): Promise<CloneTemplate> {
  const { config, identity, remote } = repository;
  const settings: [string, string][] = [
    ["core.repositoryformatversion", "1"],
    ...withoutGitCredentials(config).filter(([key]) => INHERITED.test(key)),
    ["core.hooksPath", "/dev/null"],
    ["core.fsmonitor", "false"],
    ["core.splitIndex", "false"],
    // Commits that an agent leaves on a detached HEAD are found in the reflog.
    ["core.logAllRefUpdates", "true"],
    ["commit.gpgSign", "false"],
    ["gc.auto", "0"],
    ["maintenance.auto", "false"],
    ["user.name", identity.name],
    ["user.email", identity.email],
  ];
  const quote = (value: string) => `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const lines = settings.map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/s.exec(key) ?? [];
    return `[${section}${subsection ? ` ${quote(subsection)}` : ""}]\n\t${name} = ${quote(value)}\n`;
  });
  const origin = withoutCredentials(remote?.url ?? repository.root);
  return {
    repository,
    sandbox,
    env,
    config: lines.join(""),
    tags: await listRefs(repository.git, "refs/tags"),
    origin,
  };
}

export const ALTERNATES = "objects/info/alternates";

/** Replaces all that is in the folder, except for `kept`. */
export function writeGitDir(
  gitDir: OwnFolder,
  { repository, config, tags }: CloneTemplate,
  { branch, branches, kept }: { branch: string; branches: Record<string, string>; kept: readonly string[] },
): void {
  for (const name of readdirSync(gitDir.path)) if (!kept.includes(name)) gitDir.remove(name);
  for (const name of ["objects/pack", "refs/heads", "info"]) gitDir.makeFolder(name);
  gitDir.write(ALTERNATES, `${join(repository.commonDir, "objects")}\n`);
  gitDir.write("config", config);
  gitDir.write("HEAD", `ref: refs/heads/${branch}\n`);
  const heads = Object.entries(branches).map(([name, id]) => [`refs/heads/${name}`, id]);
  gitDir.write("packed-refs", [...heads, ...tags].map(([ref, id]) => `${id} ${ref}\n`).join(""));
  for (const name of COPIED) {
    const source = join(repository.commonDir, name);
    if (existsSync(source)) gitDir.copyIn(source, name, { dereference: true });
  }
}

/** The `.git` from which a clone borrows its objects, as it was called when the clone was last used. */
export const lenderOf = (gitDir: string): string =>
  dirname(readFileSync(join(gitDir, ALTERNATES), "utf8").split("\n")[0] ?? "");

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
