import { statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { ROOT, WORKSPACES } from "../model/names.ts";
import { parsePlan } from "../model/plan.ts";
import { DEFAULT_LIMITS } from "../model/settings.ts";
import { loadRoles } from "../roles/load.ts";
import { readText } from "../store/files.ts";
import { readConfig } from "../store/settings.ts";
import { checkoutRoot, findWorkspace } from "../store/workspace.ts";
import { BOUNDS } from "../util/bounds.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { plural } from "../util/text.ts";
import { print, printJson, say } from "./output.ts";

export async function validate(plan: string, flags: { json?: boolean }): Promise<void> {
  const isFile = plan.endsWith(".json") || statSync(plan, { throwIfNoEntry: false })?.isFile();
  const file = isFile ? plan : (await findWorkspace(plan)).planFile(ROOT);
  const text = readText(file, BOUNDS.planBytes);
  if (text === null) throw new UserError(`${file} does not exist.`, "Give the path of a plan.json.");

  const root = checkoutRoot(dirname(resolve(file)));
  const isSubplan = basename(dirname(resolve(file))) === "plans" && resolve(file).includes(`/${WORKSPACES}/`);
  const { roles, warnings } = await loadRoles(root);
  for (const warning of warnings) say(warning);
  const parsed = parsePlan(text, file, {
    scope: isSubplan ? basename(file, ".json") : ROOT,
    maxDepth: (await readConfig(root)).limits?.maxDepth ?? DEFAULT_LIMITS.maxDepth,
    roles,
  });
  if (flags.json) {
    printJson(
      parsed.ok
        ? { valid: true, errors: [], tasks: parsed.value.tasks.length }
        : { valid: false, errors: parsed.errors },
    );
    if (!parsed.ok) process.exitCode = EXIT.badInput;
  } else if (parsed.ok) {
    print(`${file} is valid: ${plural(parsed.value.tasks.length, "task")}`);
  } else {
    throw invalidPlan(parsed.errors);
  }
}

export const invalidPlan = (errors: string[]): UserError =>
  new UserError(
    `the plan has ${plural(errors.length, "error")}:\n${errors.join("\n")}`,
    "Mend the file, and run this command again.",
  );
