// Holds an engine's programs to their time limits after it has been killed. Until then the watchdog is an idle shell.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { Env } from "../util/secrets.ts";
import { membersOf, stopFamily, TERM_GRACE_MS } from "./family.ts";
import { ownIdentity, type ProcessIdentity } from "./identity.ts";
import { readRecords, type RecordedFamily } from "./records.ts";

const LOADER = new URL("../../bin/register.js", import.meta.url).href;
const ENTRY = fileURLToPath(new URL("../commands/helpers/watchdog.ts", import.meta.url));
const LOOK_MS = 250;
/** Looking for a family's members costs far more than looking for its record. */
const LOOKS_PER_SCAN = 8;

export const WATCHDOG_ACTS_WITHIN_MS = TERM_GRACE_MS + 4 * LOOK_MS;

/** Returns the way to dismiss it. It wakes if its input ends without a line, as it does when this process dies. */
export function startWatchdog(records: string, { LD_LIBRARY_PATH }: Env): () => void {
  const { pid, started } = ownIdentity();
  const helper = [process.execPath, "--import", LOADER, ENTRY, records, String(pid), started];
  const child = spawn("/bin/sh", ["-c", 'read -r line || exec "$@"', "orchestrate-watchdog", ...helper], {
    cwd: "/",
    // Some builds of Node need this to start. The watchdog needs nothing else, and so holds no secret.
    env: { LD_LIBRARY_PATH },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  // Without one, the next `resume` still stops what is left.
  child.on("error", () => {}).unref();
  const input = child.stdin?.on("error", () => {}) as Socket | undefined;
  input?.unref();
  return () => void input?.end("\n");
}

/** Resolves when nothing that the dead `engine` started is left. It writes nothing, since a new engine may be at work. */
export async function watchOver(records: string, engine: ProcessIdentity): Promise<void> {
  const isOurs = (one: RecordedFamily) => one.engine?.pid === engine.pid && one.engine.started === engine.started;
  await Promise.all(
    readRecords(records)
      .filter(isOurs)
      .map((family) => watchFamily(records, family)),
  );
}

async function watchFamily(records: string, family: RecordedFamily): Promise<void> {
  for (let look = 0; Date.now() < family.deadline && existsSync(join(records, family.mark)); look++) {
    if (look % LOOKS_PER_SCAN === 0 && membersOf(family).length === 0) return;
    await sleep(LOOK_MS);
  }
  await stopFamily(family);
}
