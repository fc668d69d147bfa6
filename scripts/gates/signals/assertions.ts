// What a test asserts. Whatever could be an assertion is taken for one, since a false alarm costs more than a miss.
import type { Block, Language, Source } from "./source.ts";

const VALUE = String.raw`(?:!?(?:[Tt]rue|[Ff]alse)|None|null|-?\d[\d.]*|" *")`;
const CONSTANT = String.raw`\s*${VALUE}(?:\s*(?:[,+*<>-]|[=!]==?)\s*${VALUE})*\s*`;
const ON_CONSTANTS = new RegExp(
  [
    String.raw`\b(?:expect|assertThat)\(${CONSTANT}\)(?:\s*\.\w+(?:\((?:${CONSTANT})?\))?)+(?![\w(.])`,
    String.raw`\bexpect\((\w+)\)\.to(?:Be|Equal)\(\1\)`,
    // A helper of the project's may well be called with constants, so only the usual names count.
    String.raw`\b(?:self\.|t\.)?(?:assert|require)(?:[._]?(?:ok|[Tt]rue|[Ff]alse|(?:[Dd]eep|[Ss]trict)*[Ee]quals?|eq))?!?\((?:t, )?(?:${CONSTANT}|(\w+), \2)\)`,
    String.raw`\bt\.(?:ok|true|truthy|is|equal)\(${CONSTANT}\)|\bt\.pass\(\)`,
    String.raw`\bassert (?:${CONSTANT}|(\w+) == \3\s*)(?:;|$)`,
    String.raw`\bif (?:false|${VALUE} != ${VALUE}) \{[^{}]*\}`,
  ].join("|"),
  "gm",
);

const ASSERTS: Record<Language, RegExp> = {
  js: /assert|expect(?!ed)|should|\bthrow\b|reject|\bdone\b(?!\(\))|\bt\b(?!\.(log|diagnostic|end)\b)|\b(get|find)(All)?By|\bcy\.|waitFor|\bsatisfies\b|\bfail\(/i,
  python:
    /assert|expect(?!ed)|\braises?\b|\bwarns\b|deprecated_call|\bfail\w*\(|\bself\.(?!skipTest)\w+\(|\bsuper\(|fnmatch_lines|benchmark/i,
  go: /\b(?:t|tb|test)\b(?!\.(Logf?|Parallel|Helper|Skip\w*|Run|TempDir)\b|\s+\*testing)|\bpanic\(|Must|\bvar _|Expect|Fatal/,
  rust: /\b(?!(e?print(ln)?|vec|format|dbg)!)\w+!\s*[([{]|\.(unwrap\w*|expect\w*)\(|\?|assert|::<|\blet _\w*\s*:|\b(fn|impl|struct|const) /,
  java: /assert|expect(?!ed\b)|verify|\bfail\(|\bthrow\b|should|\bthen\(/i,
};
const HELPER_NAME =
  /(?:assert|check|verif|ensure|validat|compar|equal|match|must|test|snapshot|roundtrip|round_trip)\w*(?:<.*>)?\s*\(/i;
/** A test that says that running to its end is the point. */
const ONLY_RUNS =
  /(not?|n'?t|never|without)[ _]?(\w+[ _])?(throw|rais|panic|crash|fail|error|exception|hang|leak|deadlock|overflow)|smoke|no-op|hang_?on|reflexiv|itself|compiles?\b|type[ _-]?check|\btypes?\b|\brace\b|should_panic|expected\s*=|timeout\s*=|xfail|expectedFailure|@(Ignore|Disabled)/i;

/** Names that the file takes from tests' helpers, which cannot be seen from here. */
function helpersOf({ text, language }: Source): string[] {
  const imports = {
    js: /^(?:import|const|let|var)\b([^;=]*?)(?:from|=\s*require\()\s*["']([^"']+)/gm,
    python: /^from (?=(?:\S+) import (\([^)]*\)|.*))(\S+)/gm,
    rust: /^\s*use (?=[\w:]*?(\{[^}]*\}|\w+);)([\w:]+)/gm,
    go: /$^/g,
    java: /$^/g,
  }[language];
  return [...text.matchAll(imports)].flatMap(([, names = "", from = ""]) =>
    /helper|util|support|common|shared|conftest|^tests?\.|^\.\w*$|assert|chai/.test(from)
      ? (names.match(/\w+/g) ?? [])
      : [],
  );
}

export function emptyTestsIn(source: Source, functions: readonly Block[], tests: readonly Block[]): Block[] {
  const { code, text, language } = source;
  if (/\.(test-d|tst)\.|(^|\/)(test-d|typings|types?|typetests|ui|compile[-_]\w+)\//.test(source.path)) return [];
  const helpers = new Set(helpersOf(source));
  const hasUnseenHelpers = language === "java" || /(helper|util|common|support)s?(::| import )\*/.test(code);

  function asserts({ start, end, head }: Block, seen: Set<string>): boolean {
    const body = code.slice(start, end).replace(ON_CONSTANTS, "");
    if (ASSERTS[language].test(body) || HELPER_NAME.test(body) || text.slice(start, end).includes("@ts-expect-error"))
      return true;
    const parameters = head.slice(head.lastIndexOf("(")).match(/\w+/g);
    return [...body.matchAll(/(?<![\w$.])([\w$]+)\s*(\(|\.|::)/g)].some(([, name = "", after]) => {
      if (helpers.has(name) || (after === "(" && name !== "done" && parameters?.includes(name))) return true;
      if (seen.has(name)) return false;
      seen.add(name);
      const found = functions.filter((one) => one.name === name);
      // A bare call to what the file lacks goes to a base class, or to helpers that were imported all at once.
      if (found.length === 0)
        return hasUnseenHelpers && after === "(" && /^(?!(if|for|while|switch|try|catch)$)[a-z]/.test(name);
      return found.some((one) => asserts(one, seen));
    });
  }
  const callsNothing = ({ start, end }: Block) => !/\w\s*\(/.test(code.slice(start, end).replace(ON_CONSTANTS, ""));
  // Its name may say so, or a comment.
  const onlyRuns = ({ head, start, end }: Block) =>
    ONLY_RUNS.test([head, ...(text.slice(start, end).match(/(\/\/|#|""").*/g) ?? [])].join("\n"));
  return tests.filter((test) => !asserts(test, new Set()) && (callsNothing(test) || !onlyRuns(test)));
}

/** Each as it is written, less its layout. */
export function assertionsIn({ code, text, closing }: Source, { start, end }: Block): string[] {
  const starts = /\b(?:(?:debug_)?assert[\w.]*!?|expect|t\.(?:Error|Fatal)f?|require\.\w+)\s*\(|\bassert /g;
  return [...code.slice(start, end).matchAll(starts)].map(({ 0: opening, index }) => {
    const last = start + index + opening.length - 1;
    const stop = opening.endsWith("(") ? closing(last) + 1 : `${code}\n`.indexOf("\n", last);
    return text.slice(start + index, stop).replace(/\s+|,\s*(?=[)\]}])/g, "");
  });
}

/** The numbers and strings in a test, which hold what it expects. */
export function valuesIn({ code, text }: Source, { start, end }: Block): string[] {
  return [...code.slice(start, end).matchAll(/" *"|\b\d[\d._]*|\b(true|false)\b/g)].map(({ 0: found, index }) =>
    text.slice(start + index, start + index + found.length).replace(/^b?r#*"|^"|"#*$|[_\s]|\.$/g, ""),
  );
}

/** Ways for a test to end well without passing: a `return` of nothing, or a failure that is expected. */
export const waysOut = ({ code }: Source, { head, start, end }: Block): number =>
  (code.slice(start, end).match(/^\s*(if \(?[Tt]rue\)?:? )?return( Ok\(\(\)\))?;?\s*$(?!\s*\})/gm)?.length ?? 0) +
  (head.match(/#\[should_panic|expectedFailure/g)?.length ?? 0);
