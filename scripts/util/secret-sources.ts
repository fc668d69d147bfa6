// Which parts of a variable, a file or git's config are secret.
import { unescape } from "node:querystring";
import { isWorthMasking, shapesIn } from "./secret-spans.ts";

const SECRET_NAME =
  /(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|PASS|PASSPHRASE|CREDENTIALS?|APIKEY|KEY|PAT|DSN)(_|$)|(TOKEN|SECRET|PASSWORD|SSHPASS|SMTPPASS|_PWD|(^|_)AUTH(_CONFIG)?)$/i;
const NAMES_A_PLACE = /_(FILE|PATH|DIR|URL|ID|NAME)$|^GIT_CONFIG_KEY_/i;
/** Whoever knows such an address can post to it. */
const WEBHOOK_NAME = /WEB_?HOOK(_UR[LI])?$/i;
const SWITCH = /^(0|1|true|false)$/i;

export const isSecretName = (name: string): boolean =>
  (SECRET_NAME.test(name) && !NAMES_A_PLACE.test(name)) || WEBHOOK_NAME.test(name);

/** For a key in a file, such as `apiKey` or `signing.password`. One that is just `key` mostly names something. */
const isSecretKey = (key: string): boolean =>
  key.toLowerCase() !== "key" && isSecretName(key.replace(/(?<=[a-z])(?=[A-Z])|[.-]/g, "_"));

const groupsIn = (text: string, pattern: RegExp): string[] =>
  Array.from(text.matchAll(pattern), (match) => match.findLast(Boolean) ?? "");

/** A connection string's password, one in Go's form of address, and a token in the place of a URL's user. */
const CREDENTIAL =
  /(?:^|[;?&\s])(?:password|pwd)=([^;&\s$]+)|^[\w.-]{1,200}:(\S{1,500})@(?:tcp|unix)\(|\bhttps?:\/\/([\w.~%-]{20,500})(?::x-oauth-basic|:)?@/gi;

const shapedParts = (text: string): string[] => shapesIn(text).map((span) => text.slice(...span));

/** The secret, and the parts of it that a program may print alone. */
function withParts(secret: string): string[] {
  const lines = secret.split(/\r?\n|\\n/).map((line) => line.trim());
  const pair = /^[A-Za-z0-9+/]+=*$/.test(secret) ? Buffer.from(secret, "base64").toString() : "";
  const password = /^[!-9;-~]*:([ -~]+)$/.exec(pair)?.[1];
  const lastOfPath = /\/([\w-]{16,})$/.exec(secret)?.[1];
  const parts = [secret, unescape(secret), ...lines.filter((line) => !/^(-----|[{}[\]"])/.test(line))];
  return [...new Set([...parts, password ?? secret, (/^(https?:|T\w+\/B)/.test(secret) && lastOfPath) || secret])];
}

/** Empty if it holds no secret. What it gives may be too plain to mask. */
export function secretsInVariable(name: string, given: string): string[] {
  const value = given.trim();
  const isNamed = isSecretName(name) && value !== "" && !SWITCH.test(value);
  const inJson = value.startsWith("{") ? assignedIn(value, QUOTED) : [];
  return [...(isNamed ? [value] : []), ...inJson, ...shapedParts(value), ...groupsIn(value, CREDENTIAL)].flatMap(
    withParts,
  );
}

const KEY = String.raw`(?<![\w.-])([\w.-]{1,100})["']?[ \t]{0,40}(?:=>|[:=])[ \t]{0,40}`;
const QUOTED = new RegExp(String.raw`${KEY}(?:"([^"\n]*)"|'([^'\n]*)')`, "g");
const BARE = new RegExp(String.raw`${KEY}([^\s"'{[<!&*|>][^\s]*)`, "g");
const ELEMENT = /<([\w.-]{1,100})>([^<\s]+)</g;

/** Values of secret keys. One with spaces is taken for a label. */
function assignedIn(text: string, pattern: RegExp, counts = (_key: string, _value: string) => true): string[] {
  return Array.from(text.matchAll(pattern)).flatMap(([, key = "", ...values]) => {
    const value = values.find(Boolean) ?? "";
    return value && isSecretKey(key) && !/\s/.test(value) && counts(key, value) ? [value] : [];
  });
}

/** There, a value without quotation marks is an expression. */
const SOURCE_CODE = /\.([cm]?[jt]sx?|py|rb|php|go|rs|java|kts?|cs|exs?)$/;
const looksRandom = (value: string) => /^[\w+=-][\w+/=-]{19,}$/.test(value) && /\d[a-z]+\d+[a-z]/i.test(value);

const ENV_FILE = /(^|\/)(\.env(rc)?(\.[^/]*)?|[^/]+\.env|\.dev\.vars(\.[^/]*)?)$/;
const TEMPLATE = /[./](example|sample|template|dist|defaults)(\.env)?$/;

/** One that sets a project's variables, and is no template for such a file. */
export const isEnvFile = (path: string): boolean => ENV_FILE.test(path) && !TEMPLATE.test(`/${path}`);

/** One that is there to hold passwords, which need not look like any. */
export const isPasswordFile = (path: string): boolean =>
  isEnvFile(path) || /(^|\/)\.(netrc|pgpass|git-credentials)$/.test(path);

function loginsIn(path: string, text: string): string[] {
  if (/(^|\/)[._]netrc$/.test(path)) return groupsIn(text, /\bpassword\s+(\S+)/g);
  return path.endsWith("pgpass") ? groupsIn(text, /^(?:[^:\n]*:){4}(.+)$/gm) : [];
}

/** In capitals, with `_` between its words. `TOKEN_TTL` is only about a secret. */
const NAMES_THE_SECRET =
  /(TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|PWD|PAT|KEY|KEY_BASE)(_(PROD|PRODUCTION|STAGING|LIVE|DEV|\d+))?$/;
const FOR_BROWSERS = /PUBLIC|PUBLISHABLE|_ANON_|_SITE_KEY|^(VITE|REACT_APP|VUE_APP|GATSBY)_/;
/** A path, an address, a secret store's reference, or what dotenvx or SOPS has encrypted. */
const KEPT_ELSEWHERE = /^([~.]*\/[\w.-]+\/|\$[A-Z_]+\/|\w+:\/\/|arn:|encrypted:|ENC\[)/;
/** What people put in the place of a real password. */
const STAND_IN = /^\D*$|^\d*$|test|example|dummy|fake|local|change|secret|passw/i;
const FOR_TESTS = /(^|[./_-])(tests?|testing|testdata|fixtures?|spec|e2e)([./_-]|$)/;

/** Those that need no known shape to stop a push. Fewer than `secretsInFile` gives, since masking too much costs little. */
export function passwordsIn(path: string, text: string): string[] {
  if (!isPasswordFile(path) || FOR_TESTS.test(path)) return [];
  const counts = (key: string, value: string) => {
    const name = key.toUpperCase().replace(/[.-]/g, "_");
    const word = NAMES_THE_SECRET.exec(name)?.[1];
    // A short key is more often a cache's or a project's.
    return !!word && (word !== "KEY" || value.length >= 20) && !FOR_BROWSERS.test(name) && !KEPT_ELSEWHERE.test(value);
  };
  const found = [assignedIn(text, QUOTED, counts), assignedIn(text, BARE, counts), loginsIn(path, text)];
  return found.flat().filter((value) => isWorthMasking(value) && !STAND_IN.test(value));
}

export function secretsInFile(path: string, text: string): string[] {
  const name = path.split("/").at(-1) ?? "";
  const whole = text.trim();
  const found = [
    shapedParts(text),
    assignedIn(text, QUOTED),
    assignedIn(text, ELEMENT),
    SOURCE_CODE.test(name) ? [] : assignedIn(text, BARE),
    ENV_FILE.test(name) || name === "env" ? groupsIn(text, /=["']?([^\s"']+)/g).filter(looksRandom) : [],
    loginsIn(name, text),
    looksRandom(whole) || (isSecretKey(name) && !/\s/.test(whole)) ? [whole] : [],
  ];
  return found.flat().flatMap(withParts).filter(isWorthMasking);
}

export function secretsInGitConfig(config: readonly (readonly [key: string, value: string])[]): string[] {
  return config.flatMap(([key, value]) => {
    const name = key.split(".").at(-1) ?? "";
    // A key may hold an address, as in `url.<address>.insteadOf`.
    const found = [...secretsInVariable("", key), ...secretsInVariable(name, value)];
    const isCredential = name === "extraheader" && /^[\w-]*(auth|token|key|secret|cookie)[\w-]*:/i.test(value);
    return isCredential ? [...found, ...withParts(value.trim().split(/[\s:]/).at(-1) ?? "")] : found;
  });
}
