import { ownRefOf } from "../git/branches.ts";
import { resolveCommit, type Repository } from "../git/repository.ts";
import { ROOT } from "../model/names.ts";
import { exitCodeOf } from "../model/run-rules.ts";
import type { Tree } from "../model/tree.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { maskFor, readSavedSettings } from "../store/settings.ts";
import { checkoutRoot, runsFolder, type Workspace } from "../store/workspace.ts";
import { must } from "../util/errors.ts";
import { stringifyMasked } from "../util/secrets.ts";
import { summaryData, summaryText } from "../views/summary.ts";
import { print } from "./output.ts";

/** Prints the closing summary of a run that has stopped, and sets the exit code to the run's. */
export async function printOutcome(
  run: { workspace: Workspace; tree: Tree; repository: Repository },
  flags: { json?: boolean | undefined },
  more: object = {},
): Promise<void> {
  const { workspace, tree, repository } = run;
  const { result, rootSlug } = tree.state;
  const settings = readSavedSettings(workspace);
  const isHere = checkoutRoot(process.cwd()) === repository.root;
  const isCopy = copyFacts(workspace) !== null;
  if (isCopy) await (await import("../runs/read-remote.ts")).bringBranches(repository, workspace);
  const facts = {
    message: workspace.readHandoff(ROOT),
    workspacePath: workspace.path,
    runName:
      isHere && (isCopy || workspace.path === `${runsFolder(repository.root)}/${rootSlug}`) ? rootSlug : workspace.path,
    repositoryPath: isHere ? null : repository.root,
    // The branch lags behind if the user had it checked out, or committed to it.
    resultRef:
      (await resolveCommit(repository, result.branch)) === result.commit ? result.branch : ownRefOf(result.branch),
    userChecks: [...(settings?.checks ?? []), ...(settings?.requiredChecks ?? [])],
  };
  const mask = maskFor(repository.root, settings);
  if (flags.json) process.stdout.write(`${stringifyMasked({ ...more, ...summaryData(tree, facts) }, mask, 2)}\n`);
  else print(mask(summaryText(tree, facts)));
  process.exitCode = exitCodeOf(must(tree.state.stop, "reason to stop"));
}
