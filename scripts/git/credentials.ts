// Which of git's settings open a remote. A clone gets none of them, since agents and their programs can read it.
import type { Env } from "../util/secrets.ts";
import { withoutCredentials } from "./address.ts";
import type { Config } from "./plain-settings.ts";

const FOR_REMOTES = /^(core\.sshcommand|(url|credential|http)\..*)$/;

/** Named one by one, since a header, a proxy, a cookie file, a client's key or a command may each be a credential. */
const HARMLESS = /^(url\..*|http\.(.*\.)?(sslverify|sslcainfo|sslcapath|sslbackend|version|postbuffer))$/;

export const withoutGitCredentials = (config: Config): [string, string][] =>
  config
    .filter(([key]) => !FOR_REMOTES.test(key) || HARMLESS.test(key))
    .map(([key, value]) => [withoutCredentials(key), withoutCredentials(value)]);

/** The variables that add `config` to the settings in `env`. Unlike flags, they are not in the list of processes. */
export function configVariables(env: Env, config: Config): Env {
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const variables: Env = { GIT_CONFIG_COUNT: String(first + config.length) };
  for (const [index, [key, value]] of config.entries()) {
    variables[`GIT_CONFIG_KEY_${first + index}`] = key;
    variables[`GIT_CONFIG_VALUE_${first + index}`] = value;
  }
  return variables;
}

/** For git in a folder of the engine's own, so that it reaches remotes as it would in the repository of `config`. */
export function credentialVariables(env: Env, config: Config): Env {
  const settings = config.filter(([key]) => FOR_REMOTES.test(key));
  // Git has read the user's global ones already, and a server may refuse a header that comes twice.
  const lists = settings.filter(([key]) => /\.(extraheader|helper)$/.test(key));
  return configVariables(env, [...lists.map(([key]) => [key, ""] as const), ...settings]);
}
