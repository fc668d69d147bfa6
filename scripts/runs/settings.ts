// Where a run's settings come from.
import { isAbsolute, posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { capabilitiesOf, completeSettings, yieldingTo } from "../backends/registry.ts";
import { untrackedPartsOf, type Repository } from "../git/repository.ts";
import { grantsIn } from "../model/consent.ts";
import { layerSettings, settingsFrom, valueAt, type Overrides, type Settings } from "../model/settings.ts";
import { LOCAL_FILE } from "../store/local-facts.ts";
import { restored } from "../store/migrate.ts";
import { configFile, dotEnvKeys, readConfig } from "../store/settings.ts";
import { isOverlongLine, LINE_TOO_LONG } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { MASKED, PLACEHOLDER } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";
import { lacksSecrets } from "../util/vault.ts";
import type { Caller } from "./caller.ts";
import { requireConsent } from "./consent.ts";

/**
 * What the caller sets, then the environment, then orchestrate.json. A run that has begun has in their place the
 * settings that are `saved` in its journal. Throws a UserError if they need a consent that the user does not give.
 */
export async function resolveSettings(
  caller: Caller,
  repository: Repository,
  given: Overrides = {},
  begun: { saved: Settings | null; journal: string } | null = null,
): Promise<ReturnType<typeof completeSettings>> {
  if (given.requiredChecks?.some((line) => !line.trim()))
    throw new UserError("A --check is empty.", "Give it a shell line, such as 'npm test'.");
  const saved = begun?.saved;
  const dotEnv = dotEnvKeys(repository);
  for (const notice of dotEnv.notices) caller.onNotice(notice);
  const keys = { ...dotEnv.keys, ...repository.env };
  const environment = settingsFrom(({ variable }) => (variable && keys[variable]) || undefined);
  const sandbox = saved ? await newSandboxIn(repository, saved) : {};
  const file = saved
    ? { ...(await secretsInConfig(repository, saved, given)), ...sandbox }
    : yieldingTo(given, await readConfig(repository.root));
  const earlier = saved ? [environment, withSecrets(saved, file), sandbox] : [file, environment];
  // A check that the run has is never dropped by giving another.
  const requiredChecks = [...new Set([...(saved?.requiredChecks ?? []), ...(given.requiredChecks ?? [])])];
  const isGivenAgain = (line: string) =>
    given.requiredChecks?.some(
      (whole) => restored(line.replace(PLACEHOLDER, MASKED), whole) === whole && whole !== line,
    );
  const chosen = layerSettings(...earlier, given, {
    requiredChecks: requiredChecks.filter((line) => !isGivenAgain(line)),
  });
  const long = [chosen.setup, chosen.agentCommand, ...(chosen.checks ?? []), ...requiredChecks].find(isOverlongLine);
  if (long)
    throw new UserError(`The shell line "${oneLine(long, 40)}" ${LINE_TOO_LONG}`, "Mend orchestrate.json or the flag.");

  const copy = (chosen.copy ?? []).map((path) => posix.normalize(path).replace(/\/$/, ""));
  const stray = copy.find((path) => isAbsolute(path) || /^(\.\.?|\.git|\.orchestrate)(\/|$)/.test(path));
  if (stray)
    throw new UserError(
      `orchestrate.json: copy: "${stray}" is not a file of the project.`,
      'Give paths from the top of the repository, such as ".env".',
    );
  // Tracked files come with the commit, and a copy over them would hide the task's own edits.
  const parts = (await Promise.all(copy.map((path) => untrackedPartsOf(repository, path)))).flat();
  const resolved = completeSettings({ ...chosen, copy: parts }, { keys, hasRemote: repository.remote !== null });
  if (saved) requireSecrets(resolved.settings);
  await requireConsent(
    caller,
    repository,
    configFile(repository.root),
    grantsIn(file, saved ? {} : environment, given),
  );
  // A workspace can be committed too, and come with a clone.
  if (saved) await requireConsent(caller, repository, begun.journal, grantsIn(saved, sandbox, given));
  return resolved;
}

/** A refusal tells the user to add a line to orchestrate.json, so that line must count for the run that was refused. */
async function newSandboxIn({ root }: Repository, saved: Settings): Promise<Overrides> {
  // A file that has been broken since is no reason to hold up a run.
  const { sandbox } = await readConfig(root).catch((): Overrides => ({}));
  const isNew = sandbox !== undefined && saved.sandbox !== false && !isDeepStrictEqual(sandbox, saved.sandbox);
  return isNew ? { sandbox } : {};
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
