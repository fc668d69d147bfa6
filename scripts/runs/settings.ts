// Where a run's settings come from.
import { isDeepStrictEqual } from "node:util";
import { capabilitiesOf, completeSettings, yieldingTo } from "../backends/registry.ts";
import { expandCopy, requireProjectPaths } from "../clones/copy-list.ts";
import type { Repository } from "../git/repository.ts";
import { linesOf } from "../model/checks.ts";
import type { State } from "../model/schemas/state.ts";
import { layerSettings, settingsFrom, valueAt, type Overrides, type Settings } from "../model/settings.ts";
import { LOCAL_FILE } from "../store/local-facts.ts";
import { restored } from "../store/migrate.ts";
import { configFile, dotEnvKeys, readConfig, secretsAround } from "../store/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import { isOverlongLine, LINE_TOO_LONG } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { MASKED, maskOf, PLACEHOLDER, type Env } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";
import { lacksSecrets } from "../util/vault.ts";
import type { Caller } from "./caller.ts";
import { requireConsent, requireJournalConsent, withChannels } from "./consent.ts";
import { grantsIn, type Grant } from "./grants.ts";
import { aboveFile, carriedOn, differences, reloaded, started } from "./setting-sources.ts";

type Resolved = ReturnType<typeof completeSettings>;

/** A run that has begun. */
export interface Begun {
  saved: Settings;
  run: State;
  workspace: Workspace;
  /** Take orchestrate.json as it is now. */
  reloads: boolean;
}

/**
 * What the caller sets, then the environment, then orchestrate.json. Throws a UserError if they need a consent that the
 * user does not give.
 */
export async function resolveSettings(
  caller: Caller,
  repository: Repository,
  given: Overrides = {},
): Promise<Resolved> {
  const { keys, environment } = surroundings(caller, repository);
  const file = yieldingTo(given, await readConfig(repository.root));
  const resolved = await complete(repository, keys, started({ file, environment, given }));
  await requireConsent(
    caller,
    repository,
    configFile(repository.root),
    grantsIn(withCopied(file, resolved), environment, given),
  );
  return resolved;
}

/** Likewise for a run that has begun, whose settings are those in its journal, under what the caller sets. */
export async function resumeSettings(
  caller: Caller,
  repository: Repository,
  flags: Overrides,
  begun: Begun,
): Promise<Resolved> {
  const { keys, environment } = surroundings(caller, repository);
  const secrets = await secretsInConfig(repository, begun.saved, flags);
  const saved = withSecrets(begun.saved, secrets);
  const given = { ...flags, requiredChecks: withEarlierChecks(begun.saved, flags.requiredChecks) };
  const layersOf = (config: Overrides) => ({
    file: yieldingTo(layerSettings(aboveFile(saved, config), given), config),
    environment,
    given,
  });
  // A file that has been broken since is no reason to hold up a run that does not take it.
  const unlessBroken = (error: unknown) => {
    if (begun.reloads || !(error instanceof UserError)) throw error;
    caller.onNotice(`orchestrate.json cannot be used, but this run has its own settings:\n${error.message}`);
  };
  const config = await readConfig(repository.root).catch(unlessBroken);
  const layers = layersOf(config ?? {});
  const kept = await complete(repository, keys, carriedOn(saved, layers), saved);
  const fresh = config && (await complete(repository, keys, reloaded(saved, layers)).catch(unlessBroken));
  const resolved = (begun.reloads && fresh) || kept;
  requireSecrets(resolved.settings);

  const above = aboveFile(saved, layers.file);
  const fromFile = begun.reloads ? grantsIn(withCopied(layers.file, resolved), above, given) : [];
  await requireConsent(caller, repository, configFile(repository.root), [...grantsIn(secrets, given), ...fromFile]);
  const usual = layerSettings(usualSettings({ keys, environment }), given);
  const stays = ({ key }: Grant) => !begun.reloads || valueAt(reloaded(saved, layers), key) === valueAt(saved, key);
  const fromJournal = withChannels(grantsIn(begun.saved, given).filter(stays), repository, begun.run);
  await requireJournalConsent(caller, repository, begun, fromJournal, usual);
  if (fresh) tellDifferences(caller, repository, [kept.settings, fresh.settings], begun.reloads);
  return resolved;
}

/** For a command that acts on a run's saved settings, or on those that `isUsed` picks, with no engine to carry it on. */
export function requireSavedConsent(
  caller: Caller,
  repository: Repository,
  begun: Omit<Begun, "reloads">,
  isUsed: (grant: Grant) => boolean = () => true,
): Promise<void> {
  const usual = usualSettings(surroundings({ ...caller, onNotice() {} }, repository));
  const grants = withChannels(grantsIn(begun.saved), repository, begun.run);
  return requireJournalConsent(caller, repository, begun, grants.filter(isUsed), usual);
}

/** What this machine would choose by itself is nobody else's choice. */
const usualSettings = ({ keys, environment }: ReturnType<typeof surroundings>): Overrides =>
  layerSettings(environment, completeSettings({}, { keys, hasRemote: true }).settings);

/** Consent is for the files that the patterns of `copy` name. */
const withCopied = (file: Overrides, { settings }: Resolved): Overrides => ({
  ...file,
  ...(file.copy && { copy: settings.copy }),
});

function surroundings(caller: Caller, repository: Repository): { keys: Env; environment: Overrides } {
  const dotEnv = dotEnvKeys(repository);
  for (const notice of dotEnv.notices) caller.onNotice(notice);
  const keys = { ...dotEnv.keys, ...repository.env };
  return { keys, environment: settingsFrom(({ variable }) => (variable && keys[variable]) || undefined) };
}

/** Throws a UserError for a value that no run can use. */
async function complete(repository: Repository, keys: Env, chosen: Overrides, saved?: Settings): Promise<Resolved> {
  const requiredChecks = [...new Set(chosen.requiredChecks)];
  if (requiredChecks.some((line) => !line.trim()))
    throw new UserError("A --check is empty.", "Give it a shell line, such as 'npm test'.");
  const long = [chosen.setup, chosen.agentCommand, ...linesOf(chosen.checks), ...requiredChecks].find(isOverlongLine);
  if (long)
    throw new UserError(`The shell line "${oneLine(long, 40)}" ${LINE_TOO_LONG}`, "Mend orchestrate.json or the flag.");
  // A run keeps the paths that its patterns named when it began.
  const copy =
    saved && isDeepStrictEqual(chosen.copy, saved.copy)
      ? requireProjectPaths(saved.copy)
      : await expandCopy(repository, chosen.copy ?? []);
  return completeSettings({ ...chosen, requiredChecks, copy }, { keys, hasRemote: repository.remote !== null });
}

/** A check that the run has is never dropped by giving another. One that lacks its secret yields to the whole line. */
function withEarlierChecks({ requiredChecks }: Settings, given: string[] = []): string[] {
  const isGivenAgain = (line: string) =>
    given.some((whole) => restored(line.replace(PLACEHOLDER, MASKED), whole) === whole && whole !== line);
  return [...requiredChecks, ...given].filter((line) => !isGivenAgain(line));
}

function tellDifferences(caller: Caller, repository: Repository, both: [Settings, Settings], isTaken: boolean): void {
  const changes = differences(...both);
  if (changes.length === 0) return;
  const mask = maskOf(both.flatMap((settings) => secretsAround(repository, settings)));
  const show = (value: unknown) => (value === undefined ? "none" : oneLine(mask(JSON.stringify(value)), 200));
  // A profile's variables may hold secrets in any shape.
  const lines = changes.map(
    ({ key, from, to }) => `  ${key}${key === "agents" ? "" : `: ${show(from)} -> ${show(to)}`}`,
  );
  const told = isTaken
    ? ["Taken from orchestrate.json:", ...lines]
    : [
        "orchestrate.json differs from the run's settings:",
        ...lines,
        "The run keeps its own. --reload-config takes the file's.",
      ];
  caller.onNotice(told.join("\n"));
}

/** Agents' commands count only where the agents run on this machine. */
const inUse = (settings: Settings): Settings =>
  capabilitiesOf(settings).sharesMachine ? settings : { ...settings, agents: {}, agentCommand: "" };

/** orchestrate.json's values for the saved settings whose secrets are not on this machine. */
async function secretsInConfig({ root }: Repository, saved: Settings, given: Overrides): Promise<Overrides> {
  const used = inUse({ ...saved, backend: given.backend ?? saved.backend });
  const file = lacksSecrets(used) ? await readConfig(root) : {};
  return settingsFrom((_setting, key) => (lacksSecrets(valueAt(used, key)) ? valueAt(file, key) : undefined));
}

const withSecrets = (saved: Settings, file: Overrides): Settings =>
  lacksSecrets(saved)
    ? restored(JSON.parse(JSON.stringify(saved).replace(PLACEHOLDER, MASKED)) as Settings, file)
    : saved;

function requireSecrets(settings: Settings): void {
  const lacking = Object.entries(inUse(settings)).flatMap(([key, value]) => (lacksSecrets(value) ? [key] : []));
  if (lacking.length === 0) return;
  throw new UserError(
    `The run's record holds no secrets, and its ${LOCAL_FILE} is not here, so these settings came without theirs: ${lacking.join(", ")}.`,
    `Give them again as flags or in orchestrate.json, or copy ${LOCAL_FILE} from the workspace where the run began.`,
  );
}

/** Whether all of the run's branches go to the remote. */
export const isShared = (settings: Settings): boolean => capabilitiesOf(settings).needsRemote || !!settings.push;
