import type { Roles } from "../model/role.ts";

export async function loadRoles(_repositoryRoot: string): Promise<{ roles: Roles; warnings: string[] }> {
  return { roles: new Map(), warnings: [] };
}
