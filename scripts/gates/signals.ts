// Signs of unfinished or hollow work in what a task added. None of them sends it back.
import type { CommitStore } from "../git/commit-store.ts";
import type { FileChange } from "../git/history.ts";
import { listSome, oneLine } from "../util/text.ts";
import type { Seen } from "./gate.ts";
import { assertionsIn, emptyTestsIn, valuesIn, waysOut } from "./signals/assertions.ts";
import { functionsIn, languageOf, lineAt, sourceOf, testsIn, type Block, type Source } from "./signals/source.ts";
import { stubsIn } from "./signals/stubs.ts";
import { bothTexts } from "./standard.ts";
import { isTestModule, splitTests } from "./standard/inline-tests.ts";
import { isFixture, isTestFile } from "./standard/places.ts";

const NOT_WRITTEN_BY_HAND =
  /(^|\/)(node_modules|vendor|third_party|dist|generated)\/|[._](pb|pb2|pb2_grpc|gen|generated)\.\w+$/;
const GENERATED = /@generated|generated.*do not (edit|modify)/i;
const MAX_CHARS = 500_000;

const SUPPRESSION =
  /(?:\/\/|\/\*|#)\s*(?:(?:eslint|oxlint)-disable|biome-ignore|@ts-(?:ignore|nocheck|expect-error)|noqa\b|(?:type|pyright|ty): ?ignore|(?:ruff|flake8): ?noqa|mypy: ?(?:ignore|disable)|pylint: ?disable|nosec\b|nolint\b|lint:(?:file-)?ignore|NOSONAR|NOPMD|CHECKSTYLE:OFF).*|#!?\[(?:allow|expect)\(.*|@Suppress(?:FB)?Warnings\b.*/g;

interface Parsed extends Source {
  functions: Block[];
  tests: Block[];
}

interface Hit {
  path: string;
  line: number;
  /** The same for the same thing, wherever it has moved to. */
  key: string;
  name?: string;
}

function parse(path: string, text: string | null): Parsed[] {
  const language = languageOf(path);
  if (!language || !text || text.length > MAX_CHARS || GENERATED.test(text.slice(0, 1000))) return [];
  const source = sourceOf(path, language, text);
  const functions = functionsIn(source);
  return [{ ...source, functions, tests: isTestFile(path) || language === "rust" ? testsIn(source, functions) : [] }];
}

const hitOf = (source: Source, { name, at }: Block): Hit => ({
  path: source.path,
  line: lineAt(source.text, at),
  key: name,
  name,
});

/** Those of `items` that are left once each of `others` has cancelled one. */
function beyond<T>(items: readonly T[], others: readonly T[], keyOf: (item: T) => string = String): T[] {
  const counts = new Map<string, number>();
  for (const key of others.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  return items.filter((item) => {
    const count = counts.get(keyOf(item)) ?? 0;
    counts.set(keyOf(item), count - 1);
    return count <= 0;
  });
}

export async function signalsIn(commits: CommitStore, changed: readonly FileChange[]): Promise<Seen[]> {
  const files = changed.filter(
    ({ path, mode }) =>
      mode && (languageOf(path) || path.endsWith(".ex")) && !isFixture(path) && !NOT_WRITTEN_BY_HAND.test(path),
  );
  const texts = [...(await bothTexts(commits, files))];
  const before = texts.flatMap(([path, [old]]) => parse(path, old));
  const after = texts.flatMap(([path, [, now]]) => parse(path, now));
  let code: string | undefined;
  const allCode = () => (code ??= after.map((source) => source.code).join("\n"));
  const added = (find: (source: Parsed) => Hit[]) =>
    beyond(after.flatMap(find), before.flatMap(find), ({ key }) => key);

  const stubs = added((source) =>
    isTestFile(source.path) ? [] : stubsIn(source, source.functions, allCode).map((block) => hitOf(source, block)),
  );
  // A test that was only renamed has the same body, and one that was only edited has the same name.
  const bodyOf = ({ text }: Source, { start, end }: Block) => text.slice(start, end).replace(/\s+/g, "");
  const wereEmpty = new Set(
    before.flatMap((source) =>
      emptyTestsIn(source, source.functions, source.tests).flatMap((test) => [test.name, bodyOf(source, test)]),
    ),
  );
  const emptyTests = after.flatMap((source) =>
    emptyTestsIn(source, source.functions, source.tests)
      .filter((test) => !wereEmpty.has(test.name) && !wereEmpty.has(bodyOf(source, test)))
      .map((test) => hitOf(source, test)),
  );
  const lostLines = new Set(files.filter(({ deleted }) => deleted > 0).map(({ path }) => path));
  const doctestsOn = (side: 0 | 1) => texts.flatMap(([path, both]) => doctestsIn(path, both[side] ?? ""));
  const kept = new Set(doctestsOn(1).map(({ key }) => key));
  const lostDoctests = doctestsOn(0).filter(({ key }) => !kept.has(key));
  return [
    ...seen("stub", "a function only throws, and is not written yet", stubs),
    ...seen("empty-test", "a test asserts nothing, or only a constant", emptyTests),
    ...seen("test-changed", "a test lost or changed an assertion", weakenedTests(before, after, lostLines)),
    ...seen("test-changed", "a doctest lost or changed what it expects, at the old line", lostDoctests),
    ...seen("suppression", "a lint or type check is newly suppressed", added(suppressionsIn)),
  ];
}

/** What the examples in a source's documentation expect. They stand among the code, and so have no old form to run. */
function doctestsIn(path: string, text: string): Hit[] {
  if (!/\.(rs|py|ex)$/.test(path) || isTestFile(path) || text.length > MAX_CHARS) return [];
  const expectations = path.endsWith(".rs")
    ? /^[ \t]*\/\/[/!][ \t#]*assert\w*!(?:.*(?<!;|\s)[ \t]*\r?\n[ \t]*\/\/[/!](?! *```))*.*/gm
    : /^[ \t]*(?:>>>|iex>) .*(?:\r?\n[ \t]*\.\.\..*)*(?:\r?\n[ \t]*(?!>>>|iex>|\.\.\.[ >]|"""|'{3}|```)\S.*)+/gm;
  return [...text.matchAll(expectations)].map(({ 0: found, index }) => ({
    path,
    line: lineAt(text, index),
    key: found.replace(/\/\/[/!]|\s|,(?=[\s/!]*[)\]}])/g, "").replaceAll("'", '"'),
  }));
}

function suppressionsIn(source: Source): Hit[] {
  return [...source.text.matchAll(SUPPRESSION)].flatMap(({ 0: found, index }) => {
    const isInString = (source.code.slice(source.code.lastIndexOf("\n", index) + 1, index).split('"').length & 1) === 0;
    // In a test, an expected type error is an assertion.
    if (isInString || (found.includes("@ts-expect-error") && isTestFile(source.path))) return [];
    return [{ path: source.path, line: lineAt(source.text, index), key: found.replace(/\s+/g, "") }];
  });
}

const hasOldForm = ({ path, text }: Source) =>
  isTestFile(path) || isTestModule(path) || !/#\[(\w+::)*(test|rstest)\b/.test(splitTests(text).code);

/** Tests in a source file but outside its test modules have no old form to run. Added lines may also end a test early. */
function weakenedTests(before: readonly Parsed[], after: readonly Parsed[], lostLines: ReadonlySet<string>): Hit[] {
  return after.flatMap((now) => {
    const old = before.find(({ path }) => path === now.path);
    if (!old || (lostLines.has(now.path) && hasOldForm(old))) return [];
    const [olds, nows] = [old.tests, now.tests];
    // What has moved to another test of the file is not lost.
    const assertions = new Set(nows.flatMap((block) => assertionsIn(now, block)));
    return nows.flatMap((test) => {
      const namesakes = (blocks: Block[]) => blocks.filter(({ name }) => name === test.name);
      const [was, ...others] = namesakes(olds);
      if (!was) return [];
      const lost = [was, ...others].flatMap((block) => assertionsIn(old, block)).filter((one) => !assertions.has(one));
      const isAlone = others.length === 0 && namesakes(nows).length === 1;
      const count = assertionsIn(old, was).length;
      const keepsAssertions = isAlone && count > 0 && count === assertionsIn(now, test).length;
      const hasOtherValues = keepsAssertions && beyond(valuesIn(old, was), valuesIn(now, test)).length > 0;
      const isWeaker = lost.length > 0 || hasOtherValues || (isAlone && waysOut(now, test) > waysOut(old, was));
      return isWeaker ? [hitOf(now, test)] : [];
    });
  });
}

function seen(kind: Seen["kind"], what: string, hits: readonly Hit[]): Seen[] {
  if (hits.length === 0) return [];
  const places = hits.map(({ path, line, name }) => `${path}:${line}${name ? ` (${oneLine(name, 60)})` : ""}`);
  return [
    {
      kind,
      files: [...new Set(hits.map(({ path }) => path))].slice(0, 50),
      detail: `${what}: ${listSome(places, 10)}`,
    },
  ];
}
