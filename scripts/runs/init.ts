import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { openRepository } from "../git/repository.ts";
import { readText, saveEdited } from "../store/files.ts";
import { configFile, readConfig } from "../store/settings.ts";
import { UserError } from "../util/errors.ts";
import type { Caller } from "./caller.ts";
import { guessCommands } from "./detect/guess.ts";
import { layoutFor, withValues } from "./detect/layout.ts";
import { projectInCheckout, textIn } from "./detect/project.ts";
import { declaredForWorktrees } from "./detect/worktrees.ts";
import { passedOverNotices } from "./guesses.ts";

/** Writes orchestrate.json, with the `setup`, checks and `copy` that the repository seems to use. */
export async function writeConfig({ cwd, env }: Caller, options: { force?: boolean; repo?: string }) {
  const repository = await openRepository(resolve(cwd, options.repo ?? "."), env);
  const file = configFile(repository.root);
  if (existsSync(file) && !options.force)
    throw new UserError(`${file} exists.`, "Edit it, or add --force to replace its setup and checks.");
  // Only a valid file can be edited in place, which keeps its comments and layout.
  const config = await readConfig(repository.root);

  const read = (path: string) => textIn(repository.root, path);
  const declared = declaredForWorktrees(read);
  const { setup, checks, passedOver } = guessCommands(await projectInCheckout(repository), declared.steps);
  const asked = Object.entries(declared.copy).filter(([, entries]) => entries.length > 0);
  const copy = [...new Set([...(config.copy ?? []), ...asked.flatMap(([, entries]) => entries)])];
  const values = { setup: setup || undefined, checks, ...(asked.length > 0 && { copy }) };
  const text = withValues(readText(file), values, layoutFor(basename(file), read));
  saveEdited(file, text);
  const notices = [
    ...passedOverNotices(passedOver),
    ...asked.map(
      ([source, entries]) => `As ${source} asks, agents will get your ${entries.join(", ")}, secrets included.`,
    ),
  ];
  return { file, text, notices, hasChecks: checks.length > 0 };
}
