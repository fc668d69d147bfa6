import { join } from "node:path";
import { parseEnv } from "node:util";
import type { Repository } from "../git/repository.ts";
import { configSchema, type Overrides, type Settings } from "../model/settings.ts";
import { BOUNDS } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { createMask, type Env, type Mask } from "../util/secrets.ts";
import { readText, writeWhole } from "./files.ts";
import { checkoutRoot, type Workspace } from "./workspace.ts";

const OWN_KEYS = /^(CURSOR_API_KEY|SLACK_(BOT_TOKEN|APP_TOKEN|CHANNEL_ID)|GITHUB_TOKEN|GH_TOKEN|TEMPORAL_API_KEY)$/;

/** A repository, as far as it is known without starting git. */
export type Checkout = Pick<Repository, "root" | "env">;

export async function readConfig(repositoryRoot: string): Promise<Overrides> {
  const file = join(repositoryRoot, "orchestrate.json");
  const text = readText(file, BOUNDS.planBytes);
  if (text === null) return {};
  const { parseDocument } = await import("../util/json-document.ts");
  const parsed = parseDocument<Overrides & { $schema?: string }>(text, { file, schema: configSchema() });
  if (!parsed.ok) throw new UserError(parsed.errors.join("\n"), "Mend orchestrate.json and run this command again.");
  const { $schema: _hint, ...config } = parsed.value;
  return config;
}

/** All of `.env`, so that its secrets can be masked. */
function readDotEnv(repositoryRoot: string): Env {
  try {
    return parseEnv(readText(join(repositoryRoot, ".env"), 1_000_000) ?? "") as Env;
  } catch (error) {
    // Python's virtual environments are often a folder called .env.
    if (error instanceof UserError) return {};
    throw error;
  }
}

/**
 * The environment, over our own keys in the repository's `.env`. The rest of that file belongs to the user's project,
 * and must not change how this program or its agents behave. Only the environment is ever passed to a child.
 */
export const keysFor = ({ root, env }: Checkout): Env => ({
  ...Object.fromEntries(Object.entries(readDotEnv(root)).filter(([name]) => OWN_KEYS.test(name))),
  ...env,
});

export function maskFor({ root, env }: Checkout, settings: Pick<Settings, "agents"> | null): Mask {
  const profiles = Object.values(settings?.agents ?? {}).map((profile) => profile.env ?? {});
  return createMask(env, readDotEnv(root), ...profiles);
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
  writeWhole(workspace.file("settings.json"), `${JSON.stringify(settings, null, 2)}\n`, { flush: true, mode: 0o600 });
}

/** For a run that is known by its workspace alone. */
export function surroundingsOf(workspace: Workspace, env: Env) {
  const settings = readSavedSettings(workspace);
  const checkout = { root: settings?.repo ?? checkoutRoot(workspace.path), env };
  return { settings, checkout, mask: maskFor(checkout, settings) };
}
