// One task may loosen a test that still passes, and the next break what it guarded. So at the end, the forms that the
// standard had before such edits run over the whole result.
import { isPassed, isWorse, type CheckResult } from "../checks/result.ts";
import { withOldStandard, type StandardChange } from "../gates/standard.ts";
import type { CheckSpec } from "../model/schemas/plan.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { OldForm } from "../proof/strength.ts";
import { must } from "../util/errors.ts";
import { checkOptions, forAnyone, runAndConfirm, whileHeld } from "./checking.ts";
import type { EngineContext } from "./context.ts";

/** A commit, and the work that it adds to its base. */
export interface Work {
  commit: string;
  base: string;
  landed: TaskState[];
}

export interface Known {
  work: Work;
  /** From the base to the result. */
  change: StandardChange;
  checks: CheckSpec[];
  onBase: CheckResult[];
  signal: AbortSignal;
}

export const editedBy = (row: TaskState): string[] => row.changes?.editedTests?.paths ?? [];

/** Those that a check does not pass. As a rule the base's is the only one to run, or none is. */
export async function failingOldForms(
  run: EngineContext,
  { work, change, checks, onBase, signal }: Known,
): Promise<OldForm[]> {
  const { commits, tree } = run;
  const { base, commit: to, landed } = work;
  // The tests gate has made this very run for a single task.
  if (landed.length < 2 || checks.length === 0) return [];
  const options = {
    ...forAnyone(checkOptions(run, tree.root, "old-standard", signal)),
    priority: 0,
    ignoresPaths: true,
  };
  const forms: OldForm[] = [];
  const tryForm = async (from: string, edited: string[], tests: string[]) => {
    const commit = await withOldStandard(commits, { from, to, change: { ...change, tests } });
    await whileHeld(run, { row: tree.root, name: "old-standard", commit }, async () => {
      if ((await run.checks.run(commit, checks, options)).every(isPassed)) return;
      const before = from === base ? onBase : await run.checks.run(from, checks, options);
      const isDoubted = (old: CheckResult, at: number) => isWorse(must(before[at], "result"), old);
      forms.push({ edited, before, old: await runAndConfirm(run, commit, checks, options, { isDoubted }) });
    });
  };
  if (!change.onlyAddsTests) {
    const onBaseToo = new Set((await commits.changedFiles(base, to)).flatMap(({ path, was }) => (was ? path : [])));
    const edited = [...change.tests, ...change.runs].filter((path) => onBaseToo.has(path));
    await tryForm(base, edited, change.tests);
  }
  // An old form may need a helper that neither the base nor the result has.
  const tests = [...change.tests, ...landed.flatMap(editedBy)];
  for (const [from, edited] of await laterForms(run, work)) await tryForm(from, edited, tests);
  return forms;
}

/** Where a task edited tests that an earlier one had changed: as few commits as hold their old forms, each with its paths. */
async function laterForms({ commits }: EngineContext, { base, landed }: Work): Promise<Map<string, string[]>> {
  const forms = new Map<string, string[]>([[base, []]]);
  const holderOf = async (from: string, paths: string[]) => {
    if (forms.has(from)) return from;
    if ((await commits.incomplete([from])).size > 0) return base;
    for (const known of forms.keys())
      if (!(await commits.changedFiles(known, from)).some(({ path }) => paths.includes(path))) return known;
    return from;
  };
  // It takes one task to add a test, a second to loosen it, and a third to break the code.
  for (const { changes, scope } of landed.length < 3 ? [] : landed) {
    // A subplanner's edits are those of its tasks.
    if (!changes?.editedTests || scope) continue;
    const { from, paths } = changes.editedTests;
    const holder = await holderOf(from, paths);
    forms.set(holder, [...new Set([...(forms.get(holder) ?? []), ...paths])]);
  }
  forms.delete(base);
  return forms;
}
