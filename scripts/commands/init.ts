import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import { openRepository } from "../git/repository.ts";
import { guessCommands } from "../runs/detect.ts";
import { readText, writeDurably } from "../store/files.ts";
import { readConfig } from "../store/settings.ts";
import { UserError } from "../util/errors.ts";
import { print, say } from "./output.ts";

export async function init(flags: { force?: boolean; repo?: string }): Promise<void> {
  const { root } = await openRepository(resolve(flags.repo ?? "."));
  const file = join(root, "orchestrate.json");
  if (existsSync(file) && !flags.force)
    throw new UserError(`${file} exists.`, "Edit it, or add --force to replace its setup and checks.");
  const { setup, checks } = guessCommands((name) => readText(join(root, name)));
  // Only a valid file can be edited in place, which keeps its comments and layout.
  await readConfig(root);
  let text = readText(file) ?? "{}\n";
  for (const [key, value] of Object.entries({ setup: setup.join(" && ") || undefined, checks })) {
    text = applyEdits(text, modify(text, [key], value, { formattingOptions: { insertSpaces: true, tabSize: 2 } }));
  }
  writeDurably(file, text);
  print(text);
  const advice =
    checks.length > 0
      ? "These are guesses from its files, and none was run: see that each works in a fresh clone."
      : 'No checks were found. Put your test command in "checks", or results will be unchecked.';
  say(`Wrote ${file}. ${advice}`);
}
