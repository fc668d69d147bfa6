// Just enough reading of source files to find their functions and tests. A parser for five languages would weigh more
// than the rest of the package, and a file that is misread here costs one finding at most.

export type Language = "js" | "python" | "go" | "rust" | "java";

export interface Source {
  path: string;
  language: Language;
  text: string;
  /** `text`, with comments and the insides of strings turned to spaces. */
  code: string;
  /** Where the bracket that opens at an offset closes. */
  closing: (open: number) => number;
}

/** A function or a test, by its offsets. */
export interface Block {
  name: string;
  /** Its decorators or attributes, and its signature, as written. */
  head: string;
  at: number;
  start: number;
  end: number;
}

const ENDINGS: [RegExp, Language][] = [
  [/(?<!\.min|\.d)\.[cm]?[jt]sx?$/, "js"],
  [/\.py$/, "python"],
  [/\.go$/, "go"],
  [/\.rs$/, "rust"],
  [/\.java$/, "java"],
];

export const languageOf = (path: string): Language | undefined => ENDINGS.find(([ending]) => ending.test(path))?.[1];

const anyOf = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join("|"), "g");

const COMMENT = /\/\/.*|\/\*[^]*?\*\//;
const QUOTED = /"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*'/;
export const NOT_CODE: Record<Language, RegExp> = {
  js: anyOf(
    COMMENT,
    QUOTED,
    /`(?:\\[^]|\$\{(?:[^{}`]|`[^`]*`|\{[^{}]*\})*\}|[^`\\])*`/,
    /\/(?<=(?:[(,=:[!&|?]|=>|return)\s*\/)(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n[])+\//,
  ),
  python: anyOf(/#.*|"""(?:\\[^]|[^\\])*?"""|'''(?:\\[^]|[^\\])*?'''/, QUOTED),
  go: anyOf(COMMENT, QUOTED, /`[^`]*`/),
  rust: anyOf(COMMENT, /\bb?r(#*)"[^]*?"\1|"(?:\\[^]|[^"\\])*"|'(?:\\.[^']*|[^'\\])'/),
  java: anyOf(COMMENT, /"""[^]*?"""/, QUOTED),
};

/** `text`, with the comments and the insides of the strings that `notCode` finds turned to spaces. */
export const blanked = (text: string, notCode: RegExp): string =>
  text.replace(notCode, (found) =>
    /^(\/[/*]|[#=])/.test(found) ? found.replace(/[^\n]/g, " ") : `"${" ".repeat(found.length - 2)}"`,
  );

export function sourceOf(path: string, language: Language, text: string): Source {
  const code = blanked(text, NOT_CODE[language]);
  const [pairs, open] = [new Map<number, number>(), [] as number[]];
  for (const { 0: bracket, index } of code.matchAll(/[()[\]{}]/g)) {
    if ("([{".includes(bracket)) open.push(index);
    else pairs.set(open.pop() ?? -1, index);
  }
  return { path, language, text, code, closing: (at) => pairs.get(at) ?? code.length };
}

export const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

/** Each ends at the bracket that opens the parameters. */
const SIGNATURES: Record<Language, RegExp> = {
  js: /(?:\b(?<name>[\w$]+)(?:<[^<>()\n]*>)?\s*(?:[=:]\s*(?:async\s*)?(?:function\s*)?)?)\(/g,
  python: /^(?<indent>[ \t]*)(?:async )?def (?<name>\w+)(?:\[.*\])?\(/gm,
  go: /^func (?:\([^)]*\) )?(?<name>\w+)(?:\[[^\]]*\])?\(/gm,
  rust: /\bfn (?<name>\w+)(?:<[^{;]*?>)?\(/g,
  java: /\b(?=\w)(?<!\bnew )(?<name>\w+)\s*\(/g,
};
/** From the end of the parameters to the start of the body. */
const BODIES: Record<Language, RegExp> = {
  js: /\)\s*(?::[^{};=\n]+)?(?:=>\s*)?\{/y,
  python: /\)[^:]*:/y,
  go: /\)(?:[^{\n]|\{\})*\{(?!\}.*\{)/y,
  rust: /\)(?:[^{;]|;(?= \w+\]))*\{/y,
  java: /\)\s*(?:throws [\w\s,.]+)?\{/y,
};
const NO_FUNCTION = /^(if|for|while|switch|catch|try|synchronized|with|return|async|function)$/;
const DECORATION = /^\s*(@|#\[|[)\]]|[^:;{}\s].*,\s*$)/;

function matchAt(pattern: RegExp, code: string, at: number): string | undefined {
  pattern.lastIndex = at;
  return pattern.exec(code)?.[0];
}

export function functionsIn({ language, code, text, closing }: Source): Block[] {
  const blocks: Block[] = [];
  for (const { 0: signature, index: at, groups: { name = "", indent = "" } = {} } of code.matchAll(
    SIGNATURES[language],
  )) {
    const close = closing(at + signature.length - 1);
    const opening = matchAt(BODIES[language], code, close);
    if (opening === undefined || (NO_FUNCTION.test(name) && /js|java/.test(language))) continue;
    const start = close + opening.length;
    const indented = () => new RegExp(`.*(?:\\r?\\n(?:${indent}[ \\t].*|[ \\t]*[)\\]}].*|[ \\t]*(?=\\r?\\n)))*`, "y");
    const end = language === "python" ? start + (matchAt(indented(), code, start)?.length ?? 0) : closing(start - 1);
    let from = code.lastIndexOf("\n", at) + 1;
    while (from > 1) {
      const above = code.lastIndexOf("\n", from - 2) + 1;
      const isComment = code.slice(above, from).trim() === "" && text.slice(above, from).trim() !== "";
      if (!isComment && !DECORATION.test(code.slice(above, from - 1))) break;
      from = above;
    }
    blocks.push({ name, head: text.slice(from, start), at: at + indent.length, start, end });
  }
  return blocks;
}

const IS_TEST: Record<Language, (block: Block) => boolean> = {
  js: () => false,
  python: ({ name, head }) => name.startsWith("test") && !/@.*fixture/.test(head),
  go: ({ name, head }) => name.startsWith("Test") && head.includes("*testing.T)"),
  rust: ({ head }) => /^\s*#\[(\w+::)*(test|rstest)\b/m.test(head),
  java: ({ head }) => /^\s*@(Test|ParameterizedTest|RepeatedTest)\b/m.test(head),
};

export function testsIn(source: Source, functions: readonly Block[]): Block[] {
  const { language, code, text, closing } = source;
  const isNested = ({ at }: Block) => functions.some(({ start, end }) => start < at && at < end);
  if (language !== "js") return functions.filter((block) => IS_TEST[language](block) && !isNested(block));
  const calls =
    /(?<![\w$.])(?:Deno\.)?(?:test|it)(?:\.(?:only|concurrent|serial))?\(\s*(" *")\s*,\s*(?:\{[^{}]*\}\s*,\s*)?(?:async\s*)?(?:function\s*\w*\s*\([^)]*\)|(?:\([^)]*\)|\w+)\s*=>)/g;
  return [...code.matchAll(calls)].map(({ 0: head, 1: title = "", index: at }) => {
    const quote = at + head.indexOf('"');
    const [start, end] = [at + head.length, closing(at + head.indexOf("("))];
    return { name: text.slice(quote + 1, quote + title.length - 1), head: text.slice(at, start), at, start, end };
  });
}
