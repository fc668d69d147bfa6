import { statSync } from "node:fs";
import { startInBackground } from "../process/background.ts";
import { readText } from "../store/files.ts";
import { loadRun } from "../store/load.ts";
import { hasEngine } from "../store/lock.ts";
import type { Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import { howToGoOn } from "../views/next-step.ts";
import { nextStepOf } from "../views/run-facts.ts";
import type { Caller } from "./caller.ts";

/** Starts an engine for a run that nobody owns, and returns once it is under way. */
export async function resumeInBackground(
  { cwd, env }: Pick<Caller, "cwd" | "env">,
  workspace: Workspace,
): Promise<void> {
  const logFile = workspace.file("logs", "background.log");
  const isNew = !statSync(logFile, { throwIfNoEntry: false })?.size;
  const exitCode = await startInBackground(["resume", workspace.path, "--wait-for-quota"], logFile, env);
  if (exitCode === null || exitCode === 0) return;
  // Two commands may each start an engine at one instant, and one is enough.
  if (hasEngine(workspace)) return;
  const output = (readText(logFile) ?? "")
    .trim()
    .split("\n")
    .slice(isNew ? -20 : -5)
    .join("\n");
  const next = howToGoOn(nextStepOf({ workspace, tree: loadRun(workspace).tree }, cwd));
  throw new UserError(`The engine stopped at once:\n${output}`, `Mend that first.\n${next}`, exitCode);
}
