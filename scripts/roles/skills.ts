// Finds the skills that roles name, and the paths by which an agent reaches them.
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { Git } from "../git/git.ts";
import type { Role, Roles, RoleSkill } from "../model/role.ts";
import { readText } from "../store/files.ts";
import type { Checkout } from "../store/settings.ts";
import { homeFolder } from "../store/state-folder.ts";
import { suggest } from "../util/suggest.ts";
import { proseOf, splitFrontmatter } from "./frontmatter.ts";

const SKILL_FOLDERS = [".agents", ".cursor", ".claude", ".codex"].map((agent) => join(agent, "skills"));
/** Skills may be sorted into folders. The bound also ends a loop of links. */
const MAX_NESTING = 4;
const MAX_SKILL_BYTES = 1_000_000;

/** Fills in each skill's paths, and returns a warning for each one that is nowhere. */
export async function placeSkills(roles: readonly Role[], checkout: Checkout, base: string): Promise<string[]> {
  const root = realpathSync(checkout.root);
  const index = indexSkills(root, homeFolder(checkout.env));
  const warnings: string[] = [];
  for (const role of roles) {
    for (const skill of role.skills) {
      skill.path = index.get(skill.name) ?? null;
      if (skill.path === null) {
        const advice = suggest(skill.name, [...index.keys()]);
        warnings.push(`role ${role.name}: no skill folder holds "${skill.name}". ${advice}`);
      } else if (skill.script) {
        const { script } = skill;
        const file = [dirname(skill.path), root].map((folder) => resolve(folder, script)).find(existsSync);
        if (file) skill.script = realpathSync(file);
        // One with a space may be a command line, which only the agent can judge.
        else if (!/\s/.test(script)) warnings.push(`role ${role.name}: the skill "${skill.name}" has no ${script}.`);
      }
    }
  }

  const skills = roles.flatMap((role) => role.skills);
  const files = skills.flatMap(({ path, script }) => [path ?? "", script ?? ""]);
  const committed = await committedAmong(files, new Git({ folder: root, env: checkout.env }), base);
  for (const skill of skills) {
    if (skill.path && committed.has(skill.path)) skill.path = relative(root, skill.path);
    if (skill.script && committed.has(skill.script)) skill.script = relative(root, skill.script);
  }
  return warnings;
}

/** Each skill's file, by its folder's name and by the name that it gives itself. The project's come first. */
function indexSkills(root: string, home: string): Map<string, string> {
  const index = new Map<string, string>();
  for (const top of [root, home]) {
    for (const file of SKILL_FOLDERS.flatMap((folder) => skillFiles(join(top, folder), MAX_NESTING))) {
      for (const name of [basename(dirname(file)), declaredName(file)])
        if (name && !index.has(name)) index.set(name, realpathSync(file));
    }
  }
  return index;
}

function skillFiles(folder: string, depth: number): string[] {
  const own = join(folder, "SKILL.md");
  if (existsSync(own)) return [own];
  const names = depth > 0 ? (unlessUnreadable(() => readdirSync(folder)) ?? []) : [];
  return names
    .filter((name) => name !== ".git" && name !== "node_modules")
    .sort()
    .flatMap((name) => skillFiles(join(folder, name), depth - 1));
}

function declaredName(file: string): string | undefined {
  const markdown = splitFrontmatter(unlessUnreadable(() => readText(file, MAX_SKILL_BYTES)) ?? "");
  const entry = "fault" in markdown ? undefined : markdown.entries?.find(({ key }) => key === "name");
  return entry && proseOf(entry);
}

/** These folders hold other programs' files too. What matters is reported: a skill that a role names and none has. */
function unlessUnreadable<T>(read: () => T): T | null {
  try {
    return read();
  } catch {
    return null;
  }
}

async function committedAmong(files: string[], git: Git, base: string): Promise<Set<string>> {
  const root = git.folder;
  const inside = files.filter((file) => file.startsWith(`${root}/`)).map((file) => relative(root, file));
  if (inside.length === 0) return new Set();
  const args = ["--literal-pathspecs", "ls-tree", "-z", "--name-only", base, "--", ...inside];
  // 128: there is no repository here, or no commit yet.
  const paths = await git.list(args, { allow: [128] });
  return new Set(paths.map((path) => join(root, path)));
}

/**
 * The roles as agents on other machines can use them, with a warning for each skill that they lose. Such an agent has
 * only what is committed.
 */
export function rolesForRemoteAgents(roles: Roles): { roles: Roles; warnings: string[] } {
  const warnings: string[] = [];
  const reach = (role: Role, skill: RoleSkill): RoleSkill => {
    const outside = [skill.path, skill.script].find((path) => path && isAbsolute(path));
    if (!outside) return skill;
    warnings.push(
      `role ${role.name}: remote agents cannot reach the skill "${skill.name}", as ${outside} is not committed in this repository. Commit it, for example under .agents/skills.`,
    );
    return outside === skill.path ? { name: skill.name, path: null } : skill;
  };
  const remote = [...roles.values()].map((role) => ({ ...role, skills: role.skills.map((one) => reach(role, one)) }));
  return { roles: new Map(remote.map((role) => [role.name, role])), warnings };
}
