// Finds, in a failed command's output, what the sandbox refused, and says which setting would allow it.
import { dirname, normalize } from "node:path";
import { isEnvFile } from "../../util/secret-sources.ts";
import { accessAt, isBelow, isWithin, type Rule } from "./rules.ts";

export interface RefusalFacts {
  rules: readonly Rule[];
  home: string;
  checkout: string;
  /** These three tell what the user finds, outside the sandbox. */
  realPath(path: string): string;
  exists(path: string): boolean;
  mayWrite(path: string): boolean;
}

const READ_ONLY = /EROFS|read-only file system/i;
const DENIED = /EACCES|EPERM|permission denied|operation not permitted|AccessDenied/i;
const MISSING = /ENOENT|no such file|not found|cannot find|can't open|does not exist/i;
/** In quotes a path may hold spaces. */
const PATH = /['"‘`](\/[^'"’`\n]+)['"’`]|(?<![\w./~-])(\/[^\s'"‘’`:,;()<>[\]]+)/g;
const MAX_TOLD = 3;

const allowWith = (key: string, value: string) =>
  `"sandbox": { "${key}": [${JSON.stringify(value)}] } (a run that has begun takes it with --reload-config)`;

export const hostRefusal = (target: string): string =>
  `The sandbox refused a connection to ${target}. To allow it, put this in orchestrate.json: ${allowWith("allowHosts", target)}`;

export function pathRefusals(output: string, facts: RefusalFacts): string[] {
  const lines = output.split("\n").filter((line) => line.length < 2000 && line.includes("/"));
  const found = [...new Set(lines)].flatMap((line) => {
    if (/^warning:/i.test(line) || ![READ_ONLY, DENIED, MISSING].some((sign) => sign.test(line))) return [];
    const paths = [...line.matchAll(PATH)].map(([, quoted, bare = ""]) =>
      normalize(quoted ?? bare).replace(/(?<=.)[./]+$/, ""),
    );
    // Earlier paths on a line are mostly the program that complains, or the source of a copy.
    return paths.flatMap((path) => refusalAt(path, line, facts) ?? []).slice(-1);
  });
  return [...new Set(found)].slice(0, MAX_TOLD);
}

function refusalAt(path: string, line: string, facts: RefusalFacts): string | null {
  const { rules, home, checkout } = facts;
  const real = facts.realPath(path);
  const access = accessAt(rules, real);
  if (access === "write" || isWithin(path, "/proc")) return null;
  const short = (one: string) => (isWithin(one, home) ? `~${one.slice(home.length)}` : one);
  const advice = (key: string, one: string) => `put this in orchestrate.json: ${allowWith(key, short(one))}`;
  const exists = facts.exists(path);
  const shut = access === "none" && rules.find((rule) => rule.isUnlisted && isWithin(real, rule.path));
  // No advice to allow it, and no file's name, since the tool may make up a new one at each try.
  if (shut && (exists || READ_ONLY.test(line) || DENIED.test(line)))
    return `A check or its setup went to ${shut.path}. The sandbox shuts your checkout, so that only the commit is tested. Give paths from the top of the repository, and name untracked files in "copy".`;
  if (access === "none" && exists && !READ_ONLY.test(line))
    return `The sandbox hides ${path}. To let it be read, ${advice("allowRead", path)}`;

  if (!READ_ONLY.test(line) && !DENIED.test(line)) return null;
  // Landlock lets no folder above a hidden path be listed. That has a cure only where one env file is in the way.
  const [hidden, ...more] = rules.filter((rule) => rule.access === "none" && isBelow(rule.path, real));
  if (hidden && !READ_ONLY.test(line)) {
    if (more.length > 0 || !isEnvFile(hidden.path)) return null;
    return `The sandbox hides ${hidden.path}, so ${path} cannot be listed. Install bubblewrap, or ${advice("allowRead", hidden.path)}`;
  }
  let [nearest, topMissing] = [path, path];
  while (!facts.exists(nearest)) [nearest, topMissing] = [dirname(nearest), nearest];
  if (!facts.mayWrite(nearest)) return null;
  const refused = `The sandbox refused a write to ${path}. To allow it,`;
  // The whole home folder or checkout is too much to give for one entry.
  if (!exists && [home, checkout].includes(nearest))
    return `${refused} create ${topMissing} and ${advice("allowWrite", topMissing)}`;
  return `${refused} ${advice("allowWrite", nearest)}`;
}
