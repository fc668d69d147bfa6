import type { Roles } from "../../model/role.ts";

/** The role that a goal calls with a leading `/name`. */
export function calledRole(_goal: string, _roles: Roles): string | null {
  return null;
}
