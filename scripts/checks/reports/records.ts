// Reads what the hooks of bin/reports/ wrote: a file for each start of a runner, a line for each test, and an end mark.
import { join } from "node:path";
import { entriesOf, type ReportFiles } from "./files.ts";
import { DAMAGED, fieldsOf, fromTop, jsonOf, listOf, textOf, type Found, type FoundTest } from "./found.ts";

export async function readRecords(folder: string, clone: readonly string[], files: ReportFiles): Promise<Found[]> {
  const all: Found[] = [];
  for (const { name } of await entriesOf(folder)) {
    if (!name.endsWith(".jsonl")) continue;
    const text = await files.read(join(folder, name));
    const { tests, isWhole } = text === null ? DAMAGED : parseRecord(text);
    // Tests outside the clone are fixtures, started by a runner that has no hook.
    const own = tests.filter(({ file }) => !file || fromTop(file, clone) !== undefined);
    if (own.length > 0 || tests.length === 0) all.push({ tests: own, isWhole });
  }
  return all;
}

function parseRecord(text: string): Found {
  const tests: FoundTest[] = [];
  let [hasEnded, isDamaged] = [false, false];
  for (const line of text.split("\n").filter(Boolean)) {
    const { end, file, group, names, outcome, message } = fieldsOf(jsonOf(line));
    if (end === true) hasEnded = true;
    else if (outcome === "passed" || outcome === "failed" || outcome === "skipped")
      tests.push({
        file: textOf(file),
        group: textOf(group),
        names: listOf(names).map((name) => textOf(name) ?? JSON.stringify(name)),
        outcome,
        message: textOf(message),
      });
    else isDamaged = true;
  }
  return { tests, isWhole: hasEnded && !isDamaged };
}
