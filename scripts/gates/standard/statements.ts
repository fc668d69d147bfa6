// A test file as a tree of statements, told apart by their indentation. That works in any language that is laid out as usual.
import { blanked, languageOf, NOT_CODE } from "../signals/source.ts";

export interface Line {
  indent: number;
  /** Without comments, and with blank strings. */
  code: string;
  text: string;
  /** It belongs to the statement below it, or to the one above. */
  joins: "below" | "above" | null;
}

/** A line with its decorators, the deeper lines below it, and what closes those. */
export interface Statement {
  own: Line[];
  inner: Line[];
  code: string;
  text: string;
}

interface Syntax {
  notCode: RegExp;
  decorator: RegExp;
  closer: RegExp;
}

/** Ruby, Elixir, Perl and shells. */
const WITH_KEYWORDS: Syntax = {
  notCode:
    /(?<!\S)#.*|^=begin[^]*?^=end|"""[^]*?"""|<<[~-]?['"]?(\w+)\b.*\r?\n[^]*?^[ \t]*\1$|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/gm,
  decorator: /^@tag\b/,
  closer: /^([)\]}]|(end|fi|done|esac|else|elsif|elif|rescue|ensure|then|do)\b)/,
};

/** PHP, Kotlin, C and their kin. A comment with a tag that PHPUnit obeys is a decorator. */
const WITH_BRACES: Syntax = {
  notCode:
    /(?<=\/)\*\*[^]*?\*\/|\/\/.*|\/\*(?!\*(?:(?!\*\/)[^])*@(?:test|requires|group|dataProvider|depends))[^]*?\*\/|"""[^]*?"""|<<<['"]?(\w+)[^]*?^[ \t]*\1\b|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/gm,
  decorator: /^(@|#\[|\/")/,
  closer: /^([)\]}]|\{$)/,
};

function syntaxOf(path: string): Syntax | undefined {
  const language = languageOf(path);
  if (language) return { notCode: NOT_CODE[language], decorator: /^(@|#\[)/, closer: /^[)\]}]/ };
  if (/\.(php|kt|scala|groovy|dart|swift|cs|c|cc|cpp)$/.test(path)) return WITH_BRACES;
  return /\.(rb|exs?|(ba|z)?sh|bats|t|pl|feature)$|(^|\/)[\w-]+$/.test(path) ? WITH_KEYWORDS : undefined;
}

/** By its name, it is a program and not data. */
export const isCode = (path: string): boolean => !!syntaxOf(path);

export function linesOf(path: string, whole: string): Line[] {
  const syntax = syntaxOf(path);
  if (!syntax) return [];
  return [...blanked(whole, syntax.notCode).matchAll(/^([ \t]*)(\S(?:.*\S)?)/gm)].map(
    ({ 1: space = "", 2: code = "", index }) => ({
      indent: space.length,
      code,
      text: whole.slice(index + space.length, index + space.length + code.length),
      joins: syntax.closer.test(code) ? "above" : syntax.decorator.test(code) ? "below" : null,
    }),
  );
}

export function statementsOf(lines: readonly Line[]): Statement[] {
  const all: Statement[] = [];
  let [indent, isDecorated] = [Infinity, false];
  for (const line of lines) {
    const isInner = line.indent > indent;
    const isCloser = line.joins === "above";
    let last = all.at(-1);
    if (!last || !(isInner || isCloser || isDecorated)) all.push((last = { own: [], inner: [], code: "", text: "" }));
    if (!isInner && !isCloser) [indent, isDecorated] = [line.indent, line.joins === "below"];
    (isInner ? last.inner : last.own).push(line);
    last.code += `${last.code && "\n"}${line.code}`;
    last.text += `${line.indent - indent} ${line.text}\n`;
  }
  return all;
}

/** Its first line that is no decorator. */
export const headOf = ({ own }: Statement): string => own.find(({ joins }) => !joins)?.code ?? "";

/** All but its inner lines. */
export const frameOf = ({ own }: Statement): string => own.map(({ text }) => text).join("\n");
