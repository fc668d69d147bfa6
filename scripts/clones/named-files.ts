// Which ignored files are a task's work. An ignore rule such as `lib/` often catches more than it was meant to, but
// most ignored files are what tools made, and a task may well speak of those too.
import { posix } from "node:path";
import { isWithin } from "../process/sandbox/rules.ts";

/** What a task says of its files. */
export interface TaskWords {
  pathsAllowed: readonly string[];
  /** Its goal, brief and acceptance criteria. */
  text: string;
}

type Exists = (path: string) => boolean;

const TOOLS_FOLDER =
  /^(node_modules|bower_components|dist|__pycache__|\.?venv|.*\.egg-info|\.[\w-]*cache|\.(git|orchestrate|next|nuxt|svelte-kit|output|turbo|tox|gradle|terraform|yarn|build))$/;
/** Deeper in a project, as in `src/build`, these are ordinary names. */
const TOOLS_FOLDER_AT_TOP = /^(_?build|out|target|bin|obj|coverage|htmlcov|vendor|deps|te?mp|logs?|test-results)$/;
const MANIFESTS =
  "package.json Cargo.toml go.mod pyproject.toml setup.py pom.xml build.gradle build.gradle.kts CMakeLists.txt Makefile composer.json Gemfile mix.exs".split(
    " ",
  );
/** By-products, and settings that are meant to stay on one machine. */
const NOT_SOURCE =
  /\.(log|pid|tmp|db|sqlite3?|pyc|class|o|so|exe|map|tsbuildinfo|lockb?|pem|key)$|-lock\.\w+$|\.local(\.|$)|^\.env($|\.(?!example|sample|template))|^(\.coverage|coverage\.\w+|junit\.xml)$/;

export class NamedFiles {
  readonly #allowed: string[];
  readonly #words: string[];
  readonly #exists: Exists;

  /** `exists` says whether the clone has a path. */
  constructor({ pathsAllowed, text }: TaskWords, exists: Exists) {
    const plain = (word: string) => word.replace(/^(\.?\/)+|[./]+$/g, "");
    // Brackets may be part of a route, as in `app/(site)/[id]`, or of the sentence.
    const words = [/[^\s`'",;:<>]+/g, /[^\s`'",;:<>()[\]]+/g].flatMap((word) => text.match(word) ?? []);
    this.#allowed = pathsAllowed.map((entry) => plain(entry.trim()));
    // A single plain word, such as "lib", is not known to be a path.
    this.#words = [...new Set(words.map(plain))].filter((word) => /[./]/.test(word));
    this.#exists = exists;
  }

  /** False for a folder that tools fill. */
  mayBeIn(folder: string): boolean {
    const { dir, base } = posix.parse(folder);
    if (TOOLS_FOLDER.test(base)) return false;
    if (!TOOLS_FOLDER_AT_TOP.test(base)) return true;
    const isAtTop = dir === "" || MANIFESTS.some((name) => this.#exists(`${dir}/${name}`));
    return !isAtTop || this.#allowed.some((entry) => entry.startsWith(`${folder}/`) && !entry.includes("*"));
  }

  /** `ignored` is the file, or the highest folder above it in which nothing is tracked. `web/**` does not name `web/lib`. */
  has(file: string, ignored: string): boolean {
    if (NOT_SOURCE.test(posix.basename(file))) return false;
    const isNamedBy = (entry: string) => {
      const fixed = entry.replace(/(^|\/)[^/]*[*?{].*/, "");
      return isWithin(file, fixed) && isWithin(fixed, ignored);
    };
    // A task may count its paths from a package's folder.
    const isEndedBy = (word: string) => word.includes("/") && file.endsWith(`/${word}`) && !this.#exists(word);
    return [...this.#allowed, ...this.#words].some(isNamedBy) || this.#words.some(isEndedBy);
  }
}

export const foldersAbove = (path: string): string[] =>
  [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
