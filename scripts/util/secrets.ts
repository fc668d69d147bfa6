// Masking, and which variables reach a program that a run starts.
import { secretsInGitConfig, secretsInVariable } from "./secret-sources.ts";
import { secretFinder } from "./secret-spans.ts";

export { isSecretName } from "./secret-sources.ts";

export type Env = Record<string, string | undefined>;
export type Mask = (text: string) => string;

/** What only the engine needs. */
const ENGINE_ONLY =
  /^(SLACK_\w*(TOKEN|SECRET)|(GITHUB|GH)_(\w+_)?(TOKEN|PAT)|\w*CURSOR_API_KEY|TEMPORAL_(API_KEY|TLS_\w+)|ORCHESTRATE_GIT_(USER\w*|PASSWORD))$/;

/** These would point git in a clone back at the user's repository. */
const GIT_LOCATION =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|PREFIX|NAMESPACE)$/;

/** A run started by another run's agent must not hand that agent's identity on. */
const TURN_VARIABLE = /^ORCHESTRATE_(TYPE|TASK|WORKSPACE|TURN|MODEL|ROLE|PLAN|MERGE_REF|USAGE|ARTIFACTS|HOST_TICKET)$/;

export const MASKED = "[redacted]";
/** Stands for a secret whose value the run keeps; see `Vault`. */
export const PLACEHOLDER = /\[redacted:[0-9a-f]{8}\]/g;

export const secretsIn = (...environments: Env[]): string[] =>
  environments.flatMap((env) => Object.entries(env)).flatMap(([name, value = ""]) => secretsInVariable(name, value));

/** Returns the way to replace each of `values`, and whatever has the shape of a secret, in a text. */
export function secretReplacer(values: readonly string[]) {
  const find = secretFinder(values);
  const once = (text: string, replace: (secret: string) => string): string => {
    let [result, done] = ["", 0];
    for (const [start, end] of find(text)) {
      result += text.slice(done, start) + replace(text.slice(start, end));
      done = end;
    }
    return result + text.slice(done);
  };
  return (text: string, replace: (secret: string) => string): string => {
    const replaced = once(text, replace);
    // A token that stood hard against another secret has only now got the edge that its shape needs.
    return replaced === text ? text : once(replaced, replace);
  };
}

export function maskOf(values: readonly string[]): Mask {
  const replaceSecrets = secretReplacer(values);
  return (text) => replaceSecrets(text.replace(PLACEHOLDER, MASKED), () => MASKED);
}

export const createMask = (...environments: Env[]): Mask => maskOf(secretsIn(...environments));

// For what is printed or sent as JSON. Programs read its names and commits, and a secret that equals one is public already.
const IDENTITY_KEYS = new Set(
  "type task tasks name parent verifies dependsOn rootSlug branch ref startingRef startingCommit commit head start before digest id phase status outcome handoffPath others drafts subject".split(
    " ",
  ),
);

export function stringifyMasked(value: unknown, mask: Mask, indent?: number): string {
  function replace(this: unknown, key: string, item: unknown): unknown {
    // A check's name is its shell line, which is text like any other.
    const isIdentity = IDENTITY_KEYS.has(key) && !(typeof item === "string" && /[\s=]/.test(item));
    if (Array.isArray(this) || isIdentity) return item;
    if (Array.isArray(item)) return item.map((entry: unknown) => (typeof entry === "string" ? mask(entry) : entry));
    return typeof item === "string" ? mask(item) : item;
  }
  return JSON.stringify(value, replace, indent);
}

const without = (env: Env, drop: (name: string, value: string) => boolean): Env =>
  Object.fromEntries(Object.entries(env).filter(([name, value]) => !drop(name, value ?? "")));

export const withoutGitLocation = (env: Env): Env => without(env, (name) => GIT_LOCATION.test(name));

/** All that an agent's profile may ask for by name. */
export const withoutEngineKeys = (env: Env, passEnv: readonly string[]): Env =>
  without(
    withoutGitLocation(env),
    (name) => TURN_VARIABLE.test(name) || (ENGINE_ONLY.test(name) && !passEnv.includes(name)),
  );

/** Without its proxy a program reaches nothing, so the proxy's password goes with it. */
const PROXY = /(^|_)(https?|all|ftp)_proxy$|^npm_config_proxy$/i;
/** Without its mirror's address a tool would fetch from the public registry, so only the password goes. */
const MIRROR = /INDEX|REGISTRY|MIRROR|^GOPROXY$/i;
const GIT_SETTING = /^GIT_CONFIG_(COUNT|(KEY|VALUE)_\d+)$/;

/** Git refuses to start if one of its numbered settings is missing. */
function gitSettingsIn(env: Env, passEnv: readonly string[]): Env {
  if (!env.GIT_CONFIG_COUNT) return {};
  const kept: [string, string][] = [];
  for (let index = 0; index < Number(env.GIT_CONFIG_COUNT) && env[`GIT_CONFIG_KEY_${index}`]; index++) {
    const setting: [string, string] = [env[`GIT_CONFIG_KEY_${index}`] ?? "", env[`GIT_CONFIG_VALUE_${index}`] ?? ""];
    if (passEnv.includes(`GIT_CONFIG_VALUE_${index}`) || secretsInGitConfig([setting]).length === 0) kept.push(setting);
  }
  const numbered = kept.map(([key, value], at) => ({
    [`GIT_CONFIG_KEY_${at}`]: key,
    [`GIT_CONFIG_VALUE_${at}`]: value,
  }));
  return Object.assign({ GIT_CONFIG_COUNT: String(kept.length) }, ...numbered) as Env;
}

/** For `setup` and checks: no secret but those that `passEnv` names. */
export function checkEnvironment(env: Env, passEnv: readonly string[]): Env {
  const passed = Object.entries(withoutEngineKeys(env, passEnv)).flatMap(([name, value]): [string, string][] => {
    if (value === undefined || GIT_SETTING.test(name)) return [];
    if (passEnv.includes(name) || PROXY.test(name)) return [[name, value]];
    const plain = MIRROR.test(name) ? value.replace(/(?<=https?:\/\/)[^\s/@]+@/g, "") : value;
    return secretsInVariable(name, plain).length > 0 ? [] : [[name, plain]];
  });
  return { ...Object.fromEntries(passed), ...gitSettingsIn(env, passEnv) };
}
