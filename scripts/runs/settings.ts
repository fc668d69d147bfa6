// Where a run's settings come from.
import { isAbsolute, posix } from "node:path";
import { capabilitiesOf, CLOUD_BACKEND, completeSettings } from "../backends/registry.ts";
import { untrackedPartsOf, type Repository } from "../git/repository.ts";
import { layerSettings, settingsFrom, type Overrides, type Settings } from "../model/settings.ts";
import { keysFor, readConfig } from "../store/settings.ts";
import { UserError } from "../util/errors.ts";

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
  const earlier = saved ? [environment, saved] : [await readConfig(repository.root), environment];
  const chosen = layerSettings(...earlier, host, given);

  const copy = (chosen.copy ?? []).map((path) => posix.normalize(path).replace(/\/$/, ""));
  const stray = copy.find((path) => isAbsolute(path) || /^(\.\.?|\.git|\.orchestrate)(\/|$)/.test(path));
  if (stray)
    throw new UserError(
      `orchestrate.json: copy: "${stray}" is not a file of the project.`,
      'Give paths from the top of the repository, such as ".env".',
    );
  // Tracked files come with the commit, and a copy over them would hide the task's own edits.
  const parts = (await Promise.all(copy.map((path) => untrackedPartsOf(repository, path)))).flat();
  return completeSettings({ ...chosen, copy: parts }, { keys, hasRemote: repository.remote !== null });
}

/** Whether all of the run's branches go to the remote. */
export const isShared = (settings: Settings): boolean => capabilitiesOf(settings).needsRemote || !!settings.push;
