// Rust keeps tests inside source files. Their modules belong to the standard, and the rest of such a file to the code.
import { functionsIn, sourceOf, testsIn } from "../signals/source.ts";

const MODULE = /^#\[cfg\((?:test|all\(test,.*\))\)\]\s*(?:#\[.*\]\s*)*(?:pub )?mod (?:\w+\s*\{|tests;)/gm;

export const mayHoldTests = (path: string): boolean => path.endsWith(".rs");

/** It is the body of a `mod tests;`. */
export const isTestModule = (path: string): boolean => /(^|\/)src\/(.*\/)?tests(\/.*)?\.rs$/.test(path);

export function splitTests(text: string | null): { code: string; tests: string } {
  const source = sourceOf("", "rust", text ?? "");
  const parts = { code: "", tests: "" };
  let at = 0;
  for (const { 0: head, index } of source.code.matchAll(MODULE)) {
    if (index < at) continue;
    const end = head.endsWith("{") ? source.closing(index + head.length - 1) + 1 : index + head.length;
    parts.code += source.text.slice(at, index);
    parts.tests += `${source.text.slice(index, end)}\n`;
    at = end;
  }
  return { ...parts, code: parts.code + source.text.slice(at) };
}

export const withTestsOf = (code: string, tests: string | null): string =>
  `${splitTests(code).code.trimEnd()}\n\n${splitTests(tests).tests}`.replace(/\n+$/, "\n");

/** Its modules of tests, and the tests that stand among its code. */
export function testsOfSource(text: string | null): string {
  const { code, tests } = splitTests(text);
  return [tests, ...eachTest(code)].join("\n");
}

function eachTest(text: string): string[] {
  const source = sourceOf("", "rust", text);
  return testsIn(source, functionsIn(source)).map(({ head, start, end }) => head + text.slice(start, end + 1));
}

/** Some of its tests have gone to `others`, word for word. They follow private code, so their old form cannot compile. */
export function haveMoved(old: string, now: string, others: readonly string[]): boolean {
  const packed = (text: string) => text.replace(/\s+/g, "");
  const [here, there] = [packed(now), packed(others.join(""))];
  const gone = eachTest(old)
    .map(packed)
    .filter((test) => !here.includes(test));
  return gone.length > 0 && gone.every((test) => there.includes(test));
}
