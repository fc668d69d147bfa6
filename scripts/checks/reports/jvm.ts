// Maven and Gradle write JUnit XML unasked, in a folder of each module.
import { existsSync } from "node:fs";
import { lstat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { OwnFolder } from "../../process/own-folder.ts";
import { entriesOf, walk, type ReportFiles } from "./files.ts";
import { DAMAGED, type Found, type FoundTest } from "./found.ts";

const GRADLE_FILES = ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];
const RESULTS = { target: ["surefire-reports", "failsafe-reports"], build: ["test-results"] };
const LANGUAGES = { java: "java", kotlin: "kt", groovy: "groovy", scala: "scala" };

const ENDED = /^(?:\[INFO\] )?BUILD (?:SUCCESS|FAIL)/;
const BEGAN = /^(?:\[INFO\] +T E S T S$|> Task \S*:test$)/;
const BROKE_OFF =
  /The forked VM terminated|^\[INFO\] .* \.+ ?SKIPPED$|Process 'Gradle Test Executor \d+' finished|Could not complete execution for Gradle Test|Test process encountered an unexpected problem/;
const UNCOMPILED = /^(?:\[ERROR\] )?(\/.*\/src\/test\/.*\.java):(?:\[\d+,\d+\]|\d+: error:) (.*)/;

export class JvmBuild {
  readonly #folder: string;
  readonly #isGradle: boolean;
  readonly #uncompiled = new Map<string, FoundTest>();
  #isSeen: boolean;
  #hasBegun = false;
  #hasEnded = false;
  #hasBrokenOff = false;

  /** `scripts` is the text of the check's line and of the scripts that it is likely to call. */
  constructor(folder: string, scripts: string) {
    const has = (name: string) => existsSync(join(folder, name));
    this.#folder = folder;
    this.#isGradle = /\bgradlew?\b/.test(scripts) || GRADLE_FILES.some(has);
    this.#isSeen = this.#isGradle || /\bmvn[wd]?\b/.test(scripts) || has("pom.xml");
  }

  /** Gradle runs no tests that it takes for up to date. Without its private copy of their results, none is. */
  async prepare(): Promise<void> {
    if (!this.#isGradle) return;
    const clone = new OwnFolder(this.#folder);
    for (const results of await this.#resultFolders())
      for (const { name } of await entriesOf(join(this.#folder, results)))
        if (results.endsWith("test-results")) await clone.removeTree(join(results, name, "binary")).catch(() => {});
  }

  readLine(line: string): void {
    if (BEGAN.test(line)) this.#isSeen = this.#hasBegun = true;
    else if (ENDED.test(line)) this.#isSeen = this.#hasEnded = true;
    else if (this.#isSeen && BROKE_OFF.test(line)) this.#hasBrokenOff = true;
    const [, file, message] = (this.#isSeen && UNCOMPILED.exec(line)) || [];
    if (file && !this.#uncompiled.has(file))
      this.#uncompiled.set(file, { file, names: [], outcome: "failed", message });
  }

  /** Takes only the files that were written after `startMs`. */
  async read(startMs: number, files: ReportFiles): Promise<Found[]> {
    if (!this.#isSeen) return [];
    const all: Found[] = [];
    for (const results of await this.#resultFolders()) {
      const module = dirname(dirname(results));
      for (const path of await walk(this.#folder, results, () => true)) {
        if (!/^TEST-.*\.xml$/.test(basename(path))) continue;
        const stats = await lstat(join(this.#folder, path)).catch(() => null);
        if (!stats || stats.ctimeMs <= startMs) continue;
        const { parseJunit } = await import("./junit.ts");
        const xml = await files.read(join(this.#folder, path));
        const { tests, isWhole } = xml === null ? DAMAGED : parseJunit(xml, { usesSuites: false });
        // A class may have a name for display, but the report is named after the real one.
        const file = this.#sourceOf(module, basename(path, ".xml").slice("TEST-".length));
        const group = module === "." ? "" : module;
        all.push({ tests: tests.map((test) => ({ ...test, group, file })), isWhole });
      }
    }
    if ((this.#hasBegun && !this.#hasEnded) || this.#hasBrokenOff || this.#uncompiled.size > 0)
      all.push({ tests: [...this.#uncompiled.values()], isWhole: false });
    return all;
  }

  async #resultFolders(): Promise<string[]> {
    const paths = await walk(this.#folder, "", (path) => !/(?:^|\/)(?:target|build|src\/(?:main|test|it))$/.test(path));
    return paths
      .flatMap((path) => {
        const name = basename(path);
        return name === "target" || name === "build" ? RESULTS[name].map((results) => join(path, results)) : [];
      })
      .filter((path) => existsSync(join(this.#folder, path)));
  }

  #sourceOf(module: string, className: string): string | undefined {
    const stem = className.replace(/\$.*/, "").replaceAll(".", "/");
    return Object.entries(LANGUAGES)
      .map(([language, ending]) => join(module, "src/test", language, `${stem}.${ending}`))
      .find((path) => existsSync(join(this.#folder, path)));
  }
}
