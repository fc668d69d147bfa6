// A clone's `.git`. It is written file by file (see gitrepository-layout) each time that the clone is used, so nothing
// of the last user survives.
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { listRefs } from "./branches.ts";
import type { Repository } from "./repository.ts";

/** Settings that decide what a checkout or a commit holds. */
const INHERITED =
  /^(core\.(autocrlf|eol|safecrlf|filemode|symlinks|ignorecase|precomposeunicode|excludesfile|attributesfile|sshcommand)|(filter|merge|lfs|url|credential|http)\..*|submodule\..*\.url|extensions\.objectformat)$/;

/** Files in `.git` that do the same. git-crypt's filter fails without its keys. */
const COPIED = ["shallow", "info/exclude", "info/attributes", "git-crypt/keys"];

/** The parts of `.git` that all clones of a repository share. */
export interface CloneTemplate {
  repository: Repository;
  config: string;
  tags: Map<string, string>;
  origin: string;
  hasAttributes: boolean;
  /** Found by the first clone, since it means reading every file. */
  olderThanAttributes?: string[];
}

export async function cloneTemplate(repository: Repository): Promise<CloneTemplate> {
  const { config, identity, commonDir, remote } = repository;
  const settings: [string, string][] = [
    ["core.repositoryformatversion", "1"],
    ...config.filter(([key]) => INHERITED.test(key)),
    ["core.hooksPath", "/dev/null"],
    ["core.fsmonitor", "false"],
    ["core.splitIndex", "false"],
    ["commit.gpgSign", "false"],
    ["gc.auto", "0"],
    ["maintenance.auto", "false"],
    ["user.name", identity.name],
    ["user.email", identity.email],
  ];
  // With the repository's own store, LFS objects are safe as soon as they are added.
  if (!config.some(([key]) => key === "lfs.storage")) settings.push(["lfs.storage", join(commonDir, "lfs")]);
  const quote = (value: string) => `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const lines = settings.map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/s.exec(key) ?? [];
    return `[${section}${subsection ? ` ${quote(subsection)}` : ""}]\n\t${name} = ${quote(value)}\n`;
  });
  const origin = remote?.url ?? repository.root;
  const [tags, attributeFiles] = await Promise.all([
    listRefs(repository.git, "refs/tags"),
    repository.git.list(["ls-files", "-z", "--", ":(glob)**/.gitattributes"]),
  ]);
  return { repository, config: lines.join(""), tags, origin, hasAttributes: attributeFiles.length > 0 };
}

export function writeGitDir(
  gitDir: string,
  { repository, config, tags }: CloneTemplate,
  branch: string,
  commit: string,
  branches: Record<string, string>,
): void {
  const path = (name: string) => join(gitDir, name);
  mkdirSync(gitDir, { recursive: true });
  for (const name of readdirSync(gitDir)) {
    if (name !== "modules") rmSync(path(name), { recursive: true, force: true });
  }
  for (const name of ["objects/info", "objects/pack", "refs/heads", "info"]) mkdirSync(path(name), { recursive: true });
  writeFileSync(path("objects/info/alternates"), `${join(repository.commonDir, "objects")}\n`);
  writeFileSync(path("config"), config);
  writeFileSync(path("HEAD"), `ref: refs/heads/${branch}\n`);
  const heads = Object.entries({ ...branches, [branch]: commit }).map(([name, id]) => [`refs/heads/${name}`, id]);
  writeFileSync(path("packed-refs"), [...heads, ...tags].map(([ref, id]) => `${id} ${ref}\n`).join(""));
  for (const name of COPIED) {
    const source = join(repository.commonDir, name);
    if (existsSync(source)) cpSync(source, path(name), { recursive: true, dereference: true });
  }
}
