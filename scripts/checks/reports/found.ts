// What each source of results gives, and how all of that becomes one report with stable ids.
import { isAbsolute, normalize, relative } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Mask } from "../../util/secrets.ts";
import { keepStart } from "../../util/text.ts";
import type { TestCase, TestOutcome, TestReport } from "./test-report.ts";

export interface FoundTest {
  /** Absolute, or from the top of the repository. */
  file?: string | undefined;
  /** A package or a class, which starts the id in place of the file. */
  group?: string | undefined;
  /** The suites' names and the test's own. None for a file that failed as a whole. */
  names: string[];
  outcome: TestOutcome;
  message?: string | undefined;
  /** Though it has a name, it stands for what could not be built. */
  isFile?: true;
}

/** Of one start of a runner, or of one report file. */
export interface Found {
  tests: FoundTest[];
  isWhole: boolean;
}

export const DAMAGED: Found = { tests: [], isWhole: false };

const MESSAGE_LINES = 8;
const MESSAGE_CHARS = 600;

/** `folders` are the clone's paths: as given, and with links resolved. A message is masked before it is cut. */
export function reportOf(all: readonly Found[], folders: readonly string[], mask: Mask = String): TestReport | null {
  if (all.length === 0) return null;
  const longestFirst = folders.toSorted((one, other) => other.length - one.length);
  const portable = (text: string) =>
    longestFirst.reduce(
      (rest, folder) => rest.replaceAll(`file://${folder}/`, "").replaceAll(`${folder}/`, "").replaceAll(folder, "."),
      stripVTControlCharacters(text),
    );

  const tests = new Map<string, TestCase>();
  const counts = new Map<string, number>();
  for (const { file: path, group, names, outcome, message, isFile } of all.flatMap((found) => found.tests)) {
    const file = path ? fromTop(path, folders) : undefined;
    const name =
      portable([group ?? file ?? path, ...names].filter(Boolean).join(" > ")).replace(/\s+/g, " ") || "tests";
    let [id, count] = [name, counts.get(name) ?? 1];
    // A test may itself be called "x #2".
    while (tests.has(id)) id = `${name} #${++count}`;
    counts.set(name, count);
    const why = outcome === "failed" && message ? shorten(mask(portable(message))) : "";
    tests.set(id, {
      outcome,
      ...(file && { file }),
      ...((isFile || names.length === 0) && { isFile: true }),
      ...(why && { message: why }),
    });
  }
  return { tests: Object.fromEntries(tests), isWhole: all.every((found) => found.isWhole) };
}

/** Undefined if it lies outside the repository. */
export function fromTop(path: string, folders: readonly string[]): string | undefined {
  const paths = isAbsolute(path) ? folders.map((folder) => relative(folder, path)) : [normalize(path)];
  return paths.find((candidate) => candidate.split("/")[0] !== "..");
}

function shorten(message: string): string {
  const lines = message.split("\n").filter((line) => line.trim() && !/^\s+at /.test(line));
  return keepStart(lines.slice(0, MESSAGE_LINES).join("\n").trim(), MESSAGE_CHARS);
}

type Fields = Record<string, unknown>;

// A report may hold anything where a list, an object or a text belongs.
export const fieldsOf = (value: unknown): Fields => (typeof value === "object" && value ? (value as Fields) : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const textOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

export function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
