// What the checks' lines run, followed through package scripts, make and shell scripts. Nothing is run to find out.
import { posix } from "node:path";
import picomatch from "picomatch";
import { scriptsIn } from "./manifests.ts";
import { isAmongSource, isConfigReader, isNamedAsTest, isTestFile, readersOf, runnerConfigs } from "./places.ts";
import { linesFor, recipesIn } from "./recipes.ts";

/** The files of one commit. */
export interface Files {
  read(paths: readonly string[]): Promise<(string | null)[]>;
  list(): Promise<string[]>;
}

export interface Reach {
  programs: Set<string>;
  /** Where they start. */
  folders: Set<string>;
  /** The scripts that are run, whether or not they exist. One may lack its extension. */
  started: Set<string>;
  /** Likewise, the set-up files and config that a flag or a runner's config names. */
  loaded: Set<string>;
  /** What a script in a folder of scripts imports from that folder. */
  imported: Set<string>;
  /** As `<manifest> <script>`. */
  scripts: Set<string>;
  /** The lines that are run from each makefile. */
  recipes: Map<string, string[]>;
  /** Something runs that could start any other program. */
  isUnsure: boolean;
}

const words = (text: string) => new Set(text.split(" "));

/** They run the rest of their line. */
const WRAPPERS = words(
  "if then else elif do while until ! { time exec command env nice timeout xargs xvfb-run cross-env dotenv npx pnpx bunx uvx corepack nyc c8",
);
const RUN_WITH =
  /^((uv|poetry|pdm|pipenv|pipx|coverage) run|(bundle|npm|pnpm|yarn|composer) exec|(pnpm|yarn) dlx|bun x)$/;
const SHELLS = words("sh bash zsh dash . source");
const INTERPRETERS = words("node tsx ts-node bun deno python ruby php perl");
const PACKAGE_MANAGERS = words("npm pnpm yarn bun composer deno");
const MANY_SCRIPTS = words("run-s run-p npm-run-all npm-run-all2 concurrently turbo lerna nx");
/** They start no tool of the project's. */
const PLAIN = words(
  "true false : test [ [[ ] } echo printf exit return set export unset local trap shift fi done for case esac cat grep diff cmp ls wc head tail tee sort uniq cut tr sed awk jq find mkdir rm rimraf cp mv ln touch chmod sleep pwd dirname git curl go gofmt black pip3 rustc java javac",
);
/** They start whatever their own config says. */
const TASK_RUNNERS = words("tox nox hatch rake task mage gulp grunt pre-commit prek react-scripts");
const ALIASES: Record<string, string> = {
  mvnw: "mvn",
  gradlew: "gradle",
  gmake: "make",
  _mocha: "mocha",
  nodejs: "node",
};

const LOADS =
  /^(--(require|import|loader|experimental-loader|preload|file|test-reporter|test-global-setup|setupFiles\w*|globalSetup|bootstrap|config(-file|uration)?|rcfile|project|env-file)|-[rcp])$/;
const SET_UP_KEY =
  /\b(?:setupFiles\w*|global(?:Setup|Teardown)|testEnvironment|testRunner|testSequencer|testResultsProcessor|runner|resolver|reporters?|preset|snapshotSerializers|require(?!\()|file|preload|bootstrap)["']?\s*[:=]\s*(\[[^\]]*\]|(?:\n\s*- .*)+|.*)/g;

const CHECK_LIKE =
  /(^|[^a-z])(tests?|checks?|verify|lint|ci|smoke|e2e|validate|setup|run-?tests?|runtests?)([^a-z]|$)/i;
const SCRIPTS_FOLDER = /(^|\/)\.?(scripts?|tools|hack|ci|checks)\//;
const PRODUCT_NAME = /(^|\/)(index|main|__main__|app|cli|server|manage)\.\w+$/;

/** A check may as well run the product itself, as in `node cli.js --help`, and that is no part of the standard. */
function isCheckScript(path: string, isAlone: boolean): boolean {
  if (CHECK_LIKE.test(posix.basename(path))) return !/(^|\/)(src|lib|app|pkg|internal|dist)\//.test(path);
  if (isAmongSource(path) || PRODUCT_NAME.test(path) || /^(packages|apps)\/[^/]+$/.test(path)) return false;
  return isAlone || SCRIPTS_FOLDER.test(path);
}

/** Only a check's line makes it part of the standard, as in `node greet.js`, so mending it may be the very goal. */
export const mayBeProduct = (path: string): boolean =>
  /\.([cm]?[jt]s|py|rb|php|sh)$/.test(path) &&
  !CHECK_LIKE.test(path) &&
  !SCRIPTS_FOLDER.test(path) &&
  !readersOf(path) &&
  !isTestFile(path);

interface Command {
  words: string[];
  /** Its output is read by another. */
  isRead: boolean;
}

function commandsIn(text: string): Command[] {
  const tokens = text
    .replace(/\\\r?\n/g, " ")
    .match(/(?<!\S)#.*|\d?>&\d|&&|\|\||\$\(|[;|&()`\n]|(?:"(?:\\.|[^"\\])*"|'[^']*'|\$(?!\()|[^\s;|&()`$])+/g);
  const commands: Command[] = [];
  let current: Command = { words: [], isRead: false };
  for (const token of [...(tokens ?? []), ";"]) {
    if (/^(&&|\|\||\$\(|[;|&()`\n])$/.test(token)) {
      commands.push({ ...current, isRead: current.isRead || token === "|" });
      current = { words: [], isRead: token === "$(" };
    } else if (!/^#|^\d?>&/.test(token)) current.words.push(token.replace(/"((?:\\.|[^"\\])*)"|'([^']*)'/g, "$1$2"));
  }
  return commands.filter((command) => command.words.length > 0);
}

/** Null if it is outside the repository. A variable at its start is taken for the folder. */
function within(folder: string, word: string): string | null {
  const path = posix.join(folder, word.replace(/^(<rootDir>|\$\{?\w+\}?|\$\(.*\))\//, "")).replace(/\/$/, "");
  return /^[/~]/.test(word) || /^\.\.(\/|$)/.test(path) ? null : path;
}

/** Each path that an import of a JavaScript, Python or Ruby file may mean. */
function importsIn(script: string, text: string): string[] {
  const ending = posix.extname(script);
  const names =
    ending === ".py"
      ? [...text.matchAll(/^\s*(?:from|import) \.?([\w.]+)/gm)].map(([, name = ""]) => name.replaceAll(".", "/"))
      : [...text.matchAll(/\b(?:from|import|require(?:_relative)?)[ (]*["']([\w./-]+)["']/g)].map(([, name]) => name);
  return names
    .flatMap((name) => [`${name}`, name + ending, `${name}/${ending === ".py" ? "__init__" : "index"}${ending}`])
    .map((name) => posix.join(posix.dirname(script), name));
}

const valueOf = (args: readonly string[], flag: RegExp) => args[args.findIndex((arg) => flag.test(arg)) + 1 || -1];

export async function reachOf(lines: readonly string[], files: Files): Promise<Reach> {
  const walk = new Walk(files);
  for (const line of lines) await walk.follow(line, ".");
  return walk.reach;
}

class Walk {
  readonly reach: Reach = {
    programs: new Set(),
    folders: new Set(),
    started: new Set(),
    loaded: new Set(),
    imported: new Set(),
    scripts: new Set(),
    recipes: new Map(),
    isUnsure: false,
  };
  readonly #files: Files;
  readonly #followed = new Set<string>();

  constructor(files: Files) {
    this.#files = files;
  }

  async follow(text: string, start: string): Promise<void> {
    if (this.#followed.has(`${start} ${text}`)) return;
    this.#followed.add(`${start} ${text}`);
    let folder = start;
    for (const command of commandsIn(text)) {
      const [first, to = "."] = command.words;
      if (first === "cd") folder = to.includes("$") ? folder : (within(folder, to) ?? folder);
      else await this.#run(command, folder);
    }
  }

  async #run({ words: [word = "", ...given], isRead }: Command, folder: string): Promise<void> {
    const name = posix.basename(word.replace(/^[@+-]+/, "")).replace(/^(python|pypy)[\d.]*$/, "python");
    const program = ALIASES[name] ?? name;
    const args = given.flatMap((arg) => (/^--[\w-]+=/.test(arg) ? arg.split(/=(.*)/s, 2) : [arg]));
    const rest = (from: number) => this.#run({ words: given.slice(from), isRead }, folder);
    if (word === "") return;
    if (/^\w+=/.test(word)) {
      await this.#noteLoaded(word.split(/[\s=]+/), folder);
      return rest(0);
    }
    this.reach.programs.add(program);
    this.reach.folders.add(folder);
    if (WRAPPERS.has(program) || RUN_WITH.test(`${program} ${args[0]}`)) {
      const skipped = WRAPPERS.has(program) ? 0 : 1;
      const next = given.findIndex((arg, index) => index >= skipped && !/^(-|\d+\w?$)/.test(arg));
      return next < 0 ? undefined : rest(next);
    }
    if (PLAIN.has(program) && !word.includes("/")) return;
    if (program === "python" && given.includes("-m")) return rest(given.indexOf("-m") + 1);
    if (SHELLS.has(program) && args.some((arg) => /^-\w*c$/.test(arg)))
      return this.follow(valueOf(args, /^-\w*c$/) ?? "", folder);
    if (program === "make" || program === "just") return this.#make(program, args, folder);

    const operands = args.filter((arg, index) => !arg.startsWith("-") && !LOADS.test(args[index - 1] ?? ""));
    if (program === "cargo") this.reach.programs.add(`${operands.find((one) => !one.startsWith("+"))}`);
    await this.#noteLoaded(args, folder);
    await this.#noteSetUp(
      runnerConfigs(program).map((config) => posix.join(folder, config)),
      folder,
    );
    const script = operands.find((one) => one !== "run") ?? "";
    const isInterpreted = SHELLS.has(program) || (INTERPRETERS.has(program) && /\.\w+$|\//.test(script));
    if (isInterpreted) {
      if (!args.some((arg) => /^(--test|--check|-e|-p|-l|-n)$/.test(arg)))
        await this.#script(script, folder, !isRead && args.at(-1) === script);
    } else if (PACKAGE_MANAGERS.has(program) || MANY_SCRIPTS.has(program))
      await this.#packageScripts(program, args, folder);
    else if (word.includes("/") && !/(^|\/)(\.bin|\.?venv\/bin|vendor\/bin)\/|(mvn|gradle)w$/.test(word))
      await this.#script(word.replace(/^[@+-]+/, ""), folder, !isRead && args.length === 0);
    else if (TASK_RUNNERS.has(program) || !(isConfigReader(program) || INTERPRETERS.has(program)))
      this.reach.isUnsure = true;
  }

  async #script(word: string, folder: string, isAlone: boolean): Promise<void> {
    const path = within(folder, word);
    if (path === null || path === "." || !isCheckScript(path, isAlone)) return;
    this.reach.started.add(path);
    const [text] = await this.#files.read([path]);
    if (!text) return;
    if (/\.(ba|z)?sh$/.test(path) || /^#!.*\b(ba|z|da)?sh\b/.test(text)) return this.follow(text, folder);
    this.reach.isUnsure = true;
    for (const [line] of text.matchAll(/\b(?:npm|pnpm|yarn) (?:run )?[\w:-]+/g)) await this.follow(line, folder);
    // What a test imports, or a script elsewhere, is as likely the product.
    if (SCRIPTS_FOLDER.test(path) && !isNamedAsTest(path))
      await this.#noteImports(path, text, `${posix.dirname(path)}/`);
  }

  async #noteImports(script: string, text: string, top: string): Promise<void> {
    const paths = importsIn(script, text).filter((path) => path.startsWith(top));
    for (const [index, imported] of (await this.#files.read(paths)).entries()) {
      const path = `${paths[index]}`;
      if (imported === null || this.reach.imported.has(path)) continue;
      this.reach.imported.add(path);
      await this.#noteImports(path, imported, top);
    }
  }

  /** The files that flags such as `--require` and `--config` name. */
  async #noteLoaded(args: readonly string[], folder: string): Promise<void> {
    const named = args.filter(
      (arg, index) => LOADS.test(args[index - 1] ?? "") && /^[\w./@-]*[./][\w./@-]+$/.test(arg),
    );
    const paths = named.flatMap((word) => within(folder, word) ?? []);
    for (const path of paths) this.reach.loaded.add(path);
    await this.#noteSetUp(paths, folder);
  }

  /** The set-up files that a runner's config names. */
  async #noteSetUp(configs: readonly string[], folder: string): Promise<void> {
    for (const text of await this.#files.read(configs))
      for (const [, value = ""] of text?.matchAll(SET_UP_KEY) ?? [])
        for (const word of value.match(/(?:<rootDir>)?[\w./@-]*[./][\w./@-]+/g) ?? []) {
          const path = within(folder, word);
          if (path !== null && (!isAmongSource(path) || /setup|test|mock/i.test(path))) this.reach.loaded.add(path);
        }
  }

  async #packageScripts(program: string, args: readonly string[], start: string): Promise<void> {
    const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
    const folder = within(start, valueOf(own, /^(--prefix|--cwd|--dir|-C)$/) ?? ".") ?? start;
    const name = { composer: "composer.json", deno: "deno.json" }[program] ?? "package.json";
    const isEverywhere =
      /^(turbo|lerna|nx)$/.test(program) ||
      own.some((arg) => /^(-r|-ws?|-F|--recursive|--filter|(--)?workspaces?)$/.test(arg));
    const manifests = isEverywhere
      ? (await this.#files.list()).filter((path) => posix.basename(path) === name && !path.includes("node_modules/"))
      : [posix.join(folder, name)];

    const operands = own
      .filter((arg) => !/^(-|run$|run-script$|task$)/.test(arg))
      .map((arg) => arg.replace(/^(npm|pnpm|yarn):/, ""));
    const installs = /^(i|ci|install|undefined)$/.test(`${operands[0]}`);
    const wanted = installs ? ["install", "prepare"] : operands.map((one) => (/^(t|tst)$/.test(one) ? "test" : one));
    const isWanted = picomatch(wanted.filter(Boolean).flatMap((one) => [one, `pre${one}`, `post${one}`]));
    let isFound = installs;
    for (const [index, text] of (await this.#files.read(manifests)).entries())
      for (const [script, line] of scriptsIn(text)) {
        if (!isWanted(script)) continue;
        isFound = true;
        this.reach.scripts.add(`${manifests[index]} ${script}`);
        const whole = `${line.replace(/^@(?!php )/gm, "composer ")} ${args.slice(own.length + 1).join(" ")}`;
        await this.follow(whole, posix.dirname(`${manifests[index]}`));
      }
    // As in `yarn jest` and `concurrently "npm test" tsc`.
    if (program === "concurrently") for (const line of operands) await this.follow(line, folder);
    else if (!isFound && /^(yarn|pnpm)$/.test(program))
      await this.#run({ words: own.slice(own.indexOf(`${operands[0]}`)), isRead: false }, folder);
  }

  async #make(program: string, args: readonly string[], start: string): Promise<void> {
    const folder = within(start, valueOf(args, /^(-C|--directory)$/) ?? ".") ?? start;
    const given = valueOf(args, /^(-f|--file|--justfile)$/);
    const usual = program === "make" ? ["GNUmakefile", "makefile", "Makefile"] : ["justfile", "Justfile", ".justfile"];
    const paths = (given ? [given] : usual).flatMap((name) => within(folder, name) ?? []);
    const goals = args.filter(
      (arg, index) => !/^-|=|^\d+$/.test(arg) && !/^(-[Cf]|--(directory|file|justfile))$/.test(args[index - 1] ?? ""),
    );
    const texts = await this.#files.read(paths);
    const first = texts.findIndex((text) => text !== null);
    if (first < 0) return;
    const includes = [...`${texts[first]}`.matchAll(/^-?(?:include|import) +["']?([\w./-]+)/gm)].flatMap(
      ([, name = ""]) => within(folder, name) ?? [],
    );
    const recipes = recipesIn([texts[first], ...(await this.#files.read(includes))].join("\n"));
    const lines = linesFor(recipes, goals);
    for (const path of [`${paths[first]}`, ...includes])
      this.reach.recipes.set(path, [...(this.reach.recipes.get(path) ?? recipes.shared), ...lines]);
    for (const line of lines) await this.follow(line, folder);
  }
}
