import type { Roles } from "../model/role.ts";
import { UserError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";

/** A name may have spaces or capitals, and a call is one word. */
const callOf = (name: string) => name.normalize().toLowerCase().replace(/\s+/g, "-");

/** The role that a goal calls with a leading `/name`. */
export function calledRole(goal: string, roles: Roles): string | null {
  // People paste the line with which they would call the skill itself.
  const rest = roles.has("orchestrate") ? goal : goal.replace(/^\s*\/orchestrate(?=\s)/, "");
  const word = /^\s*\/(\S+)/.exec(rest)?.[1]?.replace(/[:,.!?：，]$/, "");
  if (!word) return null;
  const names = [...roles.keys()];
  const called = roles.has(word) ? word : names.find((name) => callOf(name) === callOf(word));
  if (called) return called;
  // Anything but a plain word is a path, a file or a pattern, as in "/api/users returns 500".
  if (!/^\p{L}[\p{L}\p{M}\d_-]*$/u.test(word)) return null;
  throw new UserError(
    `The goal calls /${word}, and no role has that name. ${suggest(word, names)}`,
    `\`orchestrate roles\` lists them. If /${word} is a path, put a word before it.`,
  );
}
