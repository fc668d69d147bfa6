import { join } from "node:path";
import { parseEnv } from "node:util";
import schema from "../../schemas/config.schema.json" with { type: "json" };
import type { Config } from "../model/schemas/config.ts";
import type { Settings } from "../model/settings.ts";
import { BOUNDS } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { createMask, type Env, type Mask } from "../util/secrets.ts";
import { readText, writeDurably } from "./files.ts";
import type { Workspace } from "./workspace.ts";

const OWN_KEYS = /^(CURSOR_API_KEY|SLACK_(BOT_TOKEN|APP_TOKEN|CHANNEL_ID)|GITHUB_TOKEN|GH_TOKEN|TEMPORAL_API_KEY)$/;

export async function readConfig(repositoryRoot: string): Promise<Config> {
  const file = join(repositoryRoot, "orchestrate.json");
  const text = readText(file, BOUNDS.planBytes);
  if (text === null) return {};
  const { parseDocument } = await import("../util/json-document.ts");
  const parsed = parseDocument<Config>(text, { file, schema });
  if (!parsed.ok) throw new UserError(parsed.errors.join("\n"), "Mend orchestrate.json and run this command again.");
  const { $schema: _hint, ...config } = parsed.value;
  return config;
}

/** All of `.env`, so that its secrets can be masked. */
export function readDotEnv(repositoryRoot: string): Env {
  try {
    return parseEnv(readText(join(repositoryRoot, ".env"), 1_000_000) ?? "") as Env;
  } catch (error) {
    // Python's virtual environments are often a folder called .env.
    if (error instanceof UserError) return {};
    throw error;
  }
}

/** The rest of `.env` belongs to the user's project, and must not change how this program or its agents behave. */
export const ownKeysOf = (dotEnv: Env): Env =>
  Object.fromEntries(Object.entries(dotEnv).filter(([name]) => OWN_KEYS.test(name)));

export function maskFor(repositoryRoot: string, settings: Pick<Settings, "agents"> | null): Mask {
  const profiles = Object.values(settings?.agents ?? {}).map((profile) => profile.env ?? {});
  return createMask(process.env, readDotEnv(repositoryRoot), ...profiles);
}

export function readSavedSettings(workspace: Workspace): Settings | null {
  const file = workspace.file("settings.json");
  const text = readText(file);
  try {
    return JSON.parse(text ?? "null") as Settings | null;
  } catch {
    throw new UserError(`${file} is damaged.`, "Delete it, and give `resume` the flags that the run started with.");
  }
}

/** An agent's profile may hold a key, so only the user may read the file. */
export function saveSettings(workspace: Workspace, settings: Settings): void {
  writeDurably(workspace.file("settings.json"), `${JSON.stringify(settings, null, 2)}\n`, 0o600);
}
