// Which lines of a repository's `.env` are meant for this program.
import type { Env } from "../util/secrets.ts";

const PREFIX = "ORCHESTRATE_";
/** A project often has a bot or a token of its own under these names. */
const ONLY_PREFIXED = ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"];
const KEYS = ["CURSOR_API_KEY", "TEMPORAL_API_KEY", "SLACK_CHANNEL_ID", ...ONLY_PREFIXED];

/** The keys that `file` adds to `env`, and the names in it that are taken to be the project's own. */
export function keysInDotEnv(file: Env, env: Env): { keys: Env; passedOver: string[] } {
  // The channel that stands beside the project's own bot is that bot's.
  const isProjects = (name: string) =>
    ONLY_PREFIXED.includes(name) ||
    (name === "SLACK_CHANNEL_ID" && !!file.SLACK_BOT_TOKEN && !file[`${PREFIX}SLACK_BOT_TOKEN`]);
  const valueOf = (name: string) => file[PREFIX + name] || (isProjects(name) ? undefined : file[name]);
  const wanted = KEYS.filter((name) => !(name in env));
  return {
    keys: Object.fromEntries(wanted.filter(valueOf).map((name) => [name, valueOf(name)])),
    passedOver: wanted.filter((name) => file[name] && !valueOf(name)),
  };
}

export const passedOverNotice = (names: readonly string[]): string =>
  `Passed over in .env, as they may be the project's own: ${names.join(", ")}. A run reads them there as ${names.map((name) => PREFIX + name).join(", ")}.`;
