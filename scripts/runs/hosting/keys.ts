// What a cloud host is given from the user's environment. Cursor refuses names that begin with CURSOR_, and the VM may
// have uses of its own for the others, so each travels under a prefix.
import type { Env } from "../../util/secrets.ts";

const PREFIX = "ORCHESTRATE_";
const GROUPS = {
  cursor: ["CURSOR_API_KEY", "CURSOR_BACKEND_URL"],
  slack: ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "SLACK_API_URL"],
  github: ["GITHUB_TOKEN", "GH_TOKEN", "GITHUB_API_URL"],
};

/** Only what the run can use. */
export function namesForHost(keys: Env, uses: { slack: boolean; github: boolean }): string[] {
  const names = [...GROUPS.cursor, ...(uses.slack ? GROUPS.slack : []), ...(uses.github ? GROUPS.github : [])];
  return names.filter((name) => keys[name] && !(name === "GH_TOKEN" && keys.GITHUB_TOKEN));
}

export const packForHost = (keys: Env, names: readonly string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [PREFIX + name, keys[name]?.trim() ?? ""]));

/** The variables that arrived, under their own names. */
export const unpackOnHost = (env: Env): Env =>
  Object.fromEntries(
    Object.values(GROUPS)
      .flat()
      .flatMap((name) => (env[PREFIX + name] ? [[name, env[PREFIX + name]]] : [])),
  );
