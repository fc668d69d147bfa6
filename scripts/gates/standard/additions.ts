// Whether an edit of a test file leaves the old tests as they were, so that their old form need not run. Only what is
// known to be harmless counts: a wrong "no" costs one run of the suite, and no finding.
import { languageOf, type Language } from "../signals/source.ts";
import { frameOf, headOf, linesOf, statementsOf, type Line, type Statement } from "./statements.ts";

const IMPORT = /^(import|from|use)\b|^(const|let|var)\b[^=]*=\s*require\(/;
const DECLARATION =
  /^(?:(?:export|pub(?:\(\w+\))?|async)\s+)*(?:(?:def|class|function|func|fn|mod|type|struct|enum|interface)\s+([\w$]+)|(?:(?:const|let|var|static)\s+(?:mut\s+)?)?([\w$\s,{}[\]]+?)(?::[^=\n]*)?=(?!=))|^(?:\w+ )*void (\w+)\(|^func \(\w* ?\*?(\w+)\)/;
const TEST = /^(await )?((t\.|Deno\.)?(test|it|describe|suite|context)\b(?!\.(only|before|after|mock))|t\.Run\()/;
const ASSERTION =
  /^(await )?(assert|expect|self\.assert|require\.|with (pytest\.raises|self\.assert))|^if\b[^]*\bt\.(Error|Fatal)/;
const ROW = /^(?![^([{]*=)[^]*,$|^\w?" *";?$/;
const TEST_BODY = /^((it|test)\b(?!\.describe)|(async )?def test|func Test|#\[test\])/m;
const LEAVES = /\b(return|continue|break|goto|yield|[Ss]kip\w*|xfail|[Ee]xit)\b/;
/** A runner looks for these by itself. */
const HOOK = /^(set_?up|tear_?down|async(Set|Tear)|pytest(mark|_)|load_tests|__\w+__$|run$|init$|TestMain$)/i;
const PATCHES = /(?<![\w.])(setattr|exec|eval)\(|\bpatch\b.*\.start\(|\bObject\.(assign|defineProperty)\((?!\{)/;

const wordsOf = (code: string): string[] => code.match(/[A-Za-z_$][\w$]*/g) ?? [];

/** The names that an import gives to the file. */
function importedBy(code: string): string[] {
  const names = /^from\b[^]*?\bimport\b([^]*)|^use (?:\w+::)*([^]*)|^\w+\b([^]*?)(?:\bfrom\b|=|$)/.exec(code);
  return wordsOf(names?.slice(1).join(" ") ?? "").filter((word) => !["as", "type", "self"].includes(word));
}

/** `taken` are the words of the old code beside it, whose meaning it must not change. */
function isHarmless(statement: Statement, taken: ReadonlySet<string>, language: Language): boolean {
  const { own, code } = statement;
  const count = (brackets: RegExp) => code.match(brackets)?.length ?? 0;
  // One that is left open takes in the old statement after it.
  if (count(/[([{]/g) !== count(/[)\]}]/g) || /(=>|[=&|?:\\])$/.test(code)) return false;
  if (/autouse|@(Before|After)/.test(code)) return false;
  const head = headOf(statement);
  const isNew = (names: string[]) => names.every((name) => !taken.has(name) && !HOOK.test(name));
  if (IMPORT.test(head)) {
    const names = importedBy(code);
    return language === "go" || language === "java" || (names.length > 0 && !code.includes("*") && isNew(names));
  }
  // A second statement on the line could be anything.
  if (own.some((line) => /^[^{]*;./.test(line.code) && !/^(if|for)\b/.test(line.code))) return false;
  const declared = DECLARATION.exec(head);
  if (declared) return isNew(wordsOf(declared.slice(1).join(" ")));
  return TEST.test(head) || ((ASSERTION.test(code) || ROW.test(code)) && !LEAVES.test(code));
}

/** The same import with more names. */
function importsMore(old: Statement, now: Statement, taken: ReadonlySet<string>): boolean {
  if (!IMPORT.test(old.code) || !IMPORT.test(now.code)) return false;
  const partsOf = ({ text }: Statement) => text.replace(/^-?\d+ /gm, "").split(/[\s,{}();]+|(?<=::)/);
  const [before, after] = [partsOf(old), partsOf(now)];
  const more = after.filter((part) => part && !before.includes(part));
  const isNew = (part: string) => /^([\w$]+|"[^"]*")$/.test(part) && part !== "as" && !taken.has(part);
  return before.every((part) => !part || after.includes(part)) && more.every(isNew);
}

/** The statements that were added, or null if any may change what the old ones do. */
function addedTo(
  oldLines: readonly Line[],
  newLines: readonly Line[],
  language: Language,
  isTest = false,
): Statement[] | null {
  const [olds, nows] = [statementsOf(oldLines), statementsOf(newLines)];
  const taken = new Set(oldLines.flatMap(({ code }) => wordsOf(code)));
  const unchanged = new Set(nows.map(({ text }) => text));
  const added: Statement[] = [];
  let at = 0;
  for (const now of nows) {
    const old = olds[at];
    const isEdited = old && !unchanged.has(old.text);
    const within =
      isEdited &&
      frameOf(old) === frameOf(now) &&
      addedTo(old.inner, now.inner, language, TEST_BODY.test(frameOf(old)));
    // What follows a test's last line comes too late to change it, unless it is hoisted.
    const isAfterTest = isTest && !old && !/^((async )?function|fn|use|const \w+:)[\s*]/.test(now.code);
    if (within) added.push(...within);
    if (within || old?.text === now.text || (isEdited && importsMore(old, now, taken))) at++;
    else if (isAfterTest || isHarmless(now, taken, language)) added.push(now);
    else return null;
  }
  return at === olds.length ? added : null;
}

/** It assigns to what other tests can see: a member of an import or a global, or in Go a variable of the package. */
function reachesOut(added: readonly Statement[], file: readonly Statement[], language: Language): boolean {
  const code = added.map((one) => one.code).join("\n");
  const whole = file.map((one) => one.code).join("\n");
  const shared = file.flatMap((one) => (IMPORT.test(one.code) ? importedBy(one.code) : []));
  const isShared = (name: string, member: string) =>
    language === "go"
      ? name !== "_" &&
        !new RegExp(`\\b${name}\\b[\\w, ]*:=|(\\bvar |[(,] ?|^)${name}(, \\w+)* [\\w*[]`, "m").test(whole)
      : member !== "" && [...shared, "global", "globalThis", "process", "require"].includes(name);
  const targets = code.matchAll(/(?:^|[{;:] ?)(\w+)((?:\.\w+|\[[^\]\n]*\]|\(" *"\))*) *=(?![=>])/gm);
  return PATCHES.test(code) || [...targets].some(([, name = "", member = ""]) => isShared(name, member));
}

const entriesOf = (snapshots: string) => snapshots.split(/^(?=exports\[|# name: )/m).map((entry) => entry.trim());

export const isSnapshot = (path: string): boolean => /\.(snap|ambr)$/.test(path);

/** For a file of code or of snapshots. `old` is null for a new one. With `sharesHooks`, a file's hooks reach all files. */
export function onlyAdds(path: string, old: string | null, now: string, sharesHooks = false): boolean {
  if (isSnapshot(path)) return old === null || entriesOf(old).every((entry) => entriesOf(now).includes(entry));
  const language = languageOf(path);
  // In these languages, any file that is loaded can redefine what the others use.
  if (!language) return old === null && !/\.(rb|php|exs)$/.test(path);
  // These stand in for other things without being asked to.
  if (old === null && /(^|\/)(__mocks__\/|conftest\.py$)/.test(path)) return false;
  const lines = linesOf(path, now);
  const file = statementsOf(lines);
  // The hooks and mocks of a new file are its own. Python, though, loads all files into one process before any test.
  const isOwn = ({ code }: Statement) =>
    language === "python" ? /^(@|(async )?def |if __name__|pytestmark)/.test(code) : language !== "js" || !sharesHooks;
  const added =
    old !== null
      ? addedTo(linesOf(path, old), lines, language)
      : file.every((one) => isOwn(one) || isHarmless(one, new Set(), language)) && file;
  return !!added && !reachesOut(added, file, language);
}
