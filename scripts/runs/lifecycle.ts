// The one way in which a run starts or goes on. A goal, a plan file, a workspace of Cursor's plugin and a journal each
// make an `Opening`, and from there on they are alike:
//
//   opening -> this machine's checks -> admission -> lock, settings and journal -> an engine, somewhere -> a handle
import { syncPlanFile } from "../engine/plan-files.ts";
import { ROOT } from "../model/names.ts";
import type { Overrides } from "../model/settings.ts";
import { loadRun, unlessDamaged } from "../store/load.ts";
import { ownerFile, STALE_AFTER_MS, takeLock } from "../store/lock.ts";
import { requireRoom } from "../store/own-files.ts";
import type { Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import { howToGoOn } from "../views/next-step.ts";
import { nextStepOf } from "../views/run-facts.ts";
import { joinPresent } from "../views/tables.ts";
import { resumeInBackground } from "./background.ts";
import type { Caller } from "./caller.ts";
import { rememberGrants } from "./consent.ts";
import { drive, type DriveOptions } from "./drive.ts";
import { prepareEnvironment, type RunEnvironment, type RunIdentity } from "./environment.ts";
import { RunHandle } from "./handle.ts";
import { openRecord, type Journal } from "./records.ts";

/** What every way to start or carry on a run takes. */
export interface LaunchOptions {
  /** A path or an address. By default, the repository that the caller is in. */
  repo?: string | undefined;
  settings?: Overrides;
  /** A run that has begun takes orchestrate.json as it is now. */
  reloadConfig?: boolean | undefined;
  /** An engine in this process stops after this long. */
  maxRuntimeSec?: number | undefined;
}

export interface Opening extends RunIdentity, DriveOptions {
  /** Where the engine is to run: in this process, in one of its own, or on a cloud host. */
  place: "here" | "background" | "cloud";
  /** What the user is told before this machine's checks speak, and once the run is admitted. Null says nothing. */
  notices: { first: string[]; last: string[] } | null;
  /** The last chance to refuse, now that roles and models are known. */
  admit(environment: RunEnvironment): Promise<Journal>;
  /** It starts although no agent could work here. */
  mayNeedNoAgent?: boolean;
  /** Called once other processes can find the run. */
  onRecorded?(): void;
}

export interface RunLock {
  /** Does nothing if it is held already. */
  take(): Promise<void>;
  release(): void;
}

/** Resolves once the run is under way. `open` takes the lock itself if it reads a journal. */
export async function launch(caller: Caller, lock: RunLock, open: () => Promise<Opening>): Promise<RunHandle> {
  let stopped: Promise<void> | undefined;
  try {
    const opening = await open();
    const { workspace, repository, notices } = opening;
    const environment = await prepareEnvironment(opening);
    const tell = (lines: string[]) =>
      notices && lines.length > 0 && caller.onNotice(environment.mask(lines.join("\n")));
    // At once, since a warning about a role's file may be the cause of the next error.
    tell([...(notices?.first ?? []), ...environment.notices]);
    const hosting = opening.place === "cloud" ? await import("./hosting/hand-over.ts") : null;
    const hostingNotices = hosting?.hostingNotices(environment) ?? [];
    const journal = await opening.admit(environment);
    tell([...(notices?.last ?? []), ...hostingNotices]);

    workspace.create();
    await lock.take();
    const run = {
      ...(await openRecord(environment.repository, workspace, journal, opening.settings)),
      roles: environment.roles,
      catalog: environment.catalog,
    };
    const { record, tree } = run;
    // Also as the journal has them, which is how they come to a clone that lacks their secrets. Tidying asks no consent.
    if (!opening.onlyTidies) rememberGrants(caller.env, tree.state, opening.settings, run.settings);
    if (!workspace.fs.exists(workspace.planFile(ROOT))) syncPlanFile(run, ROOT);
    opening.onRecorded?.();
    if (opening.place === "background") {
      record.close();
      await environment.backend.close();
      lock.release();
      await resumeInBackground({ ...caller, env: repository.env }, workspace);
    } else if (hosting && !tree.state.stop) {
      const host = await hosting.handOver(caller, environment, run, "created" in journal);
      return new RunHandle(caller, { workspace, repository, tree: loadRun(workspace).tree, host });
    } else {
      await new Promise<void>((onUnderWay, reject) => {
        stopped = drive(caller, environment, run, { ...opening, onUnderWay }).finally(() => lock.release());
        stopped.catch(reject);
      });
    }
    return new RunHandle(caller, { workspace, repository, tree: stopped ? tree : loadRun(workspace).tree, stopped });
  } finally {
    if (!stopped) lock.release();
  }
}

export function engineLock({ cwd }: Caller, workspace: Workspace): RunLock {
  let held: { release(): void } | null = null;
  return {
    async take() {
      if (!held) requireRoom(workspace.path);
      const lock = held ?? (await takeLock(ownerFile(workspace), "engine"));
      if ("release" in lock) return void (held = lock);
      const { pid, host, since, isUnseen } = lock.owner;
      const unseen = ` It cannot be seen from here; if it has died, the run is free within ${STALE_AFTER_MS / 1000} s.`;
      // Its owner may have yet to write the first event.
      const tree = unlessDamaged(() => loadRun(workspace).tree);
      const next = tree && howToGoOn(nextStepOf({ workspace, tree }, cwd, { isLive: true }));
      throw new UserError(
        `${workspace.path} is being run by process ${pid} on ${host}, since ${since}.${isUnseen ? unseen : ""}`,
        joinPresent("\n", [next, "Its engine takes up edits to plan.json by itself."]),
      );
    },
    release() {
      held?.release();
      held = null;
    },
  };
}
