import { isAbsolute, posix } from "node:path";
import type { RunFlags } from "../commands/program/run-flags.ts";
import { untrackedPartsOf, type Repository } from "../git/repository.ts";
import { chooseBackend, layerSettings, withDefaults, type Overrides, type Settings } from "../model/settings.ts";
import { ownKeysOf, readConfig, readDotEnv } from "../store/settings.ts";
import { UserError } from "../util/errors.ts";

/** Our own keys: the environment, over the repository's `.env`. Only the environment is ever passed to a child. */
export const keysFor = (repositoryRoot: string): Record<string, string | undefined> => ({
  ...ownKeysOf(readDotEnv(repositoryRoot)),
  ...process.env,
});

function defined<T extends object>(object: T) {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as {
    [K in keyof T]?: NonNullable<T[K]>;
  };
}

function overridesOf(flags: RunFlags): Overrides {
  const { backend, agent, agentCommand, setup, failFast, push, pr, dispatcherName } = flags;
  const { maxParallel, maxAgents, maxCostUsd, maxPlannerTurns, maxDepth, timeoutSec, checkTimeoutSec } = flags;
  if (flags.check?.some((line) => !line.trim()))
    throw new UserError("A --check is empty.", "Give it a shell line, such as 'npm test'.");
  return {
    ...defined({
      backend: backend ?? (flags.temporal ? ("temporal" as const) : undefined),
      agent,
      agentCommand,
      setup,
      failFast,
      push,
      pr,
      dispatcherName,
      // A flag that names another backend outranks a cloud host in orchestrate.json.
      host:
        flags.host ?? ((backend ?? "cursor") === "cursor" && !agent && !agentCommand ? undefined : ("local" as const)),
      requiredChecks: flags.check,
    }),
    models: defined({ planner: flags.model, worker: flags.workerModel, verifier: flags.verifierModel }),
    limits: defined({ maxParallel, maxAgents, maxCostUsd, maxPlannerTurns, maxDepth, timeoutSec, checkTimeoutSec }),
    slack: defined({ channel: flags.slackChannel }),
    temporal: defined({ address: flags.temporal }),
  };
}

/** Flags, then the environment, then orchestrate.json. A run that has begun keeps what it saved, under new flags. */
export async function resolveSettings(
  repository: Repository,
  flags: RunFlags,
  saved: Settings | null,
): Promise<{ settings: Settings; notice: string }> {
  const keys = keysFor(repository.root);
  const environment = {
    slack: defined({ channel: keys.SLACK_CHANNEL_ID || undefined }),
    temporal: defined({ address: keys.TEMPORAL_ADDRESS || undefined }),
  };
  const chosen = layerSettings(
    ...(saved ? [environment, saved] : [await readConfig(repository.root), environment]),
    overridesOf(flags),
  );
  const { backend, why } = chooseBackend(chosen, {
    hasCursorKey: !!keys.CURSOR_API_KEY,
    hasRemote: repository.remote !== null,
  });
  const copy = (chosen.copy ?? []).map((path) => posix.normalize(path).replace(/\/$/, ""));
  const stray = copy.find((path) => isAbsolute(path) || /^(\.\.?|\.git|\.orchestrate)(\/|$)/.test(path));
  if (stray)
    throw new UserError(
      `orchestrate.json: copy: "${stray}" is not a file of the project.`,
      'Give paths from the top of the repository, such as ".env".',
    );
  // Tracked files come with the commit, and a copy over them would hide the task's own edits.
  const parts = (await Promise.all(copy.map((path) => untrackedPartsOf(repository, path)))).flat();
  return { settings: withDefaults({ ...chosen, copy: parts }, backend), notice: `backend: ${backend} (${why})` };
}
