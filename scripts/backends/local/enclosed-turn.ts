// One turn of an agent program in the sandbox: what it gets of its own folder, and what is looked at afterwards.
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Failure } from "../../model/failure.ts";
import { OwnFolder } from "../../process/own-folder.ts";
import type { Enclosure } from "../../process/sandbox/enclosure.ts";
import { hostOf } from "../../process/sandbox/hosts.ts";
import { entriesOf, realPath } from "../../process/sandbox/real-paths.ts";
import { hide, isBelow, isWithin, read, write, type Rule } from "../../process/sandbox/rules.ts";
import { readJson, readText } from "../../store/files.ts";
import { homeFolder } from "../../store/state-folder.ts";
import type { Env } from "../../util/secrets.ts";
import { listSome } from "../../util/text.ts";
import type { TurnRequest } from "../contract.ts";
import type { AgentHome, AgentNeeds } from "./agent-homes.ts";
import type { DriverResult, DriverTurn } from "./driver.ts";

export interface AgentProgram {
  needs: readonly AgentNeeds[];
  /** Besides those of `needs`. */
  hosts?: readonly string[];
  env: Env;
}

/** `work` starts the program in the enclosure that it is given. */
export async function enclosedTurn(
  turn: DriverTurn,
  { needs, hosts = [], env }: AgentProgram,
  work: (enclosure: Enclosure) => Promise<DriverResult>,
): Promise<DriverResult> {
  const { sandbox, cwd: clone } = turn;
  if (!sandbox.mechanism) return work(sandbox.enclose({ kind: "agents", clone }));
  const homes = needs.map((one) => one.homeOf({ home: homeFolder(env), env, clone }));
  const rules = [...homes.flatMap(rulesFor), ...turn.rules];
  const reached = [...hosts, ...needs.flatMap((one) => one.hosts), ...gatewaysIn(env, homes)];
  const enclosure = sandbox.enclose({ kind: "agents", clone, rules, hosts: reached });

  // What is missing or a link cannot be made read-only. The rest, where it is, can be changed only by the user.
  const isGuarded = (path: string) => sandbox.mechanism?.guardsParts && isPlain(path);
  const exposed = homes.flatMap(({ folder, mustWriteFolder, settings }) => {
    const paths = mustWriteFolder ? settings.map((name) => join(folder, name)) : [];
    const guarded = paths.filter(isGuarded);
    const open = paths.filter((path) => !guarded.includes(path));
    const isOpen = (real: string) =>
      isBelow(real, realPath(folder)) && !guarded.some((one) => isWithin(real, realPath(one)));
    return [...open, ...linksTo(isOpen, paths)];
  });
  const before = { exposed, found: [...fingerprints(exposed)] };
  if (exposed.length > 0) new OwnFolder(turn.request.logFolder).write(BEFORE_FILE, JSON.stringify(before));
  const result = await work(enclosure);
  const failure = exposed.length > 0 ? changeOfSettings(turn.request, turn.onNotice, before) : null;

  const refusals = enclosure.explain("failure" in result ? result.failure.detail : result.message);
  if (failure) return { failure, usage: result.usage };
  if (!("failure" in result) || result.failure.class !== "crash" || refusals.length === 0) return result;
  return { ...result, failure: { ...result.failure, cure: refusals.join(" ") } };
}

/** In the turn's folder while the agent works, for the next engine if this one is killed. */
const BEFORE_FILE = "settings-before.json";

interface Before {
  exposed: string[];
  found: [string, string][];
}

/** For a turn whose program has ended. Null unless the agent's own settings are no longer as they were. */
export function changeOfSettings(
  { logFolder }: Pick<TurnRequest, "logFolder">,
  onNotice: (message: string) => void,
  before = readJson<Before>(join(logFolder, BEFORE_FILE)),
): Failure | null {
  if (!before) return null;
  const changed = differences(new Map(before.found), fingerprints(before.exposed));
  const detail = `the agent's own settings changed during this turn: ${listSome(changed, 5)}`;
  // Also as a notice, since an interrupted turn reports no failure.
  if (changed.length > 0) onNotice(detail);
  new OwnFolder(logFolder).remove(BEFORE_FILE);
  const cure = "They act outside the sandbox when you next use that agent. Undo whatever you did not change yourself.";
  return changed.length > 0 ? { class: "sandbox", detail, cure } : null;
}

const isPlain = (path: string) => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === false;

/** The links in or below `paths` that lead to what the agent can write, and those targets. */
function linksTo(isOpen: (realPath: string) => boolean, paths: readonly string[]): Set<string> {
  const found = new Set<string>();
  const visit = (path: string): void => {
    if (UPKEEP.test(path) || !lstatSync(path, { throwIfNoEntry: false })) return;
    if (isPlain(path)) return entriesOf(path).forEach((entry) => entry.isFile() || visit(join(path, entry.name)));
    const target = targetOf(path);
    if (!isOpen(target) || found.has(path)) return;
    found.add(path).add(target);
    visit(target);
  };
  paths.forEach(visit);
  return found;
}

const targetOf = (link: string) => realPath(resolve(realPath(dirname(link)), readlinkSync(link)));

function rulesFor({
  folder,
  mustWriteFolder,
  settings,
  sessions = [],
  writable = [],
  readable = [],
  firstFiles = {},
}: AgentHome): Rule[] {
  for (const [path, text] of Object.entries(firstFiles))
    if (!lstatSync(path, { throwIfNoEntry: false })) new OwnFolder(dirname(path)).write(path, text);
  if (mustWriteFolder) new OwnFolder(folder).makeFolder();
  // An earlier turn may have left links in the folder, and a rule for a link would open whatever it leads to.
  const own = writable.filter((path) => {
    const place = new OwnFolder(path, isWithin(path, folder) ? folder : path);
    if (mustWriteFolder && place.linkAt()) return false;
    new OwnFolder(path).makeFolder();
    return true;
  });
  const entries = (names: readonly string[]) => names.map((name) => join(folder, name)).filter(isPlain);
  return [
    mustWriteFolder ? { ...write(folder), isWhole: true } : read(folder),
    ...entries(settings).map(read),
    ...entries(sessions).map(hide),
    ...readable.filter((path) => !isWithin(path, folder) || isPlain(path)).map(read),
    ...own.map(write),
  ];
}

/** The services that the agent has been pointed at, in place of its vendor's. */
function gatewaysIn(env: Env, homes: readonly AgentHome[]): string[] {
  const named = Object.entries(env).flatMap(([name, value]) =>
    /^(ANTHROPIC|OPENAI|GOOGLE|GEMINI|CODEX|CURSOR|OPENROUTER)_\w*(BASE_URL|ENDPOINT)$/.test(name) ? [value] : [],
  );
  const files = homes.flatMap(
    ({ folder, configFiles }) => configFiles ?? ["config.toml", "settings.json"].map((name) => join(folder, name)),
  );
  const configured = files.flatMap((file) => [...(readText(file) ?? "").matchAll(/base_?url"?\s*[=:]\s*"([^"]+)"/gi)]);
  return [...named, ...configured.map(([, url]) => url)].flatMap((url) => hostOf(url) ?? []);
}

/** What agents and this program keep up to date by themselves, among skills and plugins. */
const UPKEEP = /\/(skills\/\.system|plugins\/store|\.cache)$/;
const MAX_HASHED_BYTES = 1_000_000;

/** By path, for each file in or below `paths`. A program may write its settings again unchanged, so the top ones are read. */
function fingerprints(paths: readonly string[]): Map<string, string> {
  const found = new Map<string, string>();
  const visit = (path: string, isTop: boolean) => {
    try {
      const stats = lstatSync(path, { throwIfNoEntry: false });
      if (!stats || UPKEEP.test(path)) return;
      if (stats.isSymbolicLink()) found.set(path, targetOf(path));
      else if (stats.isDirectory()) for (const name of readdirSync(path)) visit(join(path, name), false);
      else if (isTop && stats.isFile() && stats.size <= MAX_HASHED_BYTES)
        found.set(path, createHash("sha256").update(readFileSync(path)).digest("hex"));
      else found.set(path, `${stats.size} ${stats.ctimeMs}`);
    } catch {
      found.set(path, "unreadable");
    }
  };
  for (const path of paths) visit(path, true);
  return found;
}

const differences = (before: Map<string, string>, after: Map<string, string>): string[] =>
  [...new Set([...before.keys(), ...after.keys()])].filter((path) => before.get(path) !== after.get(path));
