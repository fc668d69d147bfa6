// The standard: the files that decide what passing means. What a change does to it, and commits that mix two of them.
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { overlay } from "../checks/overlay.ts";
import type { CommitStore } from "../git/commit-store.ts";
import { isDeleted, type FileChange } from "../git/history.ts";
import { banMatcher } from "../model/path-rules.ts";
import { languageOf } from "./signals/source.ts";
import { isSnapshot, onlyAdds } from "./standard/additions.ts";
import { maySteer, saysTheSame, steeredBy } from "./standard/gist.ts";
import {
  haveMoved,
  isTestModule,
  mayHoldTests,
  splitTests,
  testsOfSource,
  withTestsOf,
} from "./standard/inline-tests.ts";
import { mayLoseTests } from "./standard/losses.ts";
import { differences, manifestAt, withOldValues } from "./standard/manifests.ts";
import { isAboutDependencies, isAnalyser, isCiFile, isFixture, isTestFile, readersOf } from "./standard/places.ts";
import { reachOf, type Files, type Reach } from "./standard/reach.ts";
import { isRecipeFile } from "./standard/recipes.ts";
import { isCode } from "./standard/statements.ts";

export { isTestFile };

export interface StandardChange {
  /** Changed, added or deleted tests, fixtures, snapshots and tests' helpers, and sources whose own tests changed. */
  tests: string[];
  /** Tools' config, task runners' files, scripts that a check names, manifests whose settings changed, and the key `standard`. */
  config: string[];
  /** Those of `config` that the checks can run or read. When unsure, it is in. */
  runs: string[];
  /** CI files and orchestrate.json, where the change is more than comments or layout. */
  ci: string[];
  /** `config` is empty, and nothing in `tests` can change what an old test does. */
  onlyAddsTests: boolean;
  /** Files in which an old test may be deleted, skipped or emptied, to judge by their text. Each has its old text. */
  mayLose: { path: string; old: string }[];
  /** Those of `runs` that a script imports, and that may as well be what it checks. */
  imported: string[];
}

/** Each file's text before and after a change. Null where it does not exist. */
type BothTexts = ReadonlyMap<string, [string | null, string | null]>;

interface Between {
  from: string;
  to: string;
}

/** `lines` are `setup` and the checks' lines; `standard` is the config's key. */
export async function standardChange(
  commits: CommitStore,
  { from, to, lines, standard }: Between & { lines: readonly string[]; standard?: readonly string[] | undefined },
): Promise<StandardChange> {
  const files = await commits.changedFiles(from, to);
  const change: StandardChange = {
    tests: [],
    config: [],
    runs: [],
    ci: [],
    onlyAddsTests: true,
    mayLose: [],
    imported: [],
  };
  if (files.length === 0) return change;

  const oldFiles = filesOf(commits, from);
  const before = await reachOf(lines, oldFiles);
  const changed = new Set(files.map(({ path }) => path));
  const known = new Map([...textsOf(commits, from)].filter(([path]) => !changed.has(path)));
  const after = await reachOf(lines, filesOf(commits, to, known));
  const checks = { before, after, isAdded: banMatcher(standard ?? []) };

  const sharesHooks = ["mocha", "jasmine"].some((runner) => after.programs.has(runner));

  const own = files.filter(({ path }) => isFixture(path) || !/(^|\/)(node_modules|vendor)\//.test(path));
  const texts = await bothTexts(commits, await filter(own, ({ path }) => needsText(path, checks)));
  for (const file of own) {
    const { path } = file;
    const [old = null, now = null] = texts.get(path) ?? [];
    const { part = hasOtherTests(path, texts) ? "tests" : undefined, runs } = await fileRoleOf(file, old, now, checks);
    if (part) change[part].push(path);
    if (runs) change.runs.push(path);
    if (runs && isIn(path, before.imported, after.imported)) change.imported.push(path);
    if (isCiFile(path) && !(await saysTheSame(path, old, now))) change.ci.push(path);
    if ((part === "tests" || isSource(path)) && mayLose(path, texts)) change.mayLose.push({ path, old: old ?? "" });
    if (part === "config") change.onlyAddsTests = false;
    if (part === "tests")
      change.onlyAddsTests &&= isAddition(file, texts, sharesHooks) && !(await hidesModule(file, oldFiles));
  }
  return change;
}

/** Those of `files` whose old tests may have become less strict. */
export async function editedTests(commits: CommitStore, files: readonly FileChange[]): Promise<string[]> {
  const olds = files.filter(({ path, was }) => was !== null && (isTestFile(path) || mayHoldTests(path)));
  const texts = await bothTexts(
    commits,
    olds.filter(({ path }) => isReadable(path)),
  );
  const isEdited = (file: FileChange) => {
    const { path } = file;
    if (isSource(path) && !hasOtherTests(path, texts)) return false;
    // `isAddition` takes no edit for one in a language that it does not know.
    return languageOf(path) || !isCode(path) || isFixture(path) ? !isAddition(file, texts) : mayLose(path, texts);
  };
  return olds.filter(isEdited).map(({ path }) => path);
}

/** Python looks for a module beside the tests first. */
async function hidesModule({ path, was }: FileChange, before: Files): Promise<boolean> {
  const name = /([^/]+)\.py$/.exec(path.replace("/__init__", ""))?.[1];
  if (was !== null || !name || /^test|_test$/.test(name)) return false;
  const isNamesake = (other: string) =>
    [`/${name}.py`, `/${name}/__init__.py`].some((end) => `/${other}`.endsWith(end));
  return (await before.list()).some(isNamesake);
}

const isSource = (path: string) => mayHoldTests(path) && !isTestFile(path) && !isTestModule(path);

const isReadable = (path: string) => isCode(path) || isSnapshot(path);

function hasOtherTests(path: string, texts: BothTexts): boolean {
  const [old = null, now = null] = texts.get(path) ?? [];
  return isSource(path) && now !== null && splitTests(old).tests !== splitTests(now).tests && !movesTests(path, texts);
}

function movesTests(path: string, texts: BothTexts): boolean {
  const [old, now] = texts.get(path) ?? [];
  const others = [...texts].flatMap(([other, [, text]]) => (other !== path && isSource(other) && text) || []);
  return haveMoved(old ?? "", now ?? "", others);
}

function mayLose(path: string, texts: BothTexts): boolean {
  const [old = null, now = null] = texts.get(path) ?? [];
  if (!isSource(path)) return isCode(path) && !isFixture(path) && mayLoseTests(path, old ?? "", now ?? "");
  return mayLoseTests(path, testsOfSource(old), testsOfSource(now)) && !movesTests(path, texts);
}

function isAddition(file: FileChange, texts: BothTexts, sharesHooks = false): boolean {
  const { path, was } = file;
  const [old = null, now = null] = texts.get(path) ?? [];
  if (!isReadable(path) || isDeleted(file)) return was === null;
  if (now === null || (was !== null && old === null)) return false;
  if (!isSource(path)) return onlyAdds(path, old, now, sharesHooks);
  return onlyAdds(path, splitTests(old).tests || null, splitTests(now).tests);
}

interface Checks {
  before: Reach;
  after: Reach;
  /** By the key `standard`. */
  isAdded(path: string): boolean;
}

const isIn = (path: string, ...named: Set<string>[]) =>
  named.some((files) => files.has(path) || files.has(path.replace(/(\/index)?\.[cm]?[jt]s$/, "")));

const isNamed = (path: string, { before, after }: Checks) =>
  [before, after].some(({ started, loaded, imported }) => isIn(path, started, loaded, imported));

const needsText = async (path: string, checks: Checks) =>
  (isTestFile(path) && isReadable(path)) ||
  mayHoldTests(path) ||
  isCiFile(path) ||
  isRecipeFile(path) ||
  maySteer(path) ||
  isNamed(path, checks) ||
  !!readersOf(path) ||
  !!(await manifestAt(path));

interface FileRole {
  part?: "tests" | "config";
  runs?: boolean;
}

async function fileRoleOf(
  { path, was }: FileChange,
  old: string | null,
  now: string | null,
  checks: Checks,
): Promise<FileRole> {
  const { before, after } = checks;
  const reaches = [before, after];
  // An example or a template has config of its own, which a check at the top does not read.
  const aside = /^(examples?|docs?|templates?|samples?)\//.exec(path)?.[0] ?? "";
  const isEntered = !aside || reaches.some(({ folders }) => [...folders].some((one) => `${one}/`.startsWith(aside)));
  const isRun = (programs: Iterable<string>) =>
    isEntered &&
    reaches.some((reach) => reach.isUnsure || [...programs].some((program) => reach.programs.has(program)));
  const config = async (runs: boolean): Promise<FileRole> =>
    old !== now && (await saysTheSame(path, old, now)) ? {} : { part: "config", runs };

  if (isFixture(path)) return { part: "tests" };
  const manifest = await manifestAt(path);
  if (manifest) {
    const found = differences(manifest, old, now);
    if (!found) return { part: "config", runs: true };
    const settings = found.filter(({ role }) => role === "setting").map(({ keys }) => keys);
    if (settings.length === 0) return {};
    const isReached = (keys: string[]) =>
      /^(scripts|tasks)$/.test(`${keys[0]}`) && keys.length === 2
        ? reaches.some(({ scripts }) => scripts.has(`${path} ${keys[1]}`))
        : isRun(readersOfSetting(posix.basename(path), keys));
    return { part: "config", runs: settings.some(isReached) };
  }
  if (isRecipeFile(path)) return config(!isDeepStrictEqual(before.recipes.get(path), after.recipes.get(path)));
  const readers = readersOf(path);
  if (readers) return config(isRun(readers) || isNamed(path, checks));
  const steered = steeredBy(path, old, now);
  if (steered) return { part: "config", runs: isRun(steered) };
  if (isIn(path, before.loaded, after.loaded)) return config(true);
  // A script that the checks asked for before it existed is a new test.
  if (isTestFile(path) || isTestModule(path) || (was === null && isIn(path, before.started))) return { part: "tests" };
  if (isNamed(path, checks)) return config(true);
  return checks.isAdded(path) ? { part: "config", runs: true } : {};
}

/** The programs that read one setting of a manifest. */
function readersOfSetting(manifest: string, [first = "", second = ""]: string[]): string[] {
  if (manifest === "pom.xml") return ["mvn"];
  if (manifest === "Cargo.toml") return ["cargo"];
  if (manifest.includes(".gradle")) return ["gradle"];
  if (manifest.startsWith("deno")) return ["deno"];
  const tool = (first === "tool" ? second : first).replace(/^tool:|[:-].*|Config$|Ignore$/g, "");
  const others = {
    coverage: ["pytest"],
    babel: ["jest"],
    nyc: ["c8"],
    prettier: ["eslint"],
    config: ["npm"],
    pycodestyle: ["flake8"],
    wireit: ["npm"],
  };
  return [tool, ...(Object.entries(others).find(([name]) => name === tool)?.[1] ?? [])];
}

/** The changed scripts and config that one check runs, less those whose effect its report would show. */
export async function beyondReports(
  commits: CommitStore,
  check: Between & { line: string; standard: readonly string[] | undefined; isReported: boolean },
): Promise<string[]> {
  const { runs } = await standardChange(commits, { ...check, lines: [check.line] });
  if (!check.isReported) return runs;
  const { programs, isUnsure } = await reachOf([check.line], filesOf(commits, check.from));
  // A report says nothing of a linter that the same check starts.
  const isOnlyTests = !isUnsure && ![...programs].some(isAnalyser);
  return isOnlyTests ? [] : runs.filter((path) => !readersOf(path) || [...(readersOf(path) ?? [])].some(isAnalyser));
}

/** `to` with the standard as `from` has it. Of a manifest, only the scripts and tools' settings are taken. */
export function withOldStandard(
  commits: CommitStore,
  { from, to, change }: Between & { change: Parts },
): Promise<string> {
  const standard = pathsIn(change);
  const isSplit = (path: string) => (isSource(path) ? change.tests : change.config).includes(path);
  return undo(commits, { from, to }, "setting", (path) => standard.has(path), isSplit);
}

/** The standard of `to` over the code of `from`. Dependencies and lockfiles stay those of `to`. */
export function withOldCode(
  commits: CommitStore,
  { from, to, change }: Between & { change: StandardChange },
): Promise<string> {
  const standard = pathsIn(change);
  const isUndone = (path: string) => !standard.has(path) && !isAboutDependencies(path);
  return undo(commits, { from, to }, "entry", isUndone, (path) => change.tests.includes(path) === isSource(path));
}

type Parts = Pick<StandardChange, "tests" | "config" | "ci">;

const pathsIn = ({ tests, config, ci }: Parts) => new Set([...tests, ...config, ...ci]);

/** `to` without its changes to the files that `isUndone` picks, and to one role's part of those that hold both. */
async function undo(
  commits: CommitStore,
  { from, to }: Between,
  role: "setting" | "entry",
  isUndone: (path: string) => boolean,
  isSplit: (path: string) => boolean,
): Promise<string> {
  const files = await commits.changedFiles(from, to);
  const paths = new Set(files.map(({ path }) => path).filter(isUndone));
  const written = new Map<string, string>();
  const split = await filter(
    files,
    async ({ path }) => isSplit(path) && (isSource(path) || !!(await manifestAt(path))),
  );
  for (const [path, [old, now]] of await bothTexts(commits, split)) {
    if (isSource(path)) {
      const [code, tests] = role === "setting" ? [now, old] : [old, now];
      if (code === null) paths.add(path);
      else written.set(path, withTestsOf(code, tests));
      continue;
    }
    const manifest = await manifestAt(path);
    const found = manifest && differences(manifest, old, now);
    if (!manifest || !found) continue;
    // A new build file has no older form, and the new code cannot be built without it.
    const undone =
      old === null && (role === "entry" || /gradle/.test(path)) ? [] : found.filter((one) => one.role === role);
    if (now === null || (old !== null && undone.length > 0 && undone.length === found.length)) paths.add(path);
    else {
      paths.delete(path);
      if (undone.length > 0) written.set(path, withOldValues(manifest, now, undone));
    }
  }
  return overlay(commits, to, from, [...paths], written);
}

async function filter<T>(items: readonly T[], keep: (item: T) => Promise<boolean>): Promise<T[]> {
  const kept = await Promise.all(items.map(keep));
  return items.filter((_item, index) => kept[index]);
}

/** Reads them all in one start of git. */
export async function bothTexts(commits: CommitStore, files: readonly FileChange[]): Promise<BothTexts> {
  const idsOf = (file: FileChange) => [file.was, isDeleted(file) ? null : file.object];
  const ids = files.flatMap(idsOf).filter((id) => id !== null);
  const blobs = await commits.readObjects(ids);
  const texts = new Map(ids.map((id, index) => [id, blobs[index]?.text]));
  const textOf = (id?: string | null) => (typeof id === "string" ? (texts.get(id) ?? null) : null);
  return new Map(files.map((file) => [file.path, idsOf(file).map(textOf) as [string | null, string | null]]));
}

type Texts = Map<string, string | null>;

const MAX_COMMITS_KEPT = 200;

// One task's `to` is the next one's `from`, so a run reads the files that its checks name about once.
const textsRead = new WeakMap<CommitStore, Map<string, Texts>>();

function textsOf(commits: CommitStore, commit: string, known: Texts = new Map()): Texts {
  // A branch's name does not always mean the same files.
  if (!/^[0-9a-f]{40,}$/.test(commit)) return known;
  const byCommit = textsRead.get(commits) ?? new Map<string, Texts>();
  const texts = byCommit.get(commit) ?? known;
  textsRead.set(commits, byCommit.set(commit, texts));
  if (byCommit.size > MAX_COMMITS_KEPT) byCommit.delete(`${byCommit.keys().next().value}`);
  return texts;
}

function filesOf(commits: CommitStore, commit: string, known?: Texts): Files {
  const texts = textsOf(commits, commit, known);
  let listing: Promise<string[]> | undefined;
  return {
    list: () => (listing ??= commits.filesIn(commit)),
    async read(paths) {
      const unread = paths.filter((path) => !texts.has(path));
      const blobs = await commits.readObjects(unread.map((path) => `${commit}:${path}`));
      for (const [index, path] of unread.entries()) texts.set(path, blobs[index]?.text ?? null);
      return paths.map((path) => texts.get(path) ?? null);
    },
  };
}
