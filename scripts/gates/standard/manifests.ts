// A manifest holds scripts and tools' settings, which belong to the standard, beside dependencies, which do not.
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse as parseJson, type ParseError } from "jsonc-parser";

type Table = Record<string, unknown>;
type Keys = string[];

/** `entry` says where the code is, and so goes with the code. */
type Role = "setting" | "entry" | "other";

interface Format {
  /** Throws if the text is not of this format. */
  parse(text: string): Table;
  /** `like` is the text that `table` was read from, before it was changed. */
  print(table: Table, like: string): string;
}

export interface Manifest {
  format: Format;
  /** Null if the keys name a table whose values differ in their roles. */
  roleOf: (keys: Keys) => Role | null;
}

const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);

const JSON_FORMAT: Format = {
  parse(text) {
    const errors: ParseError[] = [];
    const value: unknown = parseJson(text.replace(/^\uFEFF/, ""), errors, { allowTrailingComma: true });
    if (errors.length > 0 || !isTable(value)) throw new SyntaxError("not an object of JSON");
    return value;
  },
  print: (table, like) => `${JSON.stringify(table, null, /^[ \t]+/m.exec(like)?.[0] ?? 2)}\n`,
};

const INI: Format = {
  parse(text) {
    const sections: Record<string, Record<string, string>> = Object.create(null);
    let [section, key]: [Record<string, string>, string] = [{}, ""];
    for (const line of text.split(/\r?\n/).filter((one) => !/^\s*([#;]|$)/.test(one))) {
      const header = /^\[(.+)\]\s*$/.exec(line)?.[1];
      const [, name, value = ""] = /^([^\s=:][^=:]*?)\s*[=:](.*)$/.exec(line) ?? [];
      if (header) section = sections[header] ??= {};
      else if (name) section[(key = name)] = value.trim();
      else section[key] += `\n    ${line.trim()}`;
    }
    return sections;
  },
  print: (table) =>
    Object.entries(table as Record<string, Record<string, string>>)
      .map(
        ([name, pairs]) =>
          `[${name}]\n${Object.entries(pairs)
            .map(([key, value]) => `${key} = ${value}\n`)
            .join("")}`,
      )
      .join("\n"),
};

/** Text from which pieces are cut out by name, and into which they are put back. The key `text` has what is left. */
function pieces(piece: RegExp, nameOf: (found: string) => string | null, homeOf: (name: string) => RegExp): Format {
  function each(text: string, replace: (name: string, found: string) => string): string {
    const counts = new Map<string, number>();
    return text.replace(piece, (found) => {
      const name = nameOf(found);
      if (name === null) return found;
      counts.set(name, (counts.get(name) ?? 0) + 1);
      return replace(`${name} ${counts.get(name)}`, found);
    });
  }
  return {
    parse(text) {
      const table: Table = {};
      table.text = each(text, (name, found) => ((table[name] = found), `\0${name}\0`));
      return table;
    },
    print(table) {
      const { text: rest, ...left } = table as Record<string, string>;
      let text = `${rest}`.replace(/\0(.*?)\0/g, (_all, name: string) => {
        const found = left[name] ?? "";
        delete left[name];
        return found;
      });
      for (const [name, found] of Object.entries(left)) text = text.replace(homeOf(name), (end) => `${found}\n${end}`);
      return text;
    },
  };
}

const VERSION = /<version>[^<]*<\/version>|<dependencies>[^]*?<\/dependencies>/g;
const PUBLISHING =
  /gpg|javadoc|source|deploy|release|nexus|publishing|site|jar|bundle|shade|assembly|moditect|versions/;
const POM_PIECES = pieces(
  /<!--[^]*?-->|<plugin>[^]*?<\/plugin>|<(testSourceDirectory|testResources|[\w.-]*(?:[sS]kip|[fF]ail|argLine|[eE]xclude|groups|surefire|jacoco)[\w.-]*|test)>[^]*?<\/\1>/g,
  (found) => {
    const tag = /^<([\w.-]+)>/.exec(found)?.[1];
    if (tag === undefined || /version$/i.test(tag)) return null;
    if (tag !== "plugin") return tag;
    const name = /<artifactId>(.*?)</.exec(found)?.[1] ?? "";
    return PUBLISHING.test(name) ? null : `plugin ${name}`;
  },
  (name) => {
    if (name.startsWith("plugin ")) return /<\/plugins>(?!\s*<\/pluginManagement)/;
    return /^test[SR]/.test(name) ? /<\/build>/ : /<\/properties>/;
  },
);

/** A plugin is split further, into its version and dependencies, and its settings. */
const POM: Format = {
  parse(text) {
    const { text: rest, ...found } = POM_PIECES.parse(text) as Record<string, string>;
    const split = (one: string) => ({
      settings: one.replace(VERSION, ""),
      versions: one.match(VERSION)?.join("") ?? "",
    });
    return { text: rest, ...Object.fromEntries(Object.entries(found).map(([name, one]) => [name, split(one)])) };
  },
  print({ text, ...found }, like) {
    const joined = Object.entries(found as Record<string, { settings?: string; versions?: string }>).flatMap(
      ([name, { settings, versions = "" }]) =>
        settings ? [[name, settings.replace("</artifactId>", (end) => end + versions)]] : [],
    );
    return POM_PIECES.print({ text, ...Object.fromEntries(joined) }, like);
  },
};

const GRADLE = pieces(
  /^(dependencies|plugins|repositories|publishing|signing|ext|buildscript)\s*\{(?:.*\}[ \t]*$|[^]*?^\})|^(?:version|group|description|include)\b.*|^[ \t]+(?:\w*(?:[iI]mplementation|[cC]ompileOnly|[rR]untimeOnly)|api|version)\b.*/gm,
  (found) => /\w+/.exec(found)?.[0] ?? null,
  () => /$/,
);

/** Each rule is a pattern for the keys, joined by spaces, and the first that matches decides. */
const byRules =
  (...rules: [RegExp, Role | null][]) =>
  (keys: Keys) => {
    const rule = rules.find(([pattern]) => pattern.test(keys.join(" ")));
    return rule ? rule[1] : "other";
  };

const PACKAGE = byRules(
  [/^(scripts|tasks)$/, null],
  [/^(scripts|tasks) /, "setting"],
  [
    /^(config|wireit|jest|mocha|ava|tap|jasmine|nyc|c8|tsd|babel|eslintConfig|eslintIgnore|prettier|xo|standard|stylelint|test|lint|fmt|compilerOptions)$/,
    "setting",
  ],
  [/^(main|module|types|typings|type|bin|exports|imports|browser|autoload)$/, "entry"],
);

const PYPROJECT = byRules(
  [
    /^(project|tool|tool (poetry|pdm|hatch|tox|pixi)|tool (hatch envs|tox env) \S+|tool hatch envs|tool tox (env|env_run_base))$/,
    null,
  ],
  [/^(project|tool poetry) (scripts|entry-points|plugins|packages)$|^tool setuptools$/, "entry"],
  [/ (deps|(extra-)?dependencies|dependency_groups|extras|features)$/, "other"],
  [/^tool (pdm scripts|hatch envs|pixi tasks)/, "setting"],
  [
    /^tool (poetry|pdm|hatch|pixi|uv|flit|setuptools|maturin|bump|towncrier|commitizen|semantic|cibuildwheel|versioneer)/,
    "other",
  ],
  [/^tool /, "setting"],
);

const CARGO = byRules(
  [/^(package|lib|workspace|profile|features)$/, null],
  [
    /^(test|lints|workspace (lints|default-members|exclude)|package (autotests|build)|lib (test|doctest|harness)|profile (test|dev))$/,
    "setting",
  ],
  [/^(bin|example|bench|lib path)$/, "entry"],
);

const INI_FILE = byRules(
  [/^(metadata|options|bdist|sdist|egg_info|bumpversion|versioneer|gh-actions|gh$)/, "other"],
  [/^testenv\S*$/, null],
  [/^testenv\S* (deps|extras|dependency_groups|description)$/, "other"],
  [/./, "setting"],
);

/** Null if the file is no manifest. */
export async function manifestAt(path: string): Promise<Manifest | null> {
  const name = posix.basename(path);
  if (/^(package|composer|deno)\.jsonc?$/.test(name)) return { format: JSON_FORMAT, roleOf: PACKAGE };
  if (name === "setup.cfg" || name === "tox.ini") return { format: INI, roleOf: INI_FILE };
  if (name === "pom.xml")
    return { format: POM, roleOf: byRules([/^text$| versions$/, "other"], [/ settings$/, "setting"], [/./, null]) };
  if (/^(build|settings)\.gradle(\.kts)?$/.test(name))
    return { format: GRADLE, roleOf: byRules([/^text$/, "setting"]) };
  if (name !== "pyproject.toml" && name !== "Cargo.toml") return null;
  const { parse, stringify } = await import("smol-toml");
  const format = { parse: (text: string) => parse(text), print: (table: Table) => `${stringify(table)}\n` };
  return { format, roleOf: name === "Cargo.toml" ? CARGO : PYPROJECT };
}

interface Difference {
  keys: Keys;
  role: Role;
  /** In the first text. Undefined if it has none. */
  old: unknown;
}

/** Without the comments, the layout, and the marks that stand for pieces. */
const gist = (value: unknown) =>
  typeof value === "string"
    ? value
        .replace(/\0.*?\0|<!--[^]*?-->|^\s*\/\/.*/gm, "")
        .replace(/\s*(<|\/?>)\s*/g, "$1")
        .replace(/[ \t]+/g, " ")
        .replace(/\s*\n\s*/g, "\n")
        .trim()
    : JSON.stringify(value, (_key, one: unknown) =>
        isTable(one) ? Object.fromEntries(Object.entries(one).sort(([a], [b]) => (a < b ? -1 : 1))) : one,
      );

/** Null if either text cannot be read. An absent file is an empty one. */
export function differences(
  { format, roleOf }: Manifest,
  before: string | null,
  after: string | null,
): Difference[] | null {
  function* within(keys: Keys, old: unknown, now: unknown): Generator<Difference> {
    if (isDeepStrictEqual(old, now)) return;
    const role = keys.length === 0 ? null : roleOf(keys);
    if (role === null && [old, now].every((one) => one === undefined || isTable(one))) {
      const [a = {}, b = {}] = [old, now] as (Table | undefined)[];
      for (const key of new Set([...Object.keys(a), ...Object.keys(b)])) yield* within([...keys, key], a[key], b[key]);
    } else if (gist(old) !== gist(now)) yield { keys, role: role ?? "setting", old };
  }
  const read = (text: string | null) => (text === null ? {} : format.parse(text));
  try {
    return [...within([], read(before), read(after))];
  } catch {
    return null;
  }
}

/** `after`, with the old value of each of the differences. */
export function withOldValues({ format }: Manifest, after: string, undone: readonly Difference[]): string {
  const root = format.parse(after);
  for (const { keys, old } of undone) {
    const table = keys.slice(0, -1).reduce((outer, key) => (outer[key] ??= {}) as Table, root);
    if (old === undefined) delete table[`${keys.at(-1)}`];
    else table[`${keys.at(-1)}`] = old;
  }
  return format.print(root, after);
}

/** The scripts of a package.json or its kin, by name. */
export function scriptsIn(text: string | null): Map<string, string> {
  const manifest: unknown = parseJson(text?.replace(/^\uFEFF/, "") ?? "");
  const scripts = isTable(manifest) ? (manifest.scripts ?? manifest.tasks) : null;
  return new Map(
    Object.entries(isTable(scripts) ? scripts : {}).map(([name, line]) => [name, [line].flat().join("\n")]),
  );
}
