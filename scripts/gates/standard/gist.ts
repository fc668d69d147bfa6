// What a file of the standard says, so that a change to its comments or its layout counts for nothing.
import { isDeepStrictEqual } from "node:util";
import { parse as parseJson, type ParseError } from "jsonc-parser";

async function gistOf(path: string, text: string): Promise<unknown> {
  if (/\.jsonc?$/.test(path)) {
    const errors: ParseError[] = [];
    const value: unknown = parseJson(text, errors, { allowTrailingComma: true });
    if (errors.length === 0) return value;
  }
  if (/\.ya?ml$/.test(path)) {
    const documents = (await import("yaml")).parseAllDocuments(text);
    if (documents.every(({ errors }) => errors.length === 0))
      return documents.map((document): unknown => document.toJS({ maxAliasCount: -1 }));
  }
  const comment = /\.([cm]?[jt]sx?|go|php)$|Jenkinsfile/.test(path) ? /^\s*\/\// : /^\s*#(?!!)/;
  return text.split("\n").flatMap((line) => (comment.test(line) ? [] : line.trimEnd() || []));
}

export async function saysTheSame(path: string, before: string | null, after: string | null): Promise<boolean> {
  if (before === null || after === null) return before === after;
  return isDeepStrictEqual(await gistOf(path, before), await gistOf(path, after));
}

/** Files that a runner loads unasked, but that mostly hold other things. Only these parts of them steer the runner. */
const STEERING: { path: RegExp; readers: string[]; partsOf(text: string): string[] }[] = [
  {
    path: /(^|\/)conftest\.py$/,
    readers: ["pytest", "py.test"],
    // All but imports, constants, classes, helpers, and fixtures that a test must ask for.
    partsOf: (text) =>
      text
        .replace(/^\s*#.*|^(?:"""[^]*?"""|'''[^]*?''')/gm, "")
        .split(/(?<!^@.*)\n(?=[\w@])/m)
        .filter(
          (block) =>
            /\bdef pytest_|autouse\s*=\s*True|^(collect_ignore|pytest_)/.test(block) ||
            !/^(\s*$|@|(import|from|class|def|async def|if (\w+\.)?TYPE_CHECKING)\b|\w+\s*(:.*)?=)/.test(block),
        ),
  },
  {
    path: /_test\.go$/,
    readers: ["go"],
    partsOf: (text) => text.match(/^func (TestMain|init)\((.*\}[ \t]*$|[^]*?^\})/gm) ?? [],
  },
  {
    path: /(^|(?<!\bsrc(\/.*)?)\/)build\.rs$/,
    readers: ["cargo"],
    partsOf: (text) =>
      text
        .split("\n")
        .filter((line) => !/^\s*\/\//.test(line) && /\btests?\b|rustc-link-arg|CARGO_MANIFEST_DIR/.test(line)),
  },
];

export const maySteer = (path: string): boolean => STEERING.some((rule) => rule.path.test(path));

/** The programs that the change steers, or null if it steers none. */
export function steeredBy(path: string, before: string | null, after: string | null): string[] | null {
  const rule = STEERING.find((one) => one.path.test(path));
  const [old, now] = [before, after].map((text) =>
    rule
      ?.partsOf(text ?? "")
      .join("")
      .replace(/\s+/g, ""),
  );
  return rule && old !== now ? rule.readers : null;
}
