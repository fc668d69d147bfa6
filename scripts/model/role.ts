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
