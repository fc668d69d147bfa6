// What may be read and written inside, as rules. docs/sandbox.md has the same for users.
import { join, resolve } from "node:path";
import type { Env } from "../../util/secrets.ts";
import { credentialRules } from "./credentials.ts";
import type { Launch } from "./mechanism.ts";
import { realPath } from "./real-paths.ts";
import { accessAt, hide, isBelow, read, write, type Rule } from "./rules.ts";

/** The paths of one repository's run, on this machine. */
export interface SandboxPaths {
  home: string;
  /** Every run's clones, records and caches. */
  state: readonly string[];
  /** This program and Node, which an agent needs for `comment`. */
  programs: readonly string[];
  checkout: string;
  /** The top of each worktree. */
  checkouts: readonly string[];
  gitDir: string;
  /** What clones borrow from the repository. */
  lent: readonly string[];
  /** Workspaces, `.env` files and whatever else of the checkout is for the user alone. */
  secret: readonly string[];
  /** The env files that have appeared in the checkouts since. */
  laterSecrets(): string[];
  /** Parts of those that programs inside are sent to. */
  shown: readonly string[];
}

export interface Allowances {
  allowRead?: readonly string[];
  allowWrite?: readonly string[];
  allowHosts?: readonly string[];
}

/** The same for every program of a run. */
export function sharedRules(places: SandboxPaths, env: Env): Rule[] {
  return [
    // Other programs keep their sockets and loose secrets there.
    hide("/tmp"),
    ...[places.checkout, ...places.programs].map(read),
    ...credentialRules(places.home, env),
    ...[...places.state, places.gitDir, ...places.secret].map(hide),
    ...places.lent.map(read),
  ];
}

/**
 * What checks get after `shared`. One that could read a checkout might test the user's files, and so pass whatever the
 * commit holds. `borrowed` is what clones use there all the same.
 */
export function checkRules(places: SandboxPaths, shared: readonly Rule[], borrowed: readonly string[]): Rule[] {
  // No tool works without the home folder, which is a checkout for some who keep their dotfiles in git.
  const checkouts = places.checkouts.filter((checkout) => checkout !== realPath(places.home));
  const isLent = (path: string) =>
    checkouts.some((top) => isBelow(path, top)) && !checkouts.includes(path) && accessAt(shared, path) !== "none";
  return [
    ...checkouts.map((checkout) => ({ ...hide(checkout), isUnlisted: true })),
    ...borrowed.map(realPath).filter(isLent).map(read),
  ];
}

const DATABASE_SOCKETS = ["/tmp/.s.PGSQL.5432", "/tmp/mysql.sock"];

/** These lead to a terminal, an editor, a key agent or another run, any of which would act for whoever asks. */
const NAMES_A_SESSION = /SOCK|IPC|TMUX|NVIM|KRB5|LISTEN|DBUS|SESSION/;
const NEVER_SHOWN = /^\/tmp\/(\.\.?$|tmux-|ssh-|krb5|dbus-|vscode-|nvim|orch-|\.X11|\.ICE)/;

/** Entries of /tmp that the command or its environment names, such as a script or a folder on PATH, stay readable. */
export function namedInTmp({ command, args, env }: Launch): Rule[] {
  const values = Object.entries(env).flatMap(([name, value]) => (NAMES_A_SESSION.test(name) ? [] : [value]));
  const text = [command, ...args, ...values].join("\n");
  const names = [...text.matchAll(/(?<![\w.-])\/tmp\/[^\s/:;'"`|&<>(),]+/g)].map(([path]) => path);
  return [...new Set([...names, ...DATABASE_SOCKETS])].filter((path) => !NEVER_SHOWN.test(path)).map(read);
}

/** `~` is the home folder, and a relative path starts at the top of the checkout. */
export function allowedRules(
  allowances: Allowances,
  { home, checkout }: Pick<SandboxPaths, "home" | "checkout">,
): Rule[] {
  const { allowRead = [], allowWrite = [] } = allowances;
  const absolute = (path: string) =>
    /^~(\/|$)/.test(path) ? resolve(join(home, path.slice(1))) : resolve(checkout, path);
  return [...allowRead.map(absolute).map(read), ...allowWrite.map(absolute).map(write)];
}
