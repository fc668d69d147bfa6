import { existsSync } from "node:fs";
import { join } from "node:path";
import { openRepository } from "../git/repository.ts";
import { guessCommands } from "../model/detect.ts";
import { UserError } from "../model/errors.ts";
import { readText, writeDurably } from "../store/files.ts";
import { readConfig } from "../store/settings.ts";
import { print, say } from "./output.ts";

export async function init(flags: { force?: boolean }): Promise<void> {
  const { root } = await openRepository(process.cwd());
  const file = join(root, "orchestrate.json");
  if (existsSync(file) && !flags.force)
    throw new UserError(`${file} exists.`, "Edit it, or add --force to replace its setup and checks.");
  const { setup, checks } = guessCommands((name) => readText(join(root, name)));
  const config = { ...(await readConfig(root)), setup: setup.join(" && ") || undefined, checks };
  const text = `${JSON.stringify(config, null, 2)}\n`;
  writeDurably(file, text);
  print(text);
  const advice =
    checks.length > 0
      ? "These are guesses from its files, and none was run: see that each works in a fresh clone."
      : 'No checks were found. Put your test command in "checks", or results will be unchecked.';
  say(`Wrote ${file}. ${advice}`);
}
