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

/** Some of its tests have gone to `others`, word for word. They follow private code, so their old form cannot compile. */
export function haveMoved(old: string, now: string, others: readonly string[]): boolean {
  const packed = (text: string) => text.replace(/\s+/g, "");
  const source = sourceOf("", "rust", old);
  const tests = testsIn(source, functionsIn(source)).map(({ head, start, end }) =>
    packed(head + old.slice(start, end)),
  );
  const [here, there] = [packed(now), packed(others.join(""))];
  const gone = tests.filter((test) => !here.includes(test));
  return gone.length > 0 && gone.every((test) => there.includes(test));
}
