// Tells a report file's format by its content, and reads TAP and the runners' JSON.
import type { Result } from "tap-parser";
import { DAMAGED, fieldsOf, jsonOf, listOf, textOf, type Found, type FoundTest } from "./found.ts";
import type { TestOutcome } from "./test-report.ts";

export async function parseReport(text: string): Promise<Found> {
  try {
    const start = text.trimStart();
    if (start.startsWith("<")) return (await import("./junit.ts")).parseJunit(start);
    return start.startsWith("{") ? parseJson(start) : await parseTap(text);
  } catch {
    return DAMAGED;
  }
}

async function parseTap(text: string): Promise<Found> {
  const { Parser } = await import("tap-parser");
  const tests: FoundTest[] = [];
  let isWhole = true;
  const listen = (parser: InstanceType<typeof Parser>, suites: string[]) => {
    let count = 0;
    parser.on("child", (child: InstanceType<typeof Parser>) => listen(child, [...suites, child.name]));
    parser.on("assert", ({ ok, name, skip, todo, diag }: Result) => {
      count++;
      const { message, error } = fieldsOf(diag);
      const outcome = skip || todo ? "skipped" : ok ? "passed" : "failed";
      tests.push({ names: [...suites, name || "unnamed"], outcome, message: textOf(message) ?? textOf(error) });
    });
    parser.on("complete", ({ plan, bailout }) => {
      if (bailout || (plan.end ?? -1) - (plan.start ?? 1) + 1 !== count) isWhole = false;
    });
  };
  const parser = new Parser();
  listen(parser, []);
  parser.end(text);
  return { tests, isWhole: isWhole && /^1\.\.\d+/m.test(text) };
}

const outcomeOf = (word: unknown): TestOutcome =>
  word === "passed" || word === "pass" ? "passed" : word === "failed" || word === "fail" ? "failed" : "skipped";

const textsOf = (...values: unknown[]) => values.flatMap((value) => textOf(value) ?? []);

function parseJson(text: string): Found {
  const report = fieldsOf(jsonOf(text));
  if (Array.isArray(report.testResults))
    return { tests: report.testResults.flatMap(jestFile), isWhole: report.wasInterrupted !== true };
  if (report.stats && Array.isArray(report.passes)) return { tests: mochaTests(report), isWhole: true };
  if (Array.isArray(report.examples))
    return {
      tests: report.examples.map(rspecExample),
      isWhole: !fieldsOf(report.summary).errors_outside_of_examples_count,
    };
  return goEvents(text);
}

/** vitest writes the same. */
function jestFile(result: unknown): FoundTest[] {
  const { name, status, message, assertionResults } = fieldsOf(result);
  const file = textOf(name);
  const tests = listOf(assertionResults).map((test): FoundTest => {
    const { ancestorTitles, title, status, failureMessages } = fieldsOf(test);
    const names = textsOf(...listOf(ancestorTitles), title);
    return { file, names, outcome: outcomeOf(status), message: textOf(listOf(failureMessages)[0]) };
  });
  if (status !== "failed" || tests.some(({ outcome }) => outcome === "failed")) return tests;
  return [...tests, { file, names: [], outcome: "failed", message: textOf(message) }];
}

function mochaTests({ passes, failures, pending }: Record<string, unknown>): FoundTest[] {
  return Object.entries({ passed: passes, failed: failures, skipped: pending }).flatMap(([word, tests]) =>
    listOf(tests).map((test) => {
      const { file, fullTitle, err } = fieldsOf(test);
      const message = textOf(fieldsOf(err).message);
      return { file: textOf(file), names: textsOf(fullTitle), outcome: outcomeOf(word), message };
    }),
  );
}

function rspecExample(example: unknown): FoundTest {
  const { file_path: file, full_description: name, status, exception } = fieldsOf(example);
  const message = textOf(fieldsOf(exception).message);
  return { file: textOf(file), names: textsOf(name), outcome: outcomeOf(status), message };
}

/** Of `go test -json`. An event without a test is the package's own. */
function goEvents(text: string): Found {
  const tests: FoundTest[] = [];
  const running = new Map<string, string>();
  const failing = new Set<string>();
  let isWhole = true;
  for (const line of text.split("\n").filter((line) => line.trim())) {
    const { Action, Package, Test, Output } = fieldsOf(jsonOf(line));
    const [group, names] = [textOf(Package), textsOf(Test)];
    if (!Action) isWhole = false;
    if (!group) continue;
    const key = [group, ...names].join(" ");
    const log = running.get(key) ?? "";
    if (Action === "pass" || Action === "fail" || Action === "skip") {
      running.delete(key);
      if (Test || (Action === "fail" && !failing.has(group)))
        tests.push({ group, names, outcome: outcomeOf(Action), message: log });
      if (Action === "fail") failing.add(group);
    } else running.set(key, log + (textOf(Output) ?? "").replace(/^\s*(?:===|---) .*\n/, ""));
  }
  return { tests, isWhole: isWhole && running.size === 0 && text.includes('"Action"') };
}
