export interface RoleSkill {
  name: string;
  /** The skill's SKILL.md as an agent reaches it: relative to the clone if it is committed, else absolute. */
  path: string | null;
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
