// Gets each test's result out of a check, with no change to the repository or the line. See docs/checks.md.
import { existsSync, lstatSync, realpathSync } from "node:fs";
import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { OwnFolder } from "../../process/own-folder.ts";
import type { Env, Mask } from "../../util/secrets.ts";
import { CargoOutput } from "./cargo.ts";
import { ReportFiles, walk } from "./files.ts";
import { parseReport } from "./formats.ts";
import { DAMAGED, fromTop, reportOf, type Found } from "./found.ts";
import { withHooks } from "./hooks.ts";
import { JvmBuild } from "./jvm.ts";
import { readRecords } from "./records.ts";
import type { TestReport } from "./test-report.ts";

export interface Collector {
  /** Adds to the user's values. */
  changeEnv(env: Env): Env;
  onStdout(chunk: string): void;
  onStderr(chunk: string): void;
  /** Once, after the line has ended. Null if no test runner was seen. Ids are not yet masked. */
  read(): Promise<TestReport | null>;
}

const SCRIPT_FILES = ["package.json", "Makefile", "justfile"];
const MAX_LINE_CHARS = 2000;
const CUTS_OUTPUT = /\|&?\s*(?:tail|head|grep)\b/;
const UNREADABLE: TestReport = { tests: {}, isWhole: false };

/** For just before the check runs. It can write `temporary`, which is outside the clone, at the same path in the sandbox. */
export async function collectorFor(
  check: { run: string; report?: string },
  place: { folder: string; temporary: string; mask?: Mask },
): Promise<Collector> {
  const clone = [realpathSync(place.folder), place.folder] as const;
  if (check.report) return await declaredReport(check.report, clone, place.mask);

  const [folder] = clone;
  const files = new ReportFiles();
  const paths = SCRIPT_FILES.map((name) => join(folder, name)).filter((path) => existsSync(path));
  const scripts = [check.run, ...(await Promise.all(paths.map((path) => files.read(path))))].join("\n");
  const [cargo, jvm] = [new CargoOutput(), new JvmBuild(folder, scripts)];
  await jvm.prepare();

  const records = OwnFolder.fresh(join(realpathSync(place.temporary), "tests-"));
  // Files are stamped by a clock that lags behind Date's.
  const startMs = lstatSync(records.path).ctimeMs;
  const unbuilt: Found[] = [];
  const linesOf = (isStdout: boolean) =>
    splitLines((line) => {
      cargo.readLine(line, isStdout);
      jvm.readLine(line);
      // Go's hook never starts for such a package.
      const [, group, message] = /^FAIL\t(\S+) \[((?:build|setup) failed)\]$/.exec(line) ?? [];
      if (group) unbuilt.push({ tests: [{ group, names: [], outcome: "failed", message }], isWhole: true });
    });
  const [onStdout, onStderr] = [linesOf(true), linesOf(false)];

  const read = async () => {
    for (const finish of [onStdout, onStderr]) finish("\n");
    const printed = await cargo.read(folder, files);
    const all = [
      ...(lstatSync(records.path).isDirectory() ? await readRecords(records.path, clone, files) : [DAMAGED]),
      ...unbuilt,
      ...(CUTS_OUTPUT.test(check.run) ? printed.map(onlyFailures) : printed),
      ...(await jvm.read(startMs, files)),
    ];
    return reportOf(all, clone, place.mask);
  };
  return {
    changeEnv: (env) => withHooks(env, records.path, scripts),
    onStdout,
    onStderr,
    async read() {
      const report = await read().catch(() => UNREADABLE);
      await records.removeTree().catch(() => {});
      return report;
    },
  };
}

/** Which passes such a filter lets through is chance, and the others would seem to be lost. */
const onlyFailures = ({ tests }: Found): Found => ({
  tests: tests.filter(({ outcome }) => outcome === "failed"),
  isWhole: false,
});

function splitLines(onLine: (line: string) => void): (chunk: string) => void {
  let rest = "";
  return (chunk) => {
    const lines = (rest + chunk).split("\n").map((line) => line.slice(0, MAX_LINE_CHARS));
    rest = lines.pop() ?? "";
    for (const line of lines) onLine((line.includes("\x1b") ? stripVTControlCharacters(line) : line).trimEnd());
  };
}

/** A check that says where its report is gets no hook. */
async function declaredReport(glob: string, clone: readonly [string, string], mask?: Mask): Promise<Collector> {
  const [folder] = clone;
  const before = await stampsOf(folder, glob);
  const read = async () => {
    const files = new ReportFiles();
    const all: Found[] = [];
    for (const [path, stamp] of await stampsOf(folder, glob)) {
      if (before.get(path) === stamp) continue;
      const text = await files.read(join(folder, path));
      all.push(text === null ? DAMAGED : await parseReport(text));
    }
    return reportOf(all, clone, mask) ?? UNREADABLE;
  };
  return { changeEnv: (env) => env, onStdout() {}, onStderr() {}, read: () => read().catch(() => UNREADABLE) };
}

/** For each match, a text that changes whenever the file is written. */
async function stampsOf(folder: string, glob: string): Promise<Map<string, string>> {
  const { default: picomatch } = await import("picomatch");
  const pattern = fromTop(glob, []);
  const stamps = new Map<string, string>();
  if (!pattern) return stamps;
  const { base, isGlob } = picomatch.scan(pattern, { unescape: true });
  const matches = picomatch(pattern, { dot: true });
  const depth = pattern.includes("**") ? Infinity : pattern.split("/").length;
  const paths = isGlob ? await walk(folder, base, (path) => path.split("/").length < depth) : [base];
  for (const path of paths.filter((path) => matches(path))) {
    const stats = await lstat(join(folder, path)).catch(() => null);
    if (stats) stamps.set(path, `${stats.ino} ${stats.size} ${stats.ctimeMs}`);
  }
  return stamps;
}
