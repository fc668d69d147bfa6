import { spawnSync } from "node:child_process";
import type { Env } from "../util/secrets.ts";

const DEADLINE_MS = 30_000;

/** For a quick question whose asker cannot wait for a promise. `code` is null if the command did not run to its end. */
export function runCommandSync(command: string, args: readonly string[], env: Env) {
  const { status, stdout, stderr } = spawnSync(command, args, { env, encoding: "utf8", timeout: DEADLINE_MS });
  return { code: status, stdout: stdout ?? "", stderr: stderr ?? "" };
}
