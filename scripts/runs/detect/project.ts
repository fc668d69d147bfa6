// A repository's files, as far as detection looks at them. All else in this folder is a pure function of a `Project`.
import { statSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "../../backends/local/installed-agents.ts";
import { readBlobs } from "../../git/file-tree.ts";
import type { Repository } from "../../git/repository.ts";
import { readText } from "../../store/files.ts";
import { UserError } from "../../util/errors.ts";

export interface ProjectFacts {
  /** Every file's path, from the project's top. */
  paths: readonly string[];
  /** Of the files that `isRead` names. */
  texts: ReadonlyMap<string, string>;
  executables: ReadonlySet<string>;
  isInstalled(program: string): boolean;
}

export class Project {
  readonly paths: readonly string[];
  readonly #facts: ProjectFacts;
  readonly #prefix: string;

  constructor(facts: ProjectFacts, prefix = "") {
    this.#facts = facts;
    this.#prefix = prefix;
    this.paths = facts.paths.filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length));
  }

  /** Whether there is any manifest or script to go by. */
  get hasTexts(): boolean {
    return this.#facts.texts.size > 0;
  }

  /** The project in one of this one's folders. */
  within = (folder: string): Project => new Project(this.#facts, `${this.#prefix}${folder}/`);
  has = (...paths: string[]): boolean => paths.some((path) => this.paths.includes(path));
  find = (pattern: RegExp): string[] => this.paths.filter((path) => pattern.test(path));
  /** Empty if there is no such file. */
  text = (path: string): string => (this.#facts.texts.get(this.#prefix + path) ?? "").replace(/^\uFEFF|\r/g, "");
  isExecutable = (path: string): boolean => this.#facts.executables.has(this.#prefix + path);
  isInstalled = (program: string): boolean => this.#facts.isInstalled(program);
}

const READ = [
  /(^|\/)((package|composer)\.json|pnpm-workspace\.yaml|\.yarnrc\.yml|(Cargo|pyproject|poetry)\.toml|pom\.xml|go\.mod)$/,
  /(^|\/)(setup\.(py|cfg)|\.?(tox|mypy|pytest)\.ini|[\w.-]*requirements[\w./-]*\.txt|Gemfile|Rakefile|mix\.exs)$/,
  /(^|\/)(build|settings)\.gradle(\.kts)?$/,
  /^((GNUm|M|m)akefile|\.?[jJ]ustfile|\.gitlab-ci\.yml|\.circleci\/config\.yml|\.github\/workflows\/[^/]+\.ya?ml)$/,
  /^([^/]+\/)?[^/]+\.sh$|^scripts?\/[^./]+$/,
];
const MAX_DEPTH = 5;
const MAX_FILE_BYTES = 2_000_000;

const isRead = (path: string) => path.split("/").length <= MAX_DEPTH && READ.some((pattern) => pattern.test(path));

/** What a clone of `commit` would hold. */
export async function projectAt({ git, env }: Repository, commit: string): Promise<Project> {
  const files = (await git.list(["ls-tree", "-r", "-z", "--full-tree", commit])).flatMap((entry) => {
    const [, mode, id = "", path] = /^(\d+) blob (\w+)\t(.*)$/s.exec(entry) ?? [];
    return path ? [{ mode, id, path }] : [];
  });
  const read = files.filter(({ path }) => isRead(path));
  return new Project({
    paths: files.map(({ path }) => path),
    texts: read.length > 0 ? await readBlobs(git, read) : new Map(),
    executables: new Set(files.filter(({ mode }) => mode === "100755").map(({ path }) => path)),
    isInstalled: (program) => findProgram(program, env) !== null,
  });
}

/** What a clone would hold, were all of the checkout committed. */
export async function projectInCheckout({ git, env, root }: Repository): Promise<Project> {
  const listed = await git.list(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate"]);
  const modes = new Map(listed.map((path) => [path, modeOf(join(root, path))]));
  const paths = listed.filter((path) => modes.get(path)).sort();
  return new Project({
    paths,
    texts: new Map(paths.filter(isRead).map((path) => [path, textIn(root, path)])),
    executables: new Set(paths.filter((path) => (modes.get(path) ?? 0) & 0o100)),
    isInstalled: (program) => findProgram(program, env) !== null,
  });
}

function modeOf(path: string): number {
  try {
    return statSync(path).mode;
  } catch {
    // It has been deleted, or is a link that leads nowhere.
    return 0;
  }
}

/** A file that cannot be read says nothing, and a guess is no reason to fail. */
export function textIn(root: string, path: string): string {
  try {
    return readText(join(root, path), MAX_FILE_BYTES)?.replaceAll("\r", "") ?? "";
  } catch (error) {
    if (error instanceof UserError) return "";
    throw error;
  }
}
