import { spawn } from "node:child_process";
import { closeSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { Env } from "../util/secrets.ts";
import { OwnFolder } from "./own-folder.ts";

export const LAUNCHER = fileURLToPath(new URL("../../bin/orchestrate.js", import.meta.url));

/**
 * Runs this program again, detached from the terminal, with its output in `logFile`.
 * Resolves to null once it has sent a message to say that it is ready, or to its exit code if it ends first.
 */
export function startInBackground(args: readonly string[], logFile: string, env: Env): Promise<number | null> {
  const log = new OwnFolder(dirname(logFile)).open(logFile);
  const child = spawn(process.execPath, [LAUNCHER, ...args], {
    env,
    detached: true,
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  return new Promise((resolve, reject) => {
    child.on("error", reject);
    child.on("exit", (code) => resolve(code ?? 1));
    child.on("message", () => {
      if (child.connected) child.disconnect();
      child.unref();
      resolve(null);
    });
  });
}
