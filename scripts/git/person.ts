// Who is at this machine, as their colleagues know them.
import { userInfo } from "node:os";
import type { Person, State } from "../model/schemas/state.ts";
import { runCommandSync } from "../process/command.ts";
import { withoutGitLocation, type Env } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";
import type { Repository } from "./repository.ts";

/** Git's name comes first, since a whole team may log in to their machines as `root` or `ubuntu`. */
export function personOf({ config, env }: Pick<Repository, "config" | "env">): Person {
  const values = new Map(config);
  const name = env.GIT_AUTHOR_NAME || values.get("user.name") || env.USER || loginName();
  return { name: oneLine(name, 100), email: env.GIT_AUTHOR_EMAIL || values.get("user.email") || null };
}

/** For a caller that has opened no repository. */
export function personAt(folder: string, env: Env): Person {
  const args = ["-C", folder, "config", "-z", "--get-regexp", "^user\\.(name|email)$"];
  const entries = runCommandSync("git", args, withoutGitLocation(env)).stdout.matchAll(/(user\.\w+)\n([^\0]*)/g);
  return personOf({ config: [...entries].map(([, key = "", value = ""]) => [key, value]), env });
}

/** Null if the run is the caller's own. One whose record names nobody is theirs only if it `isMadeHere`. */
export function otherStarter(
  repository: Repository,
  { startedBy }: Pick<State, "startedBy">,
  isMadeHere: boolean,
): string | null {
  if (!startedBy) return isMadeHere ? null : "someone unknown";
  const me = personOf(repository);
  if (isSamePerson(startedBy, me)) return null;
  return oneLine(startedBy.name === me.name ? `${startedBy.name} <${startedBy.email}>` : startedBy.name);
}

/** Two people may share a name, so addresses decide where both are known. */
const isSamePerson = (a: Person, b: Person): boolean =>
  a.email && b.email ? a.email.toLowerCase() === b.email.toLowerCase() : a.name === b.name;

function loginName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a number that has no account.
    return `user ${process.getuid?.()}`;
  }
}
