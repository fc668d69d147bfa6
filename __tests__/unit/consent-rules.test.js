import { expect, test } from "@jest/globals";
import { completeSettings, yieldingTo } from "../../scripts/backends/registry.ts";
import { keepsCommitsPrivate } from "../../scripts/model/run-rules.ts";
import { grantsIn, grantText } from "../../scripts/runs/grants.ts";
import { keysInDotEnv } from "../../scripts/store/dot-env.ts";
import { layerSettings } from "../../scripts/model/settings.ts";

const keys = (...layers) => grantsIn(...layers).map(({ key }) => key);

test.each([
  ["passEnv", { passEnv: ["X"] }],
  ["copy", { copy: [".env"] }],
  ["agents", { agents: { claude: { env: { ANTHROPIC_BASE_URL: "x" } } } }],
  ["agentCommand", { agentCommand: "x" }],
  ["backend", { backend: "cursor" }],
  ["host", { host: "cloud" }],
  ["temporal.address", { temporal: { address: "x:1" } }],
  ["slack.channel", { slack: { channel: "C1" } }],
  ["slack.operators", { slack: { operators: ["U1"] } }],
  ["limits.maxCostUsd", { limits: { maxCostUsd: 101 } }],
  ["limits.maxCostUsd", { limits: { maxCostUsd: "none" } }],
])("%s needs consent, unless a later layer sets it", (key, file) => {
  expect(keys(file)).toEqual([key]);
  expect(keys(file, file)).toEqual([]);
});

test("what hands nothing over needs no consent", () => {
  const file = { backend: "local", host: "local", agent: "claude", passEnv: [], agents: {}, setup: "x", checks: ["x"] };
  expect(keys({ ...file, limits: { maxCostUsd: 100 } })).toEqual([]);
  expect(keys({ agentCommand: "x" }, { agent: "claude" })).toEqual([]);
});

test("a value is shown whole, on one line, with nothing that could hide", () => {
  const value = `a\n\u009b\u200b\u0430${"x".repeat(5000)}`;
  const text = grantText({ key: "k", value });
  expect(text).toMatch(/^[ -~]+$/);
  expect(JSON.parse(text.slice(3))).toBe(value);
});

test.each([
  [{ agentCommand: "x" }, { backend: "cursor", host: "cloud" }, ["local", undefined]],
  [{ agent: "codex" }, { backend: "temporal" }, ["local", undefined]],
  [{ host: "cloud" }, { backend: "local" }, ["cursor", "cloud"]],
  [{ backend: "temporal" }, { host: "cloud" }, ["temporal", undefined]],
  [{}, { backend: "cursor", host: "cloud" }, ["cursor", "cloud"]],
])("the flags %j win over the file %j", (given, file, place) => {
  const { settings } = completeSettings(layerSettings(yieldingTo(given, file), given));
  expect([settings.backend, settings.host]).toEqual(place);
});

test("only a backend that nobody chose keeps commits private", () => {
  const facts = { keys: { CURSOR_API_KEY: "k" }, hasRemote: true };
  const chosen = [{}, { push: true }, { backend: "cursor" }, { host: "cloud" }, { agent: "claude" }];
  expect(chosen.filter((one) => keepsCommitsPrivate(completeSettings(one, facts).settings))).toEqual([{}]);
});

test(".env gives Slack and GitHub tokens only under our names, and never outranks the environment", () => {
  const projects = { SLACK_BOT_TOKEN: "theirs", SLACK_CHANNEL_ID: "C1", GH_TOKEN: "theirs", PATH: "/x" };
  expect(keysInDotEnv({ ...projects, CURSOR_API_KEY: "k" }, { GH_TOKEN: "mine" })).toEqual({
    keys: { CURSOR_API_KEY: "k" },
    passedOver: ["SLACK_CHANNEL_ID", "SLACK_BOT_TOKEN"],
  });
  expect(keysInDotEnv({ ...projects, ORCHESTRATE_SLACK_BOT_TOKEN: "ours" }, {})).toEqual({
    keys: { SLACK_BOT_TOKEN: "ours", SLACK_CHANNEL_ID: "C1" },
    passedOver: ["GH_TOKEN"],
  });
});
