// What `setup`, checks and agents inherit in a clone. None of it may lead back to the user's checkout, or a check
// would test the user's files and pass whatever the commit holds.
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { Clone } from "../git/clone.ts";
import { checkoutsOf } from "../git/env-files.ts";
import type { Repository } from "../git/repository.ts";
import { WORKSPACES } from "../model/names.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { realPath } from "../process/sandbox/real-paths.ts";
import { homeFolder } from "../store/state-folder.ts";
import type { Env } from "../util/secrets.ts";
import { listSome } from "../util/text.ts";
import { OWN, pathList, type Detour, type Surroundings } from "./detour.ts";
import { pythonDetours } from "./python.ts";
import { Redirect } from "./redirect.ts";
import {
  buildFolderDetours,
  goWorkDetours,
  homeDetours,
  searchPathDetours,
  trustDetours,
  versionFiles,
} from "./ways-out.ts";

/** What npm, direnv and mise tell their children of the place where they were started. */
const OF_THE_LAUNCH =
  /^(PWD|OLDPWD|_|INIT_CWD|PROJECT_CWD|npm_(package|lifecycle)_\w+|npm_command|npm_config_(local_prefix|call|package|workspaces?)|DIRENV_(DIFF|DIR|FILE|WATCHES)|__MISE_\w+|MISE_(PROJECT_ROOT|CONFIG_ROOT|ORIGINAL_CWD|TASK_\w+))$/;

/** These name the user's own folders, settings and certificates, wherever those lie, and none of the project's code. */
const OF_THE_USER = /^(HOME|TMPDIR|TMP|TEMP|(XDG|GIT_CONFIG)_\w+)$|CERT|CA_?(BUNDLE|INFO|FILE)/i;
const OF_AGENTS = /^(ORCHESTRATE|CLAUDE|CODEX|CURSOR|GEMINI|OPENCODE)_/i;
const isLeftAlone = (name: string) => OF_THE_USER.test(name) || OF_AGENTS.test(name);

const SETUP_LEADS_OUT =
  "`setup` names a path in your checkout, which the sandbox lets no check read. Have it make those files, or name them in `copy`.";

/** A path may reach the checkout through a link, or only seem to lie in it. */
function withRealPaths(value: string, redirect: Redirect): string {
  const real = (path: string) =>
    path.startsWith("/") && existsSync(path) && redirect.holds(path) !== redirect.holds(realPath(path))
      ? realPath(path)
      : path;
  return value.split(":").map(real).join(":");
}

export class Inheritance {
  readonly redirect: Redirect;
  readonly #around: Surroundings;
  readonly #detours: readonly Detour[];
  /** The variables that name the checkout. */
  readonly #redirected: readonly string[];
  #hasVersionFiles = false;

  private constructor(around: Surroundings, detours: readonly Detour[]) {
    const { env, redirect } = around;
    this.redirect = redirect;
    this.#around = around;
    this.#detours = detours;
    this.#redirected = Object.keys(env).filter((name) => !isLeftAlone(name) && redirect.isNamedIn(env[name] ?? ""));
  }

  /** Looks once at `inherited`, for the clones in `pool`. It writes nothing. */
  static async survey(repository: Repository, inherited: Env, pool: string): Promise<Inheritance> {
    const redirect = new Redirect(await checkoutsOf(repository));
    const kept = Object.entries(inherited).flatMap(([name, value = ""]) =>
      OF_THE_LAUNCH.test(name) ? [] : [[name, isLeftAlone(name) ? value : withRealPaths(value, redirect)]],
    );
    const env = Object.fromEntries(kept) as Env;
    const around = { env, root: repository.root, home: homeFolder(env), pool, redirect };
    const finders = [homeDetours, searchPathDetours, buildFolderDetours, goWorkDetours, trustDetours];
    return new Inheritance(around, [...(await pythonDetours(around)), ...finders.flatMap((find) => find(around))]);
  }

  envFor(clone: string): Env {
    const { env: inherited, pool } = this.#around;
    const env = { ...inherited };
    for (const name of this.#redirected) env[name] = this.redirect.into(clone, env[name] ?? "");
    for (const detour of this.#detours) Object.assign(env, detour.variables?.(env, clone));
    // In a clone that has lost its `.git`, git would take a repository above it, such as one of dotfiles.
    return { ...env, GIT_CEILING_DIRECTORIES: [pool, ...pathList(env.GIT_CEILING_DIRECTORIES)].join(":") };
  }

  /** The paths that programs in a clone are still led to, and that may lie in the checkout. */
  get borrowed(): string[] {
    const named = Object.entries(this.#around.env).flatMap(([name, value]) =>
      OF_THE_USER.test(name) ? pathList(value).filter((path) => isAbsolute(path)) : [],
    );
    return [...named, ...this.#detours.flatMap(({ borrows = [] }) => borrows)];
  }

  /** Whether `addFiles` puts anything into a clone. */
  get hasFiles(): boolean {
    return this.#detours.some((detour) => "addFiles" in detour);
  }

  /** Makes what the variables lead to, unless it is there with what `setup` has added. */
  addFiles({ files, folder }: Pick<Clone, "files" | "folder">): void {
    const { root, pool } = this.#around;
    for (const [name, source] of this.#hasVersionFiles ? [] : versionFiles(root, pool))
      new OwnFolder(pool).copyIn(realPath(source), name);
    this.#hasVersionFiles = true;
    if (!this.hasFiles) return;
    const link = files.linkAt(OWN);
    if (link) files.remove(link);
    if (existsSync(join(folder, OWN, ".gitignore"))) return;
    for (const detour of this.#detours) detour.addFiles?.(files.folder(OWN), folder);
    files.write(`${OWN}/.gitignore`, "*\n");
  }

  /** Why what `line` does in that clone may rest on other files than the clone's, if it may. */
  leadsOut(clone: string | null, line: string): string | undefined {
    const outsideWorkspaces = line.replaceAll(`${this.#around.root}/${WORKSPACES}/`, "");
    if (this.redirect.isNamedIn(outsideWorkspaces))
      return "Its line names a path in your checkout. Give that path from the top of the repository.";
    return this.#detours.map((detour) => detour.leadsOut?.(clone)).find(Boolean);
  }

  /** What to tell the user at the start. */
  notices({ checks, setup }: { checks: readonly string[]; setup: string }): string[] {
    const changed = new Set([...this.#redirected, ...this.#detours.flatMap(({ about }) => about ?? [])]);
    const general = this.leadsOut(null, "");
    const lines = checks.flatMap((line) => {
      const reason = this.leadsOut(null, line);
      return reason && reason !== general ? `The check \`${line}\` will not count. ${reason}` : [];
    });
    const redirected = `clones: these lead to each clone's own files: ${listSome([...changed], 12)}. What git does not track there must come from \`setup\` or \`copy\`.`;
    return [
      ...(changed.size > 0 ? [redirected] : []),
      ...(general ? [`Checks will not count${setup ? ", unless `setup` mends this" : ""}. ${general}`] : []),
      ...(this.redirect.isNamedIn(setup) ? [SETUP_LEADS_OUT] : []),
      ...lines,
    ];
  }
}
