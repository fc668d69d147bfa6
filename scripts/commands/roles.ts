import type { Role, RoleSkill } from "../model/role.ts";
import { loadRoles, roleFolders } from "../roles/load.ts";
import { checkoutRoot } from "../store/workspace.ts";
import { oneLine } from "../util/text.ts";
import { print, printJson, say } from "./output.ts";

export async function roles(flags: { json?: boolean }): Promise<void> {
  const root = checkoutRoot(process.cwd());
  const loaded = await loadRoles(root);
  const sorted = [...loaded.roles.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  for (const warning of loaded.warnings) say(warning);
  if (flags.json) printJson(sorted);
  else if (sorted.length > 0) print(sorted.map(describe).join("\n\n"));
  else print(["No roles. A role is a Markdown file in one of these folders:", ...roleFolders(root)].join("\n  "));
}

function describe(role: Role): string {
  const skill = ({ name, path }: RoleSkill) => `skill: ${name} (${path ?? "not found"})`;
  const lines = [
    `${role.name}${role.readonly ? " (read-only)" : ""}`,
    oneLine(role.description) || "(no description)",
    `source: ${role.source}`,
    role.model !== "inherit" && `model: ${role.model}`,
    role.collaboratesWith.length > 0 && `collaborates with: ${role.collaboratesWith.join(", ")}`,
    ...role.skills.map(skill),
  ];
  return lines.filter(Boolean).join("\n  ");
}
