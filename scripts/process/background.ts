import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const LAUNCHER = fileURLToPath(new URL("../../bin/orchestrate.js", import.meta.url));

/**
 * Runs this program again, detached from the terminal, with its output in `logFile`.
 * Resolves to null once it has called `reportReady`, or to its exit code if it ends first.
 */
export function startInBackground(args: readonly string[], logFile: string): Promise<number | null> {
  const log = openSync(logFile, "a");
  const child = spawn(process.execPath, [LAUNCHER, ...args], { detached: true, stdio: ["ignore", log, log, "ipc"] });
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

export function reportReady(): void {
  // The command that started this one may be gone, which is no reason to stop.
  if (process.connected) process.send?.("ready", undefined, undefined, () => {});
}
