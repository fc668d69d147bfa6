// Whether an edit may take a test out of a run, where no report can tell. Unlike in additions.ts, new lines count as
// harmless unless they are known not to be: a wrong "yes" is a finding.
import { frameOf, headOf, linesOf, statementsOf, type Line, type Statement } from "./statements.ts";

/** It has the runner leave out other tests, or the whole file. */
const SELECTS = /\.only\(|^f(it|describe|context|specify|example)\b|:focus\b|\bfocus: true|^#!\[cfg\(/;
const BUILD_TAG = /^\/\/ ?(go:|\+)build .*/gm;

const IMPORT = /^(import|from|use|alias)\b|^(const|let|var)\b[^=]*=\s*require\(/;
const TEST = /^(await )?[\w.@]*(\b|_)(it|test|specify|should|scenario|describe|context|suite|examples|Run)\b(?! [-$[])/;
const FUNCTION = /^(?:[\w()]+ )*(?:def|function|func|fun|fn|sub|class|void) ([\w$]+)|^(\w+) ?\(\)(?: ?\{|$)/;
const HOOK = /^(set_?up|tear_?down|before|after|init$|TestMain$)/i;
const IS_ONLY_DEFINED = /^(const|let|var)\b.*(=>|\bfunction\b)/;

/** At the start of a statement: a skip, or a way out that is no failure. */
const STOPS = new RegExp(
  String.raw`(^|[;{|&)]|: |\b(do|then|raise)\b) *(` +
    String.raw`([$\w]+(\.|->|::))?(skip\w*|Skip\w*|pending|omit|markTest\w+|importorskip|filter_run\w*)\b(?! *[:=.,]|\|)|` +
    String.raw`(\w+\.)?(_?exit!?|return|next)( 0|\(0?\)| nil| true)? *($|[;}]|(if|unless)\b))|` +
    String.raw`^(__END__|pytestmark|@(module|describe)tag|set \+e)\b`,
);

const nameOf = (statement: Statement) => FUNCTION.exec(headOf(statement))?.slice(1).join("");

/** Whether a new statement may keep the `olds` beside it from running, or take the place of one. */
function stopsOthers(added: Statement, olds: readonly Statement[]): boolean {
  const [head, name] = [headOf(added), nameOf(added)];
  // Elixir's functions, which end their head with `do`, come in many clauses.
  if (name && !/\bdo\b/.test(head) && olds.some((old) => nameOf(old) === name)) return true;
  // What a new test or helper holds is its own affair.
  if (name ? !HOOK.test(name) : IS_ONLY_DEFINED.test(head) || (TEST.test(head) && !/\.(before|after)/.test(head)))
    return false;
  return (
    /(&&|\|\|)$/.test(added.code) ||
    added.own.some(({ code }) => STOPS.test(code)) ||
    statementsOf(added.inner).some((inner) => stopsOthers(inner, []))
  );
}

/** Each old statement is still there, in any order, and nothing new can stop it. */
function keepsAll(oldLines: readonly Line[], newLines: readonly Line[]): boolean {
  const [before, after] = [statementsOf(oldLines), statementsOf(newLines)];
  const [olds, nows] = [withoutImports(before), withoutImports(after)];
  const spare = new Map(nows.map((now) => [keyOf(now), [] as Statement[]]));
  for (const now of nows) spare.get(keyOf(now))?.push(now);
  const take = (old: Statement, fits: (now: Statement) => boolean) => {
    const alike = spare.get(keyOf(old)) ?? [];
    const at = alike.findIndex(fits);
    return at >= 0 && alike.splice(at, 1).length > 0;
  };
  const edited = olds.filter((old) => !take(old, ({ text }) => text === old.text));
  return (
    after.length - nows.length >= before.length - olds.length &&
    edited.every((old) => take(old, (now) => keepsAll(old.inner, now.inner))) &&
    (olds.length === 0 || ![...spare.values()].flat().some((added) => stopsOthers(added, olds)))
  );
}

/** An import may gain names, so imports are only counted. */
const withoutImports = (all: Statement[]) => all.filter(({ code }) => !IMPORT.test(code));

/** The last row of a table gains a comma with the next. */
const keyOf = (statement: Statement) => frameOf(statement).replace(/,$/, "");

/** The text of a file that does not exist is empty. */
export function mayLoseTests(path: string, old: string, now: string): boolean {
  const [oldLines, newLines] = [linesOf(path, old), linesOf(path, now)];
  const selections = (lines: Line[]) => lines.filter(({ code }) => SELECTS.test(code)).length;
  const isRetagged = old !== "" && old.match(BUILD_TAG)?.join() !== now.match(BUILD_TAG)?.join();
  return isRetagged || selections(newLines) > selections(oldLines) || !keepsAll(oldLines, newLines);
}
