export type Env = Record<string, string | undefined>;
export type Mask = (text: string) => string;

const SECRET_NAME =
  /(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|PASS|PASSPHRASE|CREDENTIALS?|APIKEY|KEY|PAT|DSN)(_|$)|(TOKEN|SECRET|PASSWORD)$/i;
const NAMES_A_PLACE = /_(FILE|PATH|DIR|URL|ID|NAME)$|^GIT_CONFIG_KEY_/i;
const URL_PASSWORD = /(?<=:\/\/[^\s/:@]{0,200}:)[^\s/@]{1,500}(?=@)/g;

// Shorter values are too often plain words, and masking those would ruin the text.
const MIN_SECRET_CHARS = 8;

const TOKEN_SHAPES = new RegExp(
  [
    /\b(?:xox[abeprs]|xapp)-[\w-]{10,}/,
    /\b(?:gh[opsur]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|npm_[A-Za-z0-9]{30,})/,
    /(?<![\w-])sk-(?:ant-[\w-]{10,}|proj-[\w-]{20,}|[A-Za-z0-9]{20,})/,
    /\b(?:[sr]k_live_\w{16,}|(?:key|crsr)_[a-f0-9]{40,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35})/,
    /(?<![\w-])eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}/,
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s\\]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?/,
    URL_PASSWORD,
  ]
    .map((shape) => shape.source)
    .join("|"),
  "g",
);

/** What only the engine needs. */
const ENGINE_ONLY =
  /^(SLACK_\w*(TOKEN|SECRET)|(GITHUB|GH)_(\w+_)?(TOKEN|PAT)|\w*CURSOR_API_KEY|TEMPORAL_(API_KEY|TLS_\w+))$/;

/** These would point git in a clone back at the user's repository. */
const GIT_LOCATION =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|PREFIX|NAMESPACE)$/;

/** A run started by another run's agent must not hand that agent's identity on. */
const TURN_VARIABLE = /^ORCHESTRATE_(TYPE|TASK|WORKSPACE|TURN|MODEL|ROLE|PLAN|MERGE_REF|USAGE|ARTIFACTS|HOST_TICKET)$/;

export const isSecretName = (name: string): boolean => SECRET_NAME.test(name) && !NAMES_A_PLACE.test(name);

/** Masking such a value would hide nothing, and would garble every sentence that uses the word. */
const PLAIN_WORD = /^\p{L}\p{Ll}{0,13}$/u;

export const MASKED = "[redacted]";
/** Stands for a secret whose value the run keeps; see `Vault`. */
export const PLACEHOLDER = /\[redacted:[0-9a-f]{8}\]/g;

export function secretsIn(...environments: Env[]): string[] {
  return environments
    .flatMap((env) => Object.entries(env))
    .flatMap(([name, value = ""]) => (isSecretName(name) ? [value.trim(), ...value.trim().split(/\r?\n/)] : []));
}

/** Returns the way to replace each of `values`, and whatever has the shape of a secret, in a text. */
export function secretReplacer(values: readonly string[]) {
  const secrets = values.filter((value) => value.length >= MIN_SECRET_CHARS && !PLAIN_WORD.test(value));
  const longestFirst = [...new Set(secrets)].sort((a, b) => b.length - a.length);
  return (text: string, replace: (secret: string) => string): string =>
    longestFirst.reduce((rest, value) => rest.replaceAll(value, replace), text).replace(TOKEN_SHAPES, replace);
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

export function agentEnvironment(env: Env, passEnv: readonly string[]): Env {
  const isPrivate = (name: string) => ENGINE_ONLY.test(name) && !passEnv.includes(name);
  return without(withoutGitLocation(env), (name) => TURN_VARIABLE.test(name) || isPrivate(name));
}

export function checkEnvironment(env: Env, passEnv: readonly string[]): Env {
  const isSecret = (name: string, value: string) => isSecretName(name) || value.search(TOKEN_SHAPES) !== -1;
  return without(agentEnvironment(env, passEnv), (name, value) => isSecret(name, value) && !passEnv.includes(name));
}
