import { expect, test } from "@jest/globals";
import { acpAgent } from "../backends/acp-agent.js";
import { madeUp } from "../rig/made-up-secrets.js";
import { Scratch, writeFiles } from "../rig/scratch.js";

const NAMES = "ANTHROPIC_API_KEY OPENAI_API_KEY GATEWAY_KEY AWS_SECRET_ACCESS_KEY STRIPE_SECRET_KEY NPM_TOKEN".split(
  " ",
);

test.each([
  ["claude-agent-acp", {}, ["ANTHROPIC_API_KEY"]],
  [
    "claude-agent-acp",
    { ".claude/settings.json": { env: { CLAUDE_CODE_USE_BEDROCK: "1" } } },
    ["ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY"],
  ],
  [
    "codex-acp",
    { ".codex/config.toml": '[model_providers.mine]\nenv_key = "GATEWAY_KEY"\n# env_key = "NPM_TOKEN"\n' },
    ["OPENAI_API_KEY", "GATEWAY_KEY"],
  ],
])("%s, with the settings %j, gets %j and no other key", async (program, settings, expected) => {
  const box = new Scratch();
  writeFiles(box.home, settings);
  const agent = await acpAgent(box, program, {});
  box.writePlan(["one"]);
  const env = Object.fromEntries(NAMES.map((name) => [name, madeUp(name)]));

  expect(await box.cli(["run", "job"], { env })).toMatchObject({ code: 0 });
  expect(NAMES.filter((name) => name in agent.of("one")[0].env)).toEqual(expected);
});
