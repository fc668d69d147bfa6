// Reads the plain lines of `cargo test`. Cargo names each test program on stderr, and the program prints its tests on
// stdout. The two streams arrive in no fixed order, so names and programs are paired by their count.
import { lstatSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import type { ReportFiles } from "./files.ts";
import type { Found, FoundTest } from "./found.ts";
import type { TestOutcome } from "./test-report.ts";

interface Nested {
  /** The run that was open at the time. If that ends in good order, this was only the output of one of its tests. */
  within: Run | undefined;
}

interface Target extends Nested {
  /** Empty for doctests. */
  source: string;
  program: string;
}

interface Run extends Nested {
  count: number;
  tests: Map<string, { outcome: TestOutcome | null; message: string }>;
  /** A doctest that is now only compiled, or must now fail, is not the test that it was. */
  modes: Map<string, string>;
  /** The test whose output is being shown, or "" elsewhere among the failures. */
  explaining: string | null;
  hasEnded: boolean;
}

const TARGET = /^ +(?:Running (?:unittests )?(.+\.rs) \((.+)\)|Doc-tests \S+)$/;
const TEST = /^test (.+?)(?: - (should panic|compile fail|compile))? \.\.\. (.*)/;
const DOCTEST = /^(.+?) - (.*?) ?\(line (\d+)\)$/;
const MAX_MESSAGE_CHARS = 2000;

export class CargoOutput {
  readonly #targets: Target[] = [];
  readonly #runs: Run[] = [];
  readonly #open: Run[] = [];
  readonly #unbuilt: FoundTest[] = [];
  #firstError = "";
  #isSeen = false;
  #isCutShort = false;

  readLine(line: string, isStdout: boolean): void {
    const run = this.#open.at(-1);
    const target = TARGET.exec(line);
    if (target) {
      this.#targets.push({ source: target[1] ?? "", program: target[2] ?? "", within: isStdout ? run : undefined });
      this.#isSeen = true;
    } else if (line.startsWith("error")) this.#readError(line);
    if (target || !isStdout) return;

    const count = /^running (\d+) tests?$/.exec(line)?.[1];
    if (count) {
      const next: Run = {
        count: Number(count),
        tests: new Map(),
        modes: new Map(),
        explaining: null,
        hasEnded: false,
        within: run,
      };
      this.#runs.push(next);
      this.#open.push(next);
    } else if (/^test result: (?:ok|FAILED)\. \d+ passed/.test(line)) {
      this.#isSeen = true;
      if (run) run.hasEnded = true;
      else this.#isCutShort = true;
      this.#open.pop();
    } else if (run) readInRun(run, line);
  }

  #readError(line: string): void {
    this.#firstError ||= line;
    const [, crate, what] = /^error: could not compile `(.+?)` \((.*\btest\b.*?)\)/.exec(line) ?? [];
    if (crate && what)
      this.#unbuilt.push({ group: crate, names: [what], outcome: "failed", message: this.#firstError, isFile: true });
    // Cargo stops at the first program that fails, unless it is told not to, and then it counts them.
    if (line.startsWith("error: test failed, to rerun")) this.#isCutShort = true;
    if (/^error: \d+ targets? failed/.test(line)) this.#isCutShort = false;
  }

  async read(folder: string, files: ReportFiles): Promise<Found[]> {
    if (!this.#isSeen) return this.#unbuilt.length > 0 ? [{ tests: this.#unbuilt, isWhole: false }] : [];
    const isOwn = ({ within }: Nested) => !within?.hasEnded;
    const runs = this.#runs.filter(isOwn);
    const targets = this.#targets.filter(isOwn);
    const roots = new Map<Target, string>();
    for (const target of targets) roots.set(target, await rootOf(target, folder, files));

    let paired = pair(targets, runs);
    if (!paired) {
      // A target with `harness = false` has a main function of its own, and need print no run.
      const usual: Target[] = [];
      for (const target of targets) {
        const text = target.source.startsWith("src/") ? "" : await files.read(join(folder, roots.get(target) ?? ""));
        if (!/\bfn main\(|_main!/.test(text ?? "")) usual.push(target);
      }
      paired = pair(usual, runs);
    }
    const tests = runs.flatMap((run) => {
      const target = paired?.get(run);
      return testsOf(run, target && labelOf(target), (target && roots.get(target)) ?? "", folder);
    });
    const isWhole = runs.length > 0 && runs.every((run) => run.hasEnded && run.tests.size === run.count);
    const isBuilt = this.#unbuilt.length === 0;
    return [{ tests: [...tests, ...this.#unbuilt], isWhole: isWhole && isBuilt && !this.#isCutShort }];
  }
}

function readInRun(run: Run, line: string): void {
  if (line === "failures:") run.explaining = "";
  const explained = /^---- (.+) stdout ----$/.exec(line)?.[1];
  if (run.explaining === null) {
    const [, name, mode, result = ""] = TEST.exec(line) ?? [];
    if (name && mode) run.modes.set(name, mode);
    // With --nocapture, the test's own output may stand where the result would.
    const outcome = result === "ok" ? "passed" : result.startsWith("FAILED") ? "failed" : null;
    if (name) run.tests.set(name, { outcome: /^ignored(?:,|$)/.test(result) ? "skipped" : outcome, message: "" });
  } else if (explained) {
    run.explaining = explained;
    run.tests.set(explained, { outcome: "failed", message: "" });
  } else if (run.explaining) {
    const test = run.tests.get(run.explaining);
    if (test && test.message.length < MAX_MESSAGE_CHARS && !line.startsWith("note: run with"))
      test.message += `${line}\n`;
  } else if (line.startsWith("    ")) {
    run.tests.set(line.trim(), { outcome: "failed", message: run.tests.get(line.trim())?.message ?? "" });
  }
}

const isOfDoctests = (run: Run) => [...run.tests.keys()].some((name) => DOCTEST.test(name));

/** Null if they do not go together. One crate's doctests may take two runs. */
function pair(targets: Target[], runs: Run[]): Map<Run, Target> | null {
  const paired = new Map<Run, Target>();
  let at = 0;
  for (const [index, target] of targets.entries()) {
    const run = runs[at++];
    if (!run || (run.tests.size > 0 && isOfDoctests(run) === Boolean(target.source))) return null;
    if (target.source) paired.set(run, target);
    else if (targets[index + 1]?.source) while (runs.slice(at, at + 1).some(isOfDoctests)) at++;
  }
  return runs.slice(at).every((run) => run.count === 0 || isOfDoctests(run)) ? paired : null;
}

/** A source's path starts at its package, so the crate's name tells one src/lib.rs from another. */
function labelOf({ source, program }: Target): string {
  return source.startsWith("src/") ? `${program.replace(/^.*\/|-[\da-f]+(?:\.exe)?$/g, "")}/${source}` : source;
}

/** The target's first source from the top of the repository, or "". The compiler lists it beside the program. */
async function rootOf({ source, program }: Target, folder: string, files: ReportFiles): Promise<string> {
  if (!source) return "";
  const listed = /: (\S+)/.exec((await files.read(`${resolve(folder, program)}.d`)) ?? "")?.[1];
  const path = listed?.endsWith(source) && !isAbsolute(listed) ? listed : source;
  return isFile(folder, path) ? path : "";
}

function testsOf(run: Run, group: string | undefined, root: string, folder: string): FoundTest[] {
  const lineOf = (name: string) => Number(DOCTEST.exec(name)?.[3] ?? 0);
  return [...run.tests]
    .sort(([one], [other]) => lineOf(one) - lineOf(other))
    .flatMap(([name, test]): FoundTest[] => {
      const outcome = test.outcome ?? (run.hasEnded ? "passed" : null);
      if (!outcome) return [];
      const result = { outcome, message: test.message };
      // A doctest's line moves with every edit above it.
      const [, path, item = ""] = DOCTEST.exec(name) ?? [];
      if (!path)
        return [{ group: group ?? "", file: root && moduleFile(folder, root, name), names: [name], ...result }];
      const names = ["doctest", run.modes.has(name) ? `${item} (${run.modes.get(name)})` : item];
      return [{ group: path, file: isFile(folder, path) ? path : undefined, names, ...result }];
    });
}

function moduleFile(folder: string, root: string, test: string): string {
  const modules = test.split("::").slice(0, -1);
  const paths = modules.map((_, index) => join(dirname(root), ...modules.slice(0, modules.length - index)));
  return paths.flatMap((path) => [`${path}.rs`, `${path}/mod.rs`]).find((path) => isFile(folder, path)) ?? root;
}

function isFile(folder: string, path: string): boolean {
  try {
    return lstatSync(join(folder, path), { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}
