import { existsSync, realpathSync } from "node:fs";
import { basename, dirname } from "node:path";
import { runCommandSync } from "../process/command.ts";
import { withoutGitLocation, type Env } from "../util/secrets.ts";
import { QUIET_CONFIG } from "./git.ts";

/** Whether a repository tracks the file, or the one that it links to. If git cannot tell, it counts as tracked. */
export function isTracked(file: string, env: Env): boolean {
  if (!existsSync(file)) return false;
  return [...new Set([file, realpathSync(file)])].some((path) => {
    const flags = ["-C", dirname(path), ...QUIET_CONFIG.flatMap((setting) => ["-c", setting])];
    // Where the file system ignores case, a tracked `.ENV` is read as `.env`.
    const args = [...flags, "ls-files", "--", `:(literal,icase)${basename(path)}`];
    const plain = { ...withoutGitLocation(env), LC_ALL: "C", GIT_LITERAL_PATHSPECS: "0" };
    const { code, stdout, stderr } = runCommandSync("git", args, plain);
    return code === 0 ? stdout !== "" : !stderr.includes("not a git repository");
  });
}
