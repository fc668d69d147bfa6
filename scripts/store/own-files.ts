// Which files of a workspace a run made. A workspace may be any folder, and a person may put files in it at any time, so
// each is known by its name and, where a person could pick that name too, by how it begins. Nothing else is overwritten,
// published or deleted. Whatever a run is to write in its workspace must be listed here.
import { lstatSync, readdirSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { WORKSPACES } from "../model/names.ts";
import type { Tree } from "../model/tree.ts";
import { errorCode, UserError } from "../util/errors.ts";
import { listSome } from "../util/text.ts";
import { readStart } from "./files.ts";

export const OWN_FOLDERS = ["handoffs", "inbox", "logs", "plans"];

const IGNORE_HEADER = "# The files of a run of orchestrate.\n";
const START_BYTES = 2000;

/** A run makes these at its start, and needs them. From then on, one that is damaged is still its own. */
const RECORD = new Map([
  ["events.jsonl", /^\{"seq":1,/],
  ["state.json", /^\{\s*"version": ?\d+,\s*"rootSlug"/],
  ["settings.json", null],
]);

/** A run needs these too, but they come and go. */
const PASSING = new Map([
  ["local.json", /^\{\s*(\}|"(repo|secrets)":)/],
  ["owner.json", /"kind": ?"(engine|request)"/],
  ["follower.json", /"kind": ?"engine"/],
]);

/** A run makes these late or never, and can go on if a person has taken the name. */
const LATER = new Map([
  [".gitignore", new RegExp(`^${IGNORE_HEADER}`)],
  ["attention.log", /^\[\d{4}-\d\d-\d\dT[\d:.]+Z\] /],
  ["report.md", /^# \S+: [a-z ]+\n\n(>|\*\*(Next|Grade):)/],
  ["report.html", /<meta name="referrer" content="no-referrer">\s*<link rel="icon" href="data:,">\s*<title>/],
]);

/**
 * These tools read no `.gitignore` below the top, so the project's format check would fail on a run's files, or rewrite
 * them. Prettier asks for no pragma in JSON, unless it takes that for another language.
 */
export const TOOL_FILES = new Map([
  [".prettierrc", `${IGNORE_HEADER}parser: yaml\nrequirePragma: true\n`],
  [".remarkignore", `${IGNORE_HEADER}*\n`],
  [".markdownlint.yaml", `${IGNORE_HEADER}default: false\n`],
]);

/** Any other workspace may be a folder of the user's, whose tools must go on as they did. */
export const isUsualPlace = (folder: string): boolean => basename(dirname(folder)) === WORKSPACES;

const TOP_FILES = [...RECORD.keys(), ...PASSING.keys(), ...LATER.keys()];
const LOCK_FOLDER = "owner.json.lock";
const HANDOFF = /^handoffs\/([^/]+)\.md$/;
const REQUEST = /^inbox\/\d+-[\da-f-]{36}\.(request|reply|invalid)$/;
const LOG = /^logs\/((engine|background)\.log|waiting\.txt|slack-gone\.json|restored|damaged-\d+\.jsonl)$/;
/** All that is in these is the run's, since agents and backends name the files. */
const LOG_FOLDER = /^logs\/(checks|messages|turns\/[^/]+\/\d+|superseded\/\d+|uploads\/[\da-f]{8})$/;
/** What a crash leaves of a file that was being replaced. */
const DRAFT = /\.[\da-f]+\.tmp$/;

const laterMark = (name: string) => (HANDOFF.test(name) ? /^<!-- orchestrate / : LATER.get(name));

/** Whether a run made the plain file `name`, which begins with `start()`. With no `tree`, none has begun. */
function isMadeBy(tree: Tree | null, name: string, start: () => string): boolean {
  if (DRAFT.test(name)) return isMadeBy(tree, name.replace(DRAFT, ""), start);
  const [, handoff] = HANDOFF.exec(name) ?? [];
  const owners = handoff ? [handoff, handoff.replace(/[-_](failure|finished-no-handoff)$/, "")] : [];
  if (tree && handoff && !owners.some((id) => tree.find(id))) return false;
  if (tree && RECORD.has(name)) return true;
  // Earlier versions hid the whole folder.
  if (name === ".gitignore" && tree?.state.planner === "agent" && start() === "*\n") return true;
  if (TOOL_FILES.has(name)) return start().startsWith(IGNORE_HEADER);
  const mark = laterMark(name) ?? PASSING.get(name) ?? RECORD.get(name);
  if (mark) return mark.test(start()) || (start() === "" && !laterMark(name));
  if (REQUEST.test(name)) return true;
  if (!tree) return false;
  if (name === "plan.json") return tree.state.planner === "agent" || !!tree.state.solo;
  const [, scope] = /^plans\/(.+)\.json$/.exec(name) ?? [];
  return scope ? !!tree.find(scope)?.scope : LOG.test(name);
}

/** Undefined if it is not there, which another process may bring about at any moment. */
function unlessGone<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

const statsOf = (folder: string, name: string): Stats | undefined => unlessGone(() => lstatSync(join(folder, name)));

const startOf = (folder: string, name: string): string =>
  (statsOf(folder, name)?.isFile() && unlessGone(() => readStart(join(folder, name), START_BYTES).toString())) || "";

export const isOwnFile = (folder: string, name: string, tree: Tree | null): boolean =>
  !!statsOf(folder, name)?.isFile() && isMadeBy(tree, name, () => startOf(folder, name));

/** Whether `name` is one that a run makes late, and something else has it. */
export const isTaken = (folder: string, name: string): boolean =>
  !!laterMark(name) && !!statsOf(folder, name) && !isOwnFile(folder, name, null);

/** What is at or below `name`, by who made it. A folder that holds only the run's files is given whole. */
export function sortFiles(folder: string, tree: Tree | null, name = ""): { own: string[]; others: string[] } {
  const stats = statsOf(folder, name);
  const whole = (isOwn: boolean) => ({ own: isOwn ? [name] : [], others: isOwn ? [] : [name] });
  if (!stats) return { own: [], others: [] };
  if (name && !stats.isDirectory()) return whole(isOwnFile(folder, name, tree));
  if (LOG_FOLDER.test(name)) return whole(!!tree);
  if (name && !OWN_FOLDERS.includes(name) && !/^logs\/(turns(\/[^/]+)?|superseded|uploads)$/.test(name))
    return whole(false);
  const entries = unlessGone(() => readdirSync(join(folder, name))) ?? [];
  const parts = entries.sort().map((entry) => sortFiles(folder, tree, join(name, entry)));
  const others = parts.flatMap((part) => part.others);
  // A link to the folder is the user's.
  if (others.length === 0 && stats.isDirectory()) return whole(true);
  return { own: parts.flatMap((part) => part.own), others };
}

/** Before a run first writes to `folder`, its lock included. */
export function requireRoom(folder: string): void {
  const hasBegun =
    [...RECORD].some(([name, mark]) => mark?.test(startOf(folder, name))) || !!statsOf(folder, "logs/restored");
  const taken = [...(hasBegun ? laterClashes(folder) : firstClashes(folder)), LOCK_FOLDER];
  // The lock clears empty folders out of its own way.
  const clashes = taken.filter((name) => !name.startsWith("owner.json") || holdsFiles(folder, name)).sort();
  if (clashes.length === 0) return;
  throw new UserError(
    `${folder} holds files that no run made, where a run keeps its own: ${listSome(clashes, 20)}.`,
    `Move them away${hasBegun ? "" : `, or move plan.json to a folder of its own, such as ${WORKSPACES}/<name>/`}. Nothing was changed.`,
  );
}

function holdsFiles(folder: string, name: string): boolean {
  const stats = statsOf(folder, name);
  if (!stats?.isDirectory()) return !!stats;
  return !!unlessGone(() => readdirSync(join(folder, name)))?.some((entry) => holdsFiles(folder, join(name, entry)));
}

function firstClashes(folder: string): string[] {
  const isFine = (name: string) =>
    // It may be the plugin's, and its parser refuses any other.
    (name === "state.json" && statsOf(folder, name)?.isFile()) ||
    // The user's own will do, if it keeps the run's secrets out of git.
    (name === ".gitignore" && /^(\*|\/?local\.json)\r?$/m.test(startOf(folder, name)));
  const names = [...TOP_FILES, ...OWN_FOLDERS].filter((name) => !isFine(name));
  return names.flatMap((name) => sortFiles(folder, null, name).others);
}

function laterClashes(folder: string): string[] {
  const isOtherJson = (name: string) =>
    /^\s*[[{][^]*[\]}]\s*$/.test(startOf(folder, name)) && !isOwnFile(folder, name, null);
  return [
    ...OWN_FOLDERS.filter((name) => statsOf(folder, name)?.isDirectory() === false),
    ...[...RECORD.keys(), ...PASSING.keys()].filter((name) => statsOf(folder, name)?.isFile() === false),
    ...[...PASSING.keys()].filter(isOtherJson),
  ];
}

/** Hides the run's files from git, and no others. */
export function ignoreFileFor(folder: string): string {
  const more = isUsualPlace(folder)
    ? ["plan.json", "plan.json.invalid*", "state.plugin.json", ...TOOL_FILES.keys()]
    : [];
  const files = [...more, ...TOP_FILES].flatMap((name) => [`/${name}\n`, `/${name}.*.tmp\n`]);
  return [IGNORE_HEADER, ...files, ...OWN_FOLDERS.map((name) => `/${name}/\n`)].join("");
}
