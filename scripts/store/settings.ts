// What a run takes from outside its record: orchestrate.json, keys, and the secrets to keep out of that record.
import { basename, join } from "node:path";
import { parseEnv } from "node:util";
import type { Repository } from "../git/repository.ts";
import { isTracked } from "../git/tracked.ts";
import { configSchema, type Overrides, type Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { BOUNDS } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { secretsInGitConfig } from "../util/secret-sources.ts";
import { isWorthMasking } from "../util/secret-spans.ts";
import { maskOf, secretsIn, type Env, type Mask } from "../util/secrets.ts";
import { Vault } from "../util/vault.ts";
import { keysInDotEnv, passedOverNotice } from "./dot-env.ts";
import { readText } from "./files.ts";
import { readLocalFacts, saveLocalFacts } from "./local-facts.ts";
import { secretsInFiles } from "./secrets-in-files.ts";
import { checkoutRoot, type Workspace } from "./workspace.ts";

/** A repository, as far as it is known without starting git. */
export type Checkout = Pick<Repository, "root" | "env"> &
  Partial<Pick<Repository, "config" | "envFiles" | "publicValues" | "maskDecrypted">>;

export const configFile = (repositoryRoot: string): string => join(repositoryRoot, "orchestrate.json");

export async function readConfig(repositoryRoot: string): Promise<Overrides> {
  const file = configFile(repositoryRoot);
  const text = readText(file, BOUNDS.planBytes);
  return text === null ? {} : parseConfig(text, file);
}

export async function parseConfig(text: string, file: string): Promise<Overrides> {
  const { parseDocument } = await import("../util/json-document.ts");
  const parsed = parseDocument<Overrides & { $schema?: string }>(text, { file, schema: configSchema() });
  if (!parsed.ok) throw new UserError(parsed.errors.join("\n"), `Mend ${basename(file)} and try again.`);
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

/** What `.env` supplies, and what to tell the user of the rest. Git is started only if that file has a key of ours. */
export function dotEnvKeys({ root, env }: Checkout): { keys: Env; notices: string[] } {
  const { keys, passedOver } = keysInDotEnv(readDotEnv(root), env);
  const names = [...Object.keys(keys), ...passedOver];
  if (names.length > 0 && isTracked(join(root, ".env"), env))
    return { keys: {}, notices: [`Since git tracks .env, nothing is taken from it: ${names.join(", ")}.`] };
  return { keys, notices: passedOver.length > 0 ? [passedOverNotice(passedOver)] : [] };
}

/**
 * The environment, over our own keys in the repository's `.env`. The rest of that file belongs to the user's project,
 * and must not change how this program or its agents behave. Only the environment is ever passed to a child.
 */
export const keysFor = (checkout: Checkout): Env => ({ ...dotEnvKeys(checkout).keys, ...checkout.env });

type SecretSettings = Pick<Settings, "agents" | "copy"> | null;

/** The run's secret values: from the environment, env files, agents' profiles, the `copy` files and git's config. */
export function secretsAround(checkout: Checkout, settings: SecretSettings): string[] {
  const { root, env, config = [], envFiles = [], publicValues = [] } = checkout;
  const found = new Set([
    ...secretsIn(env, readDotEnv(root), ...Object.values(settings?.agents ?? {}).map((profile) => profile.env ?? {})),
    ...secretsInFiles(root, settings?.copy ?? []),
    ...secretsInFiles(root, envFiles),
    ...secretsInGitConfig(config),
  ]);
  return [...found].filter((value) => isWorthMasking(value) && !publicValues.includes(value));
}

export const maskFor = (checkout: Checkout, settings: SecretSettings): Mask =>
  maskOf(secretsAround(checkout, settings));

/** Writes nothing until it is given a secret to keep. */
export function openVault(workspace: Workspace, checkout: Checkout, settings: SecretSettings): Vault {
  const save = (secrets: Record<string, string>) => saveLocalFacts(workspace, { secrets });
  const { secrets = {}, publicValues = [] } = readLocalFacts(workspace);
  return new Vault(secretsAround({ ...checkout, publicValues }, settings), secrets, save, checkout.maskDecrypted);
}

/** The top of the repository that the run works on. */
export const repositoryPathOf = (workspace: Workspace): string =>
  readLocalFacts(workspace).repo ?? checkoutRoot(workspace.path);

/** For a run that is known by its workspace alone. */
export const maskOfRun = (workspace: Workspace, { state }: Tree, env: Env): Mask =>
  openVault(workspace, { root: repositoryPathOf(workspace), env }, state.settings).mask;
