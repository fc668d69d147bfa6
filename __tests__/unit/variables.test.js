import { expect, test } from "@jest/globals";
import { providerKeys } from "../../scripts/backends/local/provider-keys.ts";
import { checkEnvironment } from "../../scripts/util/secrets.ts";
import { base64, madeUp, webhook, withPassword } from "../rig/made-up-secrets.js";

const SECRET = madeUp("variable");
const all = (names) => Object.fromEntries(names.split(" ").map((name) => [name, SECRET]));

const SECRETS = {
  ...all("STRIPE_SECRET_KEY NPM_TOKEN AWS_SECRET_ACCESS_KEY MYSQL_PWD PGPASSWORD npm_config__auth DOCKER_AUTH_CONFIG"),
  TEAM_WEBHOOK_URL: `https://chat.example/${SECRET}`,
  NOTIFY: webhook(SECRET),
  DATABASE_URL: withPassword("postgres", SECRET, "db/app"),
  MAIN_DB: `Server=db;Pwd=${SECRET}`,
};

const TOOLCHAIN = {
  PWD: "/work",
  JAVA_HOME: "/opt/java",
  JAVA_TOOL_OPTIONS: "-Djavax.net.ssl.trustStorePassword=changeit",
  HTTPS_PROXY: withPassword("http", SECRET, "proxy:3128"),
  no_proxy: "localhost",
  GOPROXY: "https://mirror.example/go,direct",
  npm_config_registry: "https://mirror.example/npm/",
  npm_config_always_auth: "true",
  NODE_EXTRA_CA_CERTS: "/etc/ca.pem",
  SSL_CERT_FILE: "/etc/ca.pem",
  TEST_DATABASE_URL: "postgres://localhost/test",
};

test("a check gets what toolchains need, and a secret only if passEnv names it", () => {
  expect(checkEnvironment({ ...SECRETS, ...TOOLCHAIN }, [])).toEqual(TOOLCHAIN);
  expect(checkEnvironment(SECRETS, Object.keys(SECRETS))).toEqual(SECRETS);
});

test("a mirror's address loses only its password, so that no tool falls back on the public registry", () => {
  const env = { PIP_INDEX_URL: withPassword("https", SECRET, "mirror.example/simple") };
  expect(checkEnvironment(env, [])).toEqual({ PIP_INDEX_URL: "https://mirror.example/simple" });
});

test("git's settings in the environment lose those with a secret, and stay well formed", () => {
  const env = {
    GIT_CONFIG_COUNT: "2",
    GIT_CONFIG_KEY_0: "http.extraHeader",
    GIT_CONFIG_VALUE_0: `Authorization: Basic ${base64(`me:${SECRET}`)}`,
    GIT_CONFIG_KEY_1: "core.abbrev",
    GIT_CONFIG_VALUE_1: "12",
  };
  expect(checkEnvironment(env, [])).toEqual({
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: "core.abbrev",
    GIT_CONFIG_VALUE_0: "12",
  });
});

const KEYS = all(
  "ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY OPENROUTER_API_KEY CURSOR_API_KEY AWS_SECRET_ACCESS_KEY GOOGLE_APPLICATION_CREDENTIALS OPENAI_ADMIN_KEY NPM_TOKEN",
);
const USUAL = "ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY OPENROUTER_API_KEY";

test.each([
  ["claude", {}, "ANTHROPIC_API_KEY"],
  ["claude", { CLAUDE_CODE_USE_BEDROCK: "0" }, "ANTHROPIC_API_KEY"],
  ["claude", { CLAUDE_CODE_USE_BEDROCK: "1" }, "ANTHROPIC_API_KEY AWS_SECRET_ACCESS_KEY"],
  ["claude", { CLAUDE_CODE_USE_VERTEX: "1" }, "ANTHROPIC_API_KEY GOOGLE_APPLICATION_CREDENTIALS"],
  ["codex", { CLAUDE_CODE_USE_BEDROCK: "1" }, "OPENAI_API_KEY"],
  ["gemini", { GOOGLE_GENAI_USE_VERTEXAI: "true" }, "GEMINI_API_KEY GOOGLE_APPLICATION_CREDENTIALS"],
  ["cursor", {}, "CURSOR_API_KEY"],
  ["opencode", {}, USUAL],
  [null, {}, USUAL],
  [null, { CLAUDE_CODE_USE_BEDROCK: "1" }, `${USUAL} AWS_SECRET_ACCESS_KEY`],
])("the agent %s, with %j, gets %s", (agent, switches, names) => {
  expect(providerKeys(agent, { ...KEYS, ...switches })).toEqual(all(names));
});
