// What `setup` depends on. While that is the same, what it made in a clone is still right.
import { createHash } from "node:crypto";
import { posix } from "node:path";
import type { Git } from "../git/git.ts";

export interface Inputs {
  /** Globs, from the top of the repository. */
  paths: string[];
  /** If a file that `path` matches has a line that `line` matches, the command runs or installs the project's own code. */
  unless: { path: string; line: string }[];
}

const anywhere = (names: string) => names.split(" ").map((name) => `**/${name}`);
const rules = (names: string, line: string) => anywhere(names).map((path) => ({ path, line }));

const VERSIONS = anywhere(".tool-versions .nvmrc .node-version .*-version mise.toml .mise.toml rust-toolchain*");

const NODE = anywhere(
  "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-*.yaml bun.lock* bunfig.toml .npmrc .yarnrc* .yarn/** .pnpmfile.* patches/** binding.gyp",
);
const NODE_COPIES = [
  ...rules("package.json", '"(file:|injected")'),
  ...rules(".npmrc pnpm-workspace.yaml", "inject-?[wW]orkspace"),
];
const NODE_SCRIPTS = [
  ...rules("package.json", '"((pre|post)?(install|prepare)|prepublish|dependencies)"[[:space:]]*:[[:space:]]*"'),
  ...rules("binding.gyp", "."),
];

const PYTHON = anywhere(
  "pyproject.toml setup.py setup.cfg *.lock uv.toml poetry.toml Pipfile *requirements*.txt *constraints*.txt requirements/**",
);
const LOCAL_PACKAGES = [
  ...rules(
    "*requirements*.txt requirements/**",
    "^[[:space:]]*(-e[[:space:]]*|--editable[ =])?\\.|file:|^[[:alnum:]_-]+/",
  ),
  ...rules("pyproject.toml Pipfile", "[{,][[:space:]]*path[[:space:]]*=|file:"),
];
/** An editable install shows the clone's sources as they are, unless it builds something from them. */
const EDITABLE: Inputs = {
  // It may list the packages that there were.
  paths: [...PYTHON, ...anywhere("__init__.py")],
  unless: [
    ...LOCAL_PACKAGES,
    ...rules("setup.py", "."),
    ...rules(
      "pyproject.toml",
      "maturin|meson|scikit.build|[cC]ython|setuptools.rust|ext.modules|cmdclass|backend-path|\\.hooks|force-include|shared-data|poetry\\.build|pdm\\.backend|^build[[:space:]]*=",
    ),
  ],
};

function pipInputs(words: string[]): Inputs | null {
  const after = (flags: string[]) => words.filter((_, at) => flags.includes(words[at - 1] ?? ""));
  const [lists, editable] = [after(["-r", "-c", "--requirement", "--constraint"]), after(["-e", "--editable"])];
  const packages = words.filter((word) => !word.startsWith("-") && !lists.includes(word) && !editable.includes(word));
  if (
    packages.some((word) => /^\.|\/|\.whl$/.test(word)) ||
    words.some((word) => /^-[rce].|^--(req|con|edi)\w+=|^--config-s/.test(word))
  )
    return null;
  const named = lists.map((list) => `**/${posix.basename(list)}`);
  const { paths, unless } = editable.length > 0 ? EDITABLE : { paths: PYTHON, unless: LOCAL_PACKAGES };
  return {
    paths: [...paths, ...named],
    unless: [...unless, ...named.map((path) => ({ path, line: LOCAL_PACKAGES[0]?.line ?? "" }))],
  };
}

const only = (names: string, unless: Inputs["unless"] = []): Inputs => ({ paths: anywhere(names), unless });

/** Flags, and the values of those that are known to take one. */
const FLAGS = String.raw`(?: --(?:extra|group|with|without|only|filter|python|omit|include|jobs) [^ ]+| -[^ ]+)*`;
const command = (start: string) => new RegExp(`^(?:${start})${FLAGS}$`);

/** The first that matches a command gives its inputs. */
const INSTALLERS: [RegExp, (words: string[]) => Inputs | null][] = [
  [
    command("(?:corepack )?(?:npm (?:ci|i|install|clean-install)|(?:pnpm|bun) (?:i|install)|yarn(?: install)?)"),
    (words) => ({ paths: NODE, unless: [...NODE_COPIES, ...(words.includes("--ignore-scripts") ? [] : NODE_SCRIPTS)] }),
  ],
  [
    /^(?:[^ ]*python[\d.]* -m |uv |[^ ]*\/)?pip[\d.]* install /,
    (words) => pipInputs(words.slice(words.indexOf("install") + 1)),
  ],
  [
    command("uv sync|poetry (?:install|sync)|pipenv (?:install|sync)"),
    (words) => {
      if (words.includes("--no-editable")) return null;
      const isLeftOut = words.some((word) => /^--no-(root|install-workspace)$/.test(word));
      return isLeftOut ? { paths: PYTHON, unless: LOCAL_PACKAGES } : EDITABLE;
    },
  ],
  [command("go mod download"), () => only("go.mod go.sum go.work go.work.sum")],
  [command("cargo fetch"), () => only("Cargo.toml Cargo.lock .cargo/**")],
  [
    command("bundle(?: install)?"),
    () => only("Gemfile* *.gemspec .bundle/config vendor/cache/**", rules("*.gemspec", "\\.extensions")),
  ],
  [
    command("composer install"),
    (words) =>
      // An optimised autoloader lists the project's classes.
      words.some((word) => /^-[oa]$|^--(optimize|classmap)/.test(word))
        ? null
        : only(
            "composer.json composer.lock",
            rules("composer.json", '"((pre|post)-(install|autoload)|classmap|optimize-autoloader|path")'),
          ),
  ],
  [command("mix deps\\.get"), () => only("mix.exs mix.lock")],
  [command(`(?:mvn|\\./mvnw)${FLAGS} dependency:(?:go-offline|resolve)`), () => only("pom.xml .mvn/**")],
  // These read no file of the project but for its choice of versions.
  [
    /^(cd [^ ]+|corepack enable|(mise|asdf) install|(python[\d.]* -m|uv) venv( .*)?|(\.|source) [^ ]+\/bin\/activate)$/,
    () => ({ paths: [], unless: [] }),
  ],
];

/** Null unless the line is nothing but plain install commands. */
export function inputsOfInstall(line: string): Inputs | null {
  const found = line.split("&&").map((part) => {
    if (/[;|&<>$`(){}\\\n*?]/.test(part.replace(/(["'])[\w.[\],<>=~ -]*\1/g, "").trim())) return null;
    const words = part.trim().replace(/["']/g, "").split(/\s+/);
    const plain = words.slice(words.findIndex((word) => !/^\w+=/.test(word)));
    return INSTALLERS.find(([pattern]) => pattern.test(plain.join(" ")))?.[1](plain) ?? null;
  });
  const all = found.filter((inputs) => inputs !== null);
  if (all.length < found.length) return null;
  return {
    paths: [...new Set([...VERSIONS, ...all.flatMap(({ paths }) => paths)])],
    unless: all.flatMap(({ unless }) => unless),
  };
}

/** Git's globs have no braces. */
function withoutBraces(glob: string): string[] {
  const [, before, choices, after] = /^(.*?)\{([^{}]*)\}(.*)$/.exec(glob) ?? [];
  return choices === undefined ? [glob] : choices.split(",").flatMap((one) => withoutBraces(before + one + after));
}

/** A glob that names a folder means all that is in it. */
function pathspecsOf(entry: string): string[] {
  const path = posix.normalize(entry.trim()).replace(/^\/+|\/+$/g, "") || ".";
  if (path === "." || path.startsWith("..")) return [":/"];
  return withoutBraces(path).flatMap((glob) => [`:(glob)${glob}`, `:(glob)${glob}/**`]);
}

export class SetupKeys {
  readonly #git: Git;
  readonly #given: (setup: string) => readonly string[] | undefined;
  readonly #byCommit = new Map<string, Promise<string | null>>();
  readonly #hasOwnCode = new Map<string, boolean>();

  /** `given` is the user's `setupInputs`, for a line to which they apply. */
  constructor(git: Git, given: (setup: string) => readonly string[] | undefined) {
    this.#git = git;
    this.#given = given;
  }

  /** Equal for commits on which `setup` makes the same. Null if it may depend on any file. */
  keyOf(setup: string, commit: string): Promise<string | null> {
    const id = `${commit} ${setup}`;
    const key = this.#byCommit.get(id) ?? this.#find(setup, commit);
    this.#byCommit.set(id, key);
    key.catch(() => this.#byCommit.delete(id));
    return key;
  }

  async #find(setup: string, commit: string): Promise<string | null> {
    const given = this.#given(setup);
    const inputs = given ? { paths: [...given], unless: [] } : inputsOfInstall(setup);
    if (!inputs) return null;
    const hash = createHash("sha256").update(setup);
    const pathspecs = given ? given.flatMap(pathspecsOf) : inputs.paths.map((path) => `:(glob)${path}`);
    if (pathspecs.length > 0) {
      const emptyTree = createHash(commit.length > 40 ? "sha256" : "sha1")
        .update("tree 0\0")
        .digest("hex");
      await this.#git.run(["diff-tree", "-r", "-z", emptyTree, commit, "--", ...pathspecs], {
        onStdout: (stdout) => stdout.on("data", (chunk: Buffer) => hash.update(chunk)),
      });
    }
    const key = hash.digest("hex");
    if (!this.#hasOwnCode.has(key)) this.#hasOwnCode.set(key, await this.#matches(commit, inputs.unless));
    return this.#hasOwnCode.get(key) ? null : key;
  }

  async #matches(commit: string, unless: Inputs["unless"]): Promise<boolean> {
    for (const line of new Set(unless.map((rule) => rule.line))) {
      const paths = unless.filter((rule) => rule.line === line).map(({ path }) => `:(glob)${path}`);
      const args = ["grep", "--quiet", "--no-textconv", "-E", "-e", line, commit, "--", ...paths];
      if ((await this.#git.run(args, { allow: [1] })).code === 0) return true;
    }
    return false;
  }
}
