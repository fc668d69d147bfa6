// Functions that only say that they have not been written.
import type { Block, Language, Source } from "./source.ts";

/** The whole of a body. Strings are blank in it, so a docstring is one of them. */
const ONLY_THROWS: Record<Language, RegExp> = {
  js: /^\s*(void \w+;\s*)*throw (new )?[\w.]*\s*(\([^;]*\)|" *");?\s*$/,
  python: /^\s*(\w?" *"\s*)?raise [\w.]+(\([^]*\))?\s*$/,
  go: /^\s*panic\(.*\)\s*$/,
  rust: /^\s*(let _ = .*;\s*)*(todo|unimplemented|panic)!\([^;]*\);?\s*$/,
  java: /^\s*throw new [\w.]+\([^;]*\);\s*$/,
};

const TO_DO = /\b(todo|fixme|implement me|not (yet implemented|implemented yet)|coming soon)\b/i;
const NOT_WRITTEN = /not ?implemented|unimplemented|\bstub\b/i;
const DELIBERATE =
  /sub-?class|overrid|abstract|derived|child class|must (be )?(implement|define|provide)|should (be )?implement|not support|\bunsupported\b|cannot|can't|never|instead|only/i;
const BASE_CLASS = /Base|Abstract|Mixin|Interface|Protocol|ABC|abstract|\binterface\b|\btrait\b/;

/** `others` is the code of the change's files, where a class may be extended. */
export function stubsIn(source: Source, functions: readonly Block[], others: () => string): Block[] {
  const { language, code, text } = source;
  // Rust keeps its tests, and so their stand-ins, at the end of a source file.
  const testsFrom = language === "rust" ? code.search(/#\[cfg\(test\)\]\s*mod \w+\s*\{/) : -1;
  return functions.filter(({ head, at, start, end }) => {
    if (testsFrom >= 0 && at > testsFrom) return false;
    if (language === "rust" && /\btodo!\s*\(/.test(code.slice(start, end))) return true;
    if (!ONLY_THROWS[language].test(code.slice(start, end)) || /@[\w.]*(abstract|overload|singledispatch)/.test(head))
      return false;
    const body = text.slice(start, end);
    const thrown = body.slice(code.slice(start, end).search(/\b(throw|raise|panic|unimplemented)\b/));
    if (TO_DO.test(thrown) || (/\bTODO\b/.test(body) && /NotImplemented|Unsupported/.test(thrown))) return true;
    if (
      !NOT_WRITTEN.test(thrown) ||
      DELIBERATE.test(thrown) ||
      /sub-?class|overrid(e|den) |abstract/i.test(head + body)
    )
      return false;
    return !isToBeExtended(source, at, others);
  });
}

function isToBeExtended({ code }: Source, at: number, others: () => string): boolean {
  const lineStart = code.lastIndexOf("\n", at) + 1;
  if (!/^[ \t]/.test(code.slice(lineStart, lineStart + 1))) return false;
  const [line = "", name] =
    [...code.slice(0, at).matchAll(/^.*\b(?:class|interface|trait|impl) (\w+).*/gm)].at(-1) ?? [];
  if (name === undefined || /\bimpl\b/.test(line)) return false;
  // What it extends says nothing of the class itself, except in Python, where ABC and Protocol stand there.
  const own = line.replace(/\b(extends|implements)\b.*|\((?!.*(ABC|Protocol)).*/, "");
  return BASE_CLASS.test(own) || new RegExp(`(extends |class \\w+\\([^)]*)\\b${name}\\b`).test(others());
}
