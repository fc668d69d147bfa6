// Finds the roles of a project and of its user.
import { readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { Role, Roles } from "../model/role.ts";
import { readText } from "../store/files.ts";
import type { Checkout } from "../store/settings.ts";
import { homeFolder } from "../store/state-folder.ts";
import { errorCode, errorMessage } from "../util/errors.ts";
import type { Parsed } from "../util/json-document.ts";
import { suggest } from "../util/suggest.ts";
import { oneLine } from "../util/text.ts";

const MAX_ROLE_BYTES = 200_000;

/** On a clash of names the earlier folder wins. */
export function roleFolders({ root, env }: Checkout): string[] {
  const within = (top: string) => [".cursor", ".claude", ".codex"].map((agent) => join(top, agent, "agents"));
  return [...new Set([root, homeFolder(env)].flatMap(within))];
}

/** A file that cannot be used costs only a warning. `base` is the commit whose skills an agent's clone will hold. */
export async function loadRoles(checkout: Checkout, base = "HEAD"): Promise<{ roles: Roles; warnings: string[] }> {
  const roles = new Map<string, Role>();
  const warnings: string[] = [];
  for (const folder of roleFolders(checkout)) {
    for (const file of roleFiles(folder, warnings)) {
      const parsed = await readRole(file);
      if (!parsed.ok) {
        warnings.push(...parsed.errors.map((error) => `role left out: ${error}`));
        continue;
      }
      const { name } = parsed.value;
      const winner = roles.get(name)?.source;
      if (!winner) roles.set(name, parsed.value);
      else if (winner.startsWith(`${folder}/`))
        warnings.push(`role left out: ${file}: ${winner} has the name "${name}" too; rename one`);
    }
  }

  for (const { name, collaboratesWith } of roles.values()) {
    for (const other of collaboratesWith.filter((one) => !roles.has(one))) {
      const advice = suggest(other, [...roles.keys()]);
      warnings.push(`role ${name}: collaborates_with names "${other}", which is no role. ${advice}`);
    }
  }
  if ([...roles.values()].some(({ skills }) => skills.length > 0)) {
    const { placeSkills } = await import("./skills.ts");
    warnings.push(...(await placeSkills([...roles.values()], checkout, base)));
  }
  return { roles, warnings };
}

/** A folder's own files come before those of its subfolders. `seen` ends a loop of links. */
function roleFiles(folder: string, warnings: string[], seen = new Set<string>()): string[] {
  try {
    const real = realpathSync(folder);
    if (seen.has(real)) return [];
    seen.add(real);
    const names = readdirSync(folder).filter((name) => !/^(\.|readme\.|node_modules$)/i.test(name));
    const paths = names.sort().map((name) => join(folder, name));
    const isRole = (path: string) => /\.md$/i.test(path);
    const below = paths.filter((path) => !isRole(path)).flatMap((path) => roleFiles(path, warnings, seen));
    return [...paths.filter(isRole), ...below];
  } catch (error) {
    if (errorCode(error) !== "ENOENT" && errorCode(error) !== "ENOTDIR")
      warnings.push(`roles left out: ${errorMessage(error)}`);
    return [];
  }
}

async function readRole(file: string): Promise<Parsed<Role>> {
  const { parseRole } = await import("./role-file.ts");
  try {
    const text = readText(file, MAX_ROLE_BYTES);
    return text === null ? { ok: false, errors: [`${file}: it links to nothing`] } : parseRole(text, file);
  } catch (error) {
    const message = oneLine(errorMessage(error), 500);
    return { ok: false, errors: [message.includes(file) ? message : `${file}: ${message}`] };
  }
}
