// What a run takes from outside its record: orchestrate.json, keys, and the secrets to keep out of that record.
import { join } from "node:path";
import { parseEnv } from "node:util";
import type { Repository } from "../git/repository.ts";
import { configSchema, type Overrides, type Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { BOUNDS } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { maskOf, secretsIn, type Env, type Mask } from "../util/secrets.ts";
import { Vault } from "../util/vault.ts";
import { readText } from "./files.ts";
import { readLocalFacts, saveLocalFacts } from "./local-facts.ts";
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

const secretsAround = ({ root, env }: Checkout, settings: Pick<Settings, "agents"> | null): string[] =>
  secretsIn(env, readDotEnv(root), ...Object.values(settings?.agents ?? {}).map((profile) => profile.env ?? {}));

export const maskFor = (checkout: Checkout, settings: Pick<Settings, "agents"> | null): Mask =>
  maskOf(secretsAround(checkout, settings));

/** Writes nothing until it is given a secret to keep. */
export function openVault(workspace: Workspace, checkout: Checkout, settings: Pick<Settings, "agents"> | null): Vault {
  const save = (secrets: Record<string, string>) => saveLocalFacts(workspace, { secrets });
  return new Vault(secretsAround(checkout, settings), readLocalFacts(workspace).secrets ?? {}, save);
}

/** The top of the repository that the run works on. */
export const repositoryPathOf = (workspace: Workspace): string =>
  readLocalFacts(workspace).repo ?? checkoutRoot(workspace.path);

/** For a run that is known by its workspace alone. */
export const maskOfRun = (workspace: Workspace, { state }: Tree, env: Env): Mask =>
  openVault(workspace, { root: repositoryPathOf(workspace), env }, state.settings).mask;
