// Rules that join the user's settings to the plans.
import { EXIT, must } from "../util/errors.ts";
import { distinctChecks, lineOf, linesOf } from "./checks.ts";
import { ROOT } from "./names.ts";
import type { CheckSpec } from "./schemas/plan.ts";
import type { State, Stop, TaskState } from "./schemas/state.ts";
import type { Settings } from "./settings.ts";
import type { Tree } from "./tree.ts";

/** The user's `setup`, else the root plan's, else the guessed one. */
export const setupOf = (tree: Tree, settings: Settings): string | null =>
  (userSetupOf(settings) ?? tree.scope(ROOT).plan.setup ?? settings.setup)?.trim() || null;

export const userSetupOf = ({ setup, guessed }: Settings): string | undefined =>
  guessed?.includes("setup") ? undefined : setup;

/** What to tell the user when `setup` fails on the base. */
export function setupCure(tree: Tree, settings: Settings, planFile: string): { advice: string; flags?: string } {
  if (userSetupOf(settings) !== undefined)
    return { advice: "Mend what it lacks on this machine, or give another with --setup." };
  if (tree.scope(ROOT).plan.setup !== undefined)
    return { advice: `Mend it in ${planFile}, or give another with --setup.` };
  return {
    advice:
      "It is only a guess. Give another, or '' for none; `orchestrate doctor --run --setup '<line>'` tries one first.",
    flags: "--setup '<line>'",
  };
}

export const userChecksOf = (settings: Settings | null): string[] =>
  settings ? linesOf([...settings.checks, ...settings.requiredChecks]) : [];

/** The checks on each landing in a planner's scope: the user's, and those of its plan and the plans above. */
export function guardingChecks(tree: Tree, settings: Settings, planner: TaskState): CheckSpec[] {
  const dropped = settings.guessed?.includes("checks") ? linesOf(tree.state.droppedChecks) : [];
  const kept = settings.checks.filter((check) => !dropped.includes(lineOf(check)));
  return distinctChecks(kept, settings.requiredChecks, ...tree.lineage(planner).map((row) => row.scope?.plan.checks));
}

/** What every task under a planner is told. The root's notes begin as the user's context, which no plan can take away. */
export function notesOf({ state }: Tree, { parent, scope }: TaskState): string {
  const notes = scope?.plan.notes?.trim() ?? "";
  return parent !== null || notes.includes(state.context) ? notes : `${state.context}\n\n${notes}`.trimEnd();
}

/** An agent wrote the `setup` that is in force. */
export function isPlannersSetup(tree: Tree, settings: Settings): boolean {
  const setup = setupOf(tree, settings);
  return setup !== null && tree.state.planner === "agent" && setup !== settings.setup?.trim();
}

/** A check from `--check` or the root's plan must pass at the end, whatever it did on the base. */
export const isRequired = (tree: Tree, settings: Settings, line: string): boolean =>
  settings.requiredChecks.includes(line) || linesOf(tree.scope(ROOT).plan.checks).includes(line);

/** Of `setup` and each check. Only the default yields to a turn's shorter limit. */
export const stepTimeoutSec = (row: TaskState, { limits, sources }: Settings): number =>
  sources?.["limits.checkTimeoutSec"]
    ? limits.checkTimeoutSec
    : Math.min(limits.checkTimeoutSec, row.spec.timeoutSec ?? limits.timeoutSec);

/** Only a key chose a backend that pushes, so the run may publish nothing but its own work. */
export const keepsCommitsPrivate = ({ sources, push }: Settings): boolean => sources?.backend === "inferred" && !push;

/** All that people have asked of the run, as they wrote it. A plan's goal is theirs only if they wrote the plan. */
export function usersWords({ state, root }: Tree) {
  return {
    goal: state.planner === "agent" ? root.spec.scopedGoal : state.goal,
    context: state.context,
    steers: (state.steers ?? []).map(({ by, task, text, question, seq }) => ({
      by,
      task,
      text,
      question,
      isEarlier: seq === 0,
    })),
  };
}

/** A run that was to be shipped at its end has not done its job without that. */
export function exitCodeOfRun({ stop, settings, shipFault }: State): number {
  const code = exitCodeOf(must(stop, "reason to stop"));
  return code === EXIT.ok && settings?.ship && shipFault ? EXIT.failed : code;
}

export function exitCodeOf({ reason }: Stop): number {
  switch (reason) {
    case "succeeded":
      return EXIT.ok;
    case "setup":
      return EXIT.badInput;
    case "checkpoint":
      return EXIT.checkpoint;
    case "interrupted":
      return EXIT.interrupted;
    case "limit":
    case "backend":
    case "question":
    case "review":
    case "andon":
      return EXIT.paused;
    case "failed":
    case "cancelled":
    case "planner":
    case "fail-fast":
    case "decision":
      return EXIT.failed;
  }
}
