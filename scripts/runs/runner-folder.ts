// Each runner keeps its clones in a folder of its own, with a lock beside it.
import { existsSync, readdirSync } from "node:fs";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import { changeOfSettings } from "../backends/local/enclosed-turn.ts";
import { TURN_FOLDER } from "../backends/temporal/runner/take-try.ts";
import { removeClones } from "../clones/preparer.ts";
import type { Failure } from "../model/failure.ts";
import { Supervisor } from "../process/supervisor.ts";
import { tryLock } from "../store/lock.ts";
import { cloneHome, makeStateFolder, shortHash } from "../store/state-folder.ts";
import { EXIT, UserError } from "../util/errors.ts";
import type { Caller } from "./caller.ts";

const IS_RUNNER = /^[\da-f]{8}-[\da-f]{4}$/;

/** What killed runners left behind, their agents included, goes first. Throws a UserError, once, if one of those changed its own settings. */
export async function claimFolder({
  env,
  onNotice,
}: Caller): Promise<{ top: string; clones: string; release: () => void }> {
  const parent = join(makeStateFolder(env), "runners", shortHash(hostname()));
  const lockOf = (name: string) => tryLock(join(parent, `${name}.json`), "engine");
  const clonesOf = (name: string) => join(cloneHome(env, null), `_runner-${name}`);
  const ownName = crypto.randomUUID().slice(0, 13);
  const own = await lockOf(ownName);
  if ("owner" in own) throw new Error(`internal error: another runner is named ${ownName}`);

  const changes: Failure[] = [];
  for (const name of readdirSync(parent).filter((one) => IS_RUNNER.test(one))) {
    const lock = await lockOf(name);
    if ("owner" in lock) continue;
    try {
      await new Supervisor(join(parent, name, "processes")).stopLeftovers();
      changes.push(...changesOfSettings(clonesOf(name)));
      for (const folder of [clonesOf(name), join(parent, name)]) await removeClones(folder, onNotice);
    } finally {
      lock.release();
    }
  }
  if (changes[0]) {
    own.release();
    const details = [...new Set(changes.map(({ detail }) => detail))].join("; ");
    throw new UserError(
      `A runner on this machine was killed during a turn, and ${details}`,
      `${changes[0].cure} Then start this runner again.`,
      EXIT.paused,
    );
  }
  return { top: join(parent, ownName), clones: clonesOf(ownName), release: () => own.release() };
}

/** The turns that a killed runner was taking have their folders under `<clones>/<repository>/`. */
function changesOfSettings(clones: string): Failure[] {
  const inside = (folder: string) =>
    readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? join(folder, entry.name) : [],
    );
  const turns = (existsSync(clones) ? inside(clones) : [])
    .flatMap(inside)
    .filter((path) => basename(path).startsWith(TURN_FOLDER));
  return turns.flatMap((logFolder) => changeOfSettings({ logFolder }, () => {}) ?? []);
}
