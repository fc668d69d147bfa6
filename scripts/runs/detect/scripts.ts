// The scripts that a repository declares, in package.json, composer.json, a Makefile or a justfile, and how they call each other.
import picomatch from "picomatch";
import { parse as parseYaml } from "yaml";
import type { Script } from "./hazards.ts";
import { at, parsed, scriptsIn, stringsOf } from "./manifest-values.ts";
import type { Project } from "./project.ts";
import { justRecipes, makeRules, type Rule } from "./rules.ts";

export type Runner = "node" | "composer" | "make" | "just";

const NODE_RUNNERS =
  /^(npm|pnpm|yarn|bun|run-[sp]|npm-run-all2?|concurrently|conc|turbo|nx|lerna|wsrun|nr|--run|\$npm_execpath)$/;
/** With one of these, a name may be that of any package's script. */
const IN_MEMBERS =
  /^(turbo|nx|lerna|wsrun|workspaces?|-r|-F|-C|-w|-ws|--(recursive|filter|workspaces?|prefix|cwd|dir)(=.*)?)$/;

export const packageOf = (project: Project, folder = ""): unknown =>
  parsed(JSON.parse, project.text(folder ? `${folder}/package.json` : "package.json"));

/** The folders of a workspace's packages. */
export function membersOf(project: Project): string[] {
  const workspaces = at(packageOf(project), "workspaces");
  const globs = [
    workspaces,
    at(workspaces, "packages"),
    at(parsed(parseYaml, project.text("pnpm-workspace.yaml")), "packages"),
  ]
    .flatMap(stringsOf)
    .map((glob) => glob.replace(/^(!?)\.\/|\/$/g, "$1"))
    .filter((glob) => /[^!]/.test(glob));
  const ignore = globs.filter((glob) => glob.startsWith("!")).map((glob) => glob.slice(1));
  const isMember = picomatch(
    globs.filter((glob) => !glob.startsWith("!")),
    { ignore },
  );
  return foldersOfPackages(project).filter((folder) => isMember(folder));
}

const foldersOfPackages = (project: Project) =>
  project.find(/\/package\.json$/).map((path) => path.slice(0, -"/package.json".length));

export class Scripts {
  readonly #project: Project;
  readonly #tables = new Map<string, Map<string, Rule>>();
  #packages: string[] | undefined;

  constructor(project: Project) {
    this.#project = project;
  }

  /** `folder` is that of a package below the top. */
  names(runner: Runner, folder = ""): string[] {
    return [...this.#table(runner, folder).keys()];
  }

  get(runner: Runner, name: string, folder = ""): Script | undefined {
    const rule = this.#table(runner, folder).get(name);
    if (!rule) return undefined;
    const implied = () => rule.needs.flatMap((other) => this.get(runner, other, folder) ?? []);
    return {
      id: `${runner} ${folder} ${name}`,
      text: rule.text,
      // Made on demand, since targets may need each other in a circle.
      get implied() {
        return implied();
      },
      calledBy: (words) => this.#calledBy(words, folder),
    };
  }

  /** A shell line that runs at the project's top. */
  line(text: string): Script {
    return { id: `line ${text}`, text, implied: [], calledBy: (words) => this.#calledBy(words, "") };
  }

  /** Any word after a runner that is a script's name counts, since to follow too many is safer than too few. */
  #calledBy(given: string[], folder: string): Script[] {
    const words = given.flatMap((word) => word.split(/\s+/));
    const named = (runner: Runner, start: number, folders: string[]) => {
      const patterns = start === -1 ? [] : words.slice(start + 1).flatMap(namePatterns);
      const isAsked = (name: string) => patterns.some((pattern) => pattern.test(name));
      return folders.flatMap((one) =>
        this.names(runner, one)
          .filter(isAsked)
          .flatMap((name) => this.get(runner, name, one) ?? []),
      );
    };
    const nodeAt = words.findIndex((word) => NODE_RUNNERS.test(word));
    const isSpread = nodeAt !== -1 && words.some((word) => IN_MEMBERS.test(word));
    // pnpm's -w means the top, and npm's a member.
    const own = !isSpread || words.includes("-w") ? [folder && words.includes("-w") ? "" : folder] : [];
    const members = isSpread ? (this.#packages ??= foldersOfPackages(this.#project)) : [];
    const composed = words[0]?.startsWith("@") ? this.get("composer", words[0].slice(1)) : undefined;
    return [
      ...named("node", nodeAt, [...own, ...members]),
      ...(["composer", "make", "just"] as const).flatMap((runner) => named(runner, words.indexOf(runner), [""])),
      ...(composed ? [composed] : []),
    ];
  }

  #table(runner: Runner, folder: string): Map<string, Rule> {
    const key = `${runner} ${folder}`;
    const table = this.#tables.get(key) ?? TABLES[runner](this.#project, folder);
    this.#tables.set(key, table);
    return table;
  }
}

/** The scripts that a runner's argument may mean: by name, by a glob, or by one of pnpm's `/patterns/`. */
function namePatterns(word: string): RegExp[] {
  const pattern = parsed((source) => source && new RegExp(source), /^\/(.+)\/$/.exec(word)?.[1] ?? "");
  if (pattern instanceof RegExp) return [pattern];
  const names = word.replace(/^(p?npm|yarn|bun):|^--targets?=/, "").split(",");
  return names
    .filter((name) => /\w/.test(name))
    .map((name) => new RegExp(`^${name.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*")}$`));
}

const firstText = (project: Project, names: string[]) => names.map(project.text).find(Boolean) ?? "";

const TABLES: Record<Runner, (project: Project, folder: string) => Map<string, Rule>> = {
  node(project, folder) {
    const manifest = packageOf(project, folder);
    const rules = [...scriptsIn(at(manifest, "scripts"))].map(([name, text]): [string, Rule] => {
      const wired = text === "wireit" ? at(manifest, "wireit", name) : undefined;
      const needs = [`pre${name}`, `post${name}`, ...stringsOf(at(wired, "dependencies"))];
      return [name, { text: stringsOf(at(wired, "command"))[0] ?? text, needs }];
    });
    return new Map(rules);
  },
  composer(project) {
    const scripts = scriptsIn(at(parsed(JSON.parse, project.text("composer.json")), "scripts"));
    return new Map([...scripts].map(([name, text]) => [name, { text, needs: [] }]));
  },
  make: (project) => makeRules(firstText(project, ["GNUmakefile", "makefile", "Makefile"])),
  just: (project) => justRecipes(firstText(project, ["justfile", "Justfile", ".justfile"])),
};
