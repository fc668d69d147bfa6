// Where a run's settings come from.
import { isAbsolute, posix } from "node:path";
import { capabilitiesOf, CLOUD_BACKEND, completeSettings } from "../backends/registry.ts";
import { untrackedPartsOf, type Repository } from "../git/repository.ts";
import { layerSettings, settingsFrom, type Overrides, type Settings } from "../model/settings.ts";
import { LOCAL_FILE } from "../store/local-facts.ts";
import { restored } from "../store/migrate.ts";
import { keysFor, readConfig } from "../store/settings.ts";
import { isOverlongLine, LINE_TOO_LONG } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { MASKED, PLACEHOLDER } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";
import { lacksSecrets } from "../util/vault.ts";

/** What the caller sets, then the environment, then orchestrate.json. A run that has begun has `saved` in their place. */
export async function resolveSettings(
  repository: Repository,
  given: Overrides = {},
  saved: Settings | null = null,
): Promise<{ settings: Settings; notice: string }> {
  if (given.requiredChecks?.some((line) => !line.trim()))
    throw new UserError("A --check is empty.", "Give it a shell line, such as 'npm test'.");
  const keys = keysFor(repository);
  const environment = settingsFrom(({ variable }) => (variable && keys[variable]) || undefined);
  // Naming agents that cannot host the engine outranks a cloud host in orchestrate.json.
  const { backend = CLOUD_BACKEND, agent, agentCommand } = given;
  const host: Overrides = agent || agentCommand || !capabilitiesOf({ backend }).hasCloudAgents ? { host: "local" } : {};
  const earlier = saved
    ? [environment, await withSecrets(repository, saved)]
    : [await readConfig(repository.root), environment];
  // A check that the run has is never dropped by giving another.
  const requiredChecks = [...new Set([...(saved?.requiredChecks ?? []), ...(given.requiredChecks ?? [])])];
  const isGivenAgain = (line: string) =>
    given.requiredChecks?.some(
      (whole) => restored(line.replace(PLACEHOLDER, MASKED), whole) === whole && whole !== line,
    );
  const chosen = layerSettings(...earlier, host, given, {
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
  return resolved;
}

/** A saved setting whose secret is not on this machine is taken from orchestrate.json, if that has it. */
async function withSecrets({ root }: Repository, saved: Settings): Promise<Overrides> {
  if (!lacksSecrets(saved)) return saved;
  return restored(JSON.parse(JSON.stringify(saved).replace(PLACEHOLDER, MASKED)) as Settings, await readConfig(root));
}

function requireSecrets(settings: Settings): void {
  const used = capabilitiesOf(settings).sharesMachine ? settings : { ...settings, agents: {}, agentCommand: "" };
  const lacking = Object.entries(used).flatMap(([key, value]) => (lacksSecrets(value) ? [key] : []));
  if (lacking.length === 0) return;
  throw new UserError(
    `The run's record holds no secrets, and its ${LOCAL_FILE} is not here, so these settings came without theirs: ${lacking.join(", ")}.`,
    `Give them again as flags or in orchestrate.json, or copy ${LOCAL_FILE} from the workspace where the run began.`,
  );
}

/** Whether all of the run's branches go to the remote. */
export const isShared = (settings: Settings): boolean => capabilitiesOf(settings).needsRemote || !!settings.push;
