// Why `setup` or a check may fail in a clone though it passes in the user's checkout, and what to do about each cause.
import { listSome, printable } from "../util/text.ts";

/** What is known of the checkout; see clues.ts. */
export interface Clues {
  /** The names of the user's variables that checks do not get. */
  withheld: readonly string[];
  /** Those of them that the repository's files mention. */
  mentioned?: readonly string[];
  /** Files and folders of the checkout that git ignores, and that clones so lack. */
  ignored?: readonly string[];
  /** The tracked files that spell out the checkout's path. */
  namingCheckout?: readonly string[];
}

export interface FailedLine extends Clues {
  line: string;
  /** Null if it ran out of time. */
  code: number | null;
  output: string;
}

/** Whole sentences, the likeliest first. None means that nothing points to the clone. */
export function likelyCauses(failed: FailedLine): string[] {
  const lines = printable(failed.output)
    .split("\n")
    .filter((line) => line.length < 2000);
  const finders = [timeLimit, checkoutPath, missingProgram, toolVersion, namedVariables, missingFile, service, network];
  const causes = finders.flatMap((find) => find(failed, lines) ?? []);
  if (causes.length > 0 || failed.withheld.length === 0) return causes;
  const names = listSome(failed.withheld, 8);
  return [`Checks do not get ${names}. If this one needs any, name it under "passEnv" in orchestrate.json.`];
}

type Finder = (failed: FailedLine, lines: readonly string[]) => string | null;

function firstMatch(lines: readonly string[], signs: readonly RegExp[]): RegExpExecArray | undefined {
  for (const line of lines) {
    const match = signs.map((sign) => sign.exec(line)).find((one) => one !== null);
    if (match) return match;
  }
  return undefined;
}

const checkoutPath: Finder = ({ namingCheckout: files = [] }) =>
  files.length > 0
    ? `${listSome(files, 5)} ${files.length > 1 ? "spell" : "spells"} out the path of your checkout, which the sandbox lets no check read. If this one goes there, give the path from the top of the repository.`
    : null;

const timeLimit: Finder = ({ code }, lines) => {
  if (code !== null) return null;
  return firstMatch(lines, [/watch(ing)? (mode|usage|for)|waiting for (file )?changes/i])
    ? "It watches for changes, and so never ends. Give a command that runs once."
    : "It ran out of time. If it is only slow, raise --check-timeout-sec; if it watches or serves, give a command that ends.";
};

/** As bash, dash, env, make, uv and Poetry say it. */
const NOT_FOUND = [
  /([^\s:]+): command not found$/,
  /sh: (?:line )?\d+: ([^\s:]+): (?:not found|No such file or directory)$/,
  /^(?:\/usr\/bin\/)?(?:env|make(?:\[\d+\])?): ['‘]?([^\s:'’]+)['’]?: No such file or directory$/,
  /Failed to spawn: `([^`]+)`/,
  /^Command not found: (\S+)/,
];

const missingProgram: Finder = ({ code }, lines) => {
  if (code === 126) {
    const file = firstMatch(lines, [/([^\s:]+): Permission denied$/])?.[1] ?? "Its program";
    return `${file} is not executable. If git tracks it, commit it after \`git update-index --chmod=+x\`.`;
  }
  const program = firstMatch(lines, NOT_FOUND)?.[1];
  if (program?.includes("/"))
    return `${program} is not in a clone, which has only what git tracks. Have "setup" in orchestrate.json make it.`;
  if (program || code === 127)
    return `${program ?? "A program that it calls"} was not found. Install it, or have "setup" in orchestrate.json install it.`;
  const module = firstMatch(lines, [/No module named '?([\w.]+)/, /Cannot find (?:module|package) '([@\w][^']*)'/]);
  return module ? `${module[1]} is not installed in the clone. Have "setup" in orchestrate.json install it.` : null;
};

const WRONG_VERSION = [
  /EBADENGINE.*not compatible|ERR_PNPM_UNSUPPORTED_ENGINE|The engine "node" is incompatible/i,
  /requires (at least )?Node\.js|must first be enabled by running corepack|current global version of Yarn/i,
  /requires a different Python|go\.mod requires go >=|requires rustc \d|(invalid (source|target) release|release version \d+ not supported)/,
];

const toolVersion: Finder = (_failed, lines) => {
  const said = firstMatch(lines, WRONG_VERSION)?.input.trim();
  return said ? `The project wants another version of a tool than the one on PATH: ${said.slice(0, 200)}` : null;
};

const namedVariables: Finder = ({ line, withheld, mentioned = [] }, lines) => {
  const words = new Set([line, ...lines].flatMap((text) => text.split(/\W+/)));
  const names = [...new Set([...withheld.filter((name) => words.has(name)), ...mentioned])].slice(0, 8);
  if (names.length === 0) return null;
  const setting = `"passEnv": ${JSON.stringify(names)}`;
  return `Checks get no secrets, and so lack ${names.join(", ")}. If this one needs that, put this in orchestrate.json: ${setting}`;
};

const NO_FILE = /ENOENT|no such file|not found|cannot (find|open)|can't open|does not exist|FileNotFound|missing/i;
/** These are for `setup` to make, since a copy would hold the checkout's own code or paths. */
const BUILT = /(^|\/)(node_modules|\.?venv|vendor|target|dist|build|out|lib|bin|__pycache__)$/;
const ENV_FILE = /(^|\/)\.env(\.[\w.]+)?$/;

const missingFile: Finder = ({ ignored = [] }, lines) => {
  const words = lines.filter((line) => NO_FILE.test(line)).flatMap((line) => line.split(/[\s'"‘’`:,()]+/));
  const paths = [...new Set(words.map((word) => `${word.replace(/^(\.\.?\/)+|\.$/g, "")}/`))];
  const named = ignored.filter((path) => paths.some((one) => one.startsWith(`${path}/`)));
  const lacksVariable = firstMatch(lines, [
    /environment variable|\b[A-Z]+_[A-Z_]+\b.* (not set|not defined|required)/i,
  ]);
  const files = [...new Set([...named, ...(lacksVariable ? ignored.filter((path) => ENV_FILE.test(path)) : [])])];
  const wanted = files.filter((path) => !BUILT.test(path)).slice(0, 5);
  if (wanted.length > 0)
    return `Git ignores ${wanted.join(", ")}, so a clone lacks that. Put this in orchestrate.json: "copy": ${JSON.stringify(wanted)}`;
  return files[0] ? `Git ignores ${files[0]}, so a clone lacks it. Have "setup" or an earlier check build it.` : null;
};

const NO_SERVICE =
  /ECONNREFUSED|connection refused|could not connect to|can't (connect to|reach database)|cannot connect to the Docker|valid Docker environment/i;
const SERVICES: [string, RegExp][] = [
  ["PostgreSQL", /\b5432\b|postgres|psycopg/i],
  ["MySQL", /\b3306\b|mysql/i],
  ["Redis", /\b6379\b|redis/i],
  ["MongoDB", /\b27017\b|mongo/i],
];

const service: Finder = (_failed, lines) => {
  const said = lines.filter((line) => NO_SERVICE.test(line)).join("\n");
  if (!said) return null;
  if (/docker/i.test(said))
    return "It cannot reach Docker. Start that, and allow its socket under sandbox.allowWrite in orchestrate.json.";
  const name = SERVICES.find(([, sign]) => sign.test(said))?.[0] ?? "a database or another service";
  return `It cannot reach ${name}. Start that before the run; what "setup" starts is stopped when "setup" ends.`;
};

const NO_HOST = /\bENOTFOUND\b|EAI_AGAIN|could not resolve host|UnknownHost|no such host|failure in name resolution/i;

const network: Finder = (_failed, lines) =>
  firstMatch(lines, [NO_HOST])
    ? "It cannot find a host. Check the network and, if you have set it, sandbox.allowHosts."
    : null;

/** The output tells of a service or a host that could not be reached. */
export const isCutOff = (output: string): boolean => NO_SERVICE.test(output) || NO_HOST.test(output);
