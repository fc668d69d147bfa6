import { isAbsolute } from "node:path";
import type { TaskState } from "./schemas/state.ts";
import type { Tree } from "./tree.ts";

export interface RoleSkill {
  name: string;
  /** The skill's SKILL.md as an agent reaches it: relative to the clone if it is committed, else absolute. */
  path: string | null;
  /** Placed as `path` is, if the file was found; else as the role gives it. */
  script?: string;
  arguments?: string;
}

/** A specialist defined by a Markdown file. */
export interface Role {
  name: string;
  description: string;
  prompt: string;
  /** `inherit`, `fast` or a model id. */
  model: string;
  readonly: boolean;
  /** The only roles to which a planner with this role may delegate; empty means any. */
  collaboratesWith: string[];
  skills: RoleSkill[];
  source: string;
}

export type Roles = ReadonlyMap<string, Role>;

/** A task's role. The root planner has one only if the goal called a role that leads others. */
export function roleOf({ tree, roles }: { tree: Tree; roles: Roles }, row: TaskState): Role | undefined {
  if (row.parent !== null) return roles.get(row.spec.role ?? "");
  const called = roles.get(tree.state.calledRole ?? "");
  return called?.collaboratesWith.length ? called : undefined;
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
