// Lets one process at a time take a step that lasts a moment. The folder `<file>.lock` stands for its turn.
import { lstatSync, readdirSync } from "node:fs";
import { lock } from "proper-lockfile";
import type { OwnFolder } from "../process/own-folder.ts";
import { errorCode, UserError } from "../util/errors.ts";

const STALE_MS = 2000;
const RETRIES = { retries: 400, factor: 1, minTimeout: 15, maxTimeout: 40, randomize: true };

export async function exclusively<T>(folder: OwnFolder, file: string, step: () => T): Promise<T> {
  folder.makeFolder();
  if (isJunk(`${file}.lock`)) folder.remove(`${file}.lock`);
  const options = { realpath: false, stale: STALE_MS, retries: RETRIES, onCompromised() {} };
  const unlock = await lock(file, options).catch((error: unknown) => {
    if (errorCode(error) !== "ELOCKED") throw error;
    throw new UserError(`${file}.lock does not come free.`, "If no other command is at work on this run, delete it.");
  });
  try {
    return step();
  } finally {
    // One that is left behind goes stale by itself.
    await unlock().catch(() => {});
  }
}

/** The library clears only an empty folder, once its time has passed. */
function isJunk(path: string): boolean {
  try {
    const entry = lstatSync(path);
    return !entry.isDirectory() || entry.mtimeMs > Date.now() + 60_000 || readdirSync(path).length > 0;
  } catch {
    return false;
  }
}
