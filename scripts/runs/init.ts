import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import { openRepository } from "../git/repository.ts";
import { readText, saveEdited } from "../store/files.ts";
import { configFile, readConfig } from "../store/settings.ts";
import { UserError } from "../util/errors.ts";
import type { Caller } from "./caller.ts";
import { guessCommands } from "./detect.ts";

/** Lockfiles are among them. */
const MAX_MANIFEST_BYTES = 50_000_000;

/** Writes orchestrate.json, with the `setup` and checks that the repository seems to use. */
export async function writeConfig({ cwd, env }: Caller, options: { force?: boolean; repo?: string }) {
  const { root } = await openRepository(resolve(cwd, options.repo ?? "."), env);
  const file = configFile(root);
  if (existsSync(file) && !options.force)
    throw new UserError(`${file} exists.`, "Edit it, or add --force to replace its setup and checks.");
  const { setup, checks } = guessCommands((name) => readText(join(root, name), MAX_MANIFEST_BYTES));
  // Only a valid file can be edited in place, which keeps its comments and layout.
  await readConfig(root);
  let text = readText(file) ?? "{}\n";
  for (const [key, value] of Object.entries({ setup: setup.join(" && ") || undefined, checks })) {
    text = applyEdits(text, modify(text, [key], value, { formattingOptions: { insertSpaces: true, tabSize: 2 } }));
  }
  saveEdited(file, text);
  return { file, text, hasChecks: checks.length > 0 };
}
