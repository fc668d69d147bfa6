import { createHash } from "node:crypto";
import { accessSync, constants, existsSync, lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { ALTERNATES, lenderOf } from "../git/alternates.ts";
import type { State } from "../model/schemas/state.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { realPath } from "../process/sandbox/real-paths.ts";
import { isWithin } from "../process/sandbox/rules.ts";
import { errorCode, UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import type { Workspace } from "./workspace.ts";

export const homeFolder = (env: Env): string => env.HOME || homedir();

/** The OS's per-user state folder. */
export function stateFolder(env: Env): string {
  if (process.platform === "darwin") return join(homeFolder(env), "Library", "Application Support", "orchestrate");
  return join(env.XDG_STATE_HOME || join(homeFolder(env), ".local", "state"), "orchestrate");
}

/** Before anything is put there. It holds copies of private repositories. */
export function makeStateFolder(env: Env): string {
  const folder = new OwnFolder(stateFolder(env));
  folder.makePrivate();
  return folder.path;
}

const CLONES = "orchestrate-clones";
const userId = process.getuid?.() ?? 0;

/** Where clones may be, the best first. All outlast a reboot. */
export const cloneHomes = (env: Env): string[] => [
  join(stateFolder(env), "runs"),
  join(homeFolder(env), CLONES),
  join(realPath("/var/tmp"), `${CLONES}-${userId}`),
];

const isOwnFolder = (path: string) => {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats?.isDirectory() === true && stats.uid === userId;
};

/** Anyone can take a name in /var/tmp. */
const isSomeoneElses = (home: string) =>
  basename(home) === `${CLONES}-${userId}` && !!lstatSync(home, { throwIfNoEntry: false }) && !isOwnFolder(home);

function mayMake(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch (error) {
    return errorCode(error) === "ENOENT" && mayMake(dirname(path));
  }
}

/**
 * Where new clones go. A space in a path breaks make and node-gyp, web servers refuse files below a hidden folder, and
 * tools that look upwards from a clone must not find the checkout.
 */
export function cloneHome(env: Env, checkout: string | null): string {
  const isPlain = (path: string) => !/\s|\/\./.test(path) && !(checkout && isWithin(path, realPath(checkout)));
  const isGood = (home: string) => isPlain(home) && isPlain(realPath(home)) && mayMake(home) && !isSomeoneElses(home);
  return cloneHomes(env).find(isGood) ?? join(stateFolder(env), "runs");
}

/** For a folder directly in a `cloneHome`, before anything is put there. */
export function makePrivateInCloneHome(folder: string): void {
  new OwnFolder(folder).makePrivate();
  const home = dirname(folder);
  if (isSomeoneElses(home))
    throw new UserError(`${home} belongs to another user.`, "Run this command again; it will use another folder.");
  new OwnFolder(home).makePrivate();
}

export const shortHash = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 12);

/** The workspace that a scratch folder serves, and the device and inode of its checkout's `.git`, which a rename keeps. */
interface Home {
  workspace: string;
  device?: number;
  inode?: number;
}

const HOME_FILE = "home.json";

type Run = Pick<State, "id" | "rootSlug">;

/**
 * A run's clones and process records. They follow a checkout that is renamed, and stay where they are, since what
 * `setup` and agents made holds their path. A copy of the workspace in another checkout gets a folder of its own.
 */
export function scratchFolder(env: Env, workspace: Workspace, run: Run): string {
  const nameOf = (key: string) => `${run.rootSlug}-${shortHash(`${run.id} ${key}`)}`;
  const here = homeOf(workspace);
  const folders = cloneHomes(env)
    .filter((home) => !isSomeoneElses(home))
    .flatMap((home) => namesIn(home).map((name) => join(home, name)))
    .filter((folder) => basename(folder).slice(0, -13) === run.rootSlug);
  const homes = folders.flatMap((folder) => {
    const home =
      recordedHome(folder, run) ??
      formerHomes(folder, workspace).find((one) => nameOf(one.workspace) === basename(folder));
    return home ? [{ folder, home }] : [];
  });
  const found =
    homes.find(({ home }) => home.workspace === here.workspace) ?? homes.find(({ home }) => hasMoved(home, here));
  if (found) return found.folder;
  // The checkout that was once at this path may have taken the name with it.
  const isTaken = homes.some(({ folder }) => basename(folder) === nameOf(workspace.path));
  const checkout = checkoutOf(workspace.path);
  const name = nameOf(isTaken ? `${workspace.path} ${here.inode}` : workspace.path);
  return join(cloneHome(env, checkout === "/" ? null : checkout), name);
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    // It goes with its last run, at any moment.
    return [];
  }
}

/** For the engine that holds the run, before it starts anything. */
export function claimScratchFolder(folder: string, workspace: Workspace, { id }: Run): void {
  makePrivateInCloneHome(folder);
  new OwnFolder(folder).write(HOME_FILE, JSON.stringify({ id, ...homeOf(workspace) }));
}

/** The top of the checkout that holds `path`. */
function checkoutOf(path: string): string {
  return existsSync(join(path, ".git")) || dirname(path) === path ? path : checkoutOf(dirname(path));
}

function homeOf({ path }: Workspace): Home {
  const stats = statSync(join(checkoutOf(path), ".git"), { throwIfNoEntry: false });
  return { workspace: path, ...(stats && { device: stats.dev, inode: stats.ino }) };
}

function hasMoved(old: Home, here: Home): boolean {
  const isStillThere = existsSync(old.workspace) && realPath(old.workspace) !== realPath(here.workspace);
  // A move to another disk keeps no inode, so there it cannot be told from a copy whose original has gone.
  return !isStillThere && (old.inode === here.inode || old.device !== here.device);
}

function recordedHome(folder: string, run: Run): Home | null {
  try {
    const home = JSON.parse(readFileSync(join(folder, HOME_FILE), "utf8")) as Home & { id: unknown };
    return home.id === run.id && typeof home.workspace === "string" ? home : null;
  } catch {
    // Release 0.1.0 wrote none.
    return null;
  }
}

/** Without a record: where the workspace would be in the checkouts from which the folder's clones borrow. */
function formerHomes(folder: string, { path }: Workspace): Home[] {
  try {
    const gitDirs = readdirSync(folder).map((name) => join(folder, name, ".git"));
    const lenders = gitDirs.filter((gitDir) => existsSync(join(gitDir, ALTERNATES))).map(lenderOf);
    const former = lenders.map((lender) => join(dirname(lender), relative(checkoutOf(path), path)));
    return [path, ...former].map((workspace) => ({ workspace }));
  } catch {
    // It is another run's, and is being removed.
    return [];
  }
}

/**
 * What a run keeps in the repository's `.git`, which all its worktrees share and `git clean` leaves alone. The name of
 * a run is taken for as long as this folder is there.
 */
export const gitFolderOf = ({ commonDir }: { commonDir: string }, slug: string): OwnFolder =>
  new OwnFolder(join(commonDir, "orchestrate", "runs", slug), commonDir);

/** Clones that hold work which exists nowhere else. */
export const keptFolder = (env: Env): string => join(stateFolder(env), "kept");

/** The package caches of the sandbox. One repository's code must not be able to spoil another's packages. */
export function cachesFolder({ env, root, commonDir }: { env: Env; root: string; commonDir: string }): string {
  // node-gyp and Maven cannot use a cache with a space in its path, as the state folder has on macOS.
  return join(/\s/.test(stateFolder(env)) ? cloneHome(env, root) : stateFolder(env), "caches", shortHash(commonDir));
}
