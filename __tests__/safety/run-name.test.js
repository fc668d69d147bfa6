import { expect, test } from "@jest/globals";
import { madeUp } from "../rig/made-up-secrets.js";
import { Scratch } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";

test("a secret in the goal is no part of the run's name, which its branches would publish", async () => {
  const box = new Scratch();
  const password = madeUp("in the goal", 16);
  box.write({ "api/.env.local": `DB_PASSWORD=${password}\n` });
  const agent = await scriptedAgent(box, {});
  const { stdout } = await box.cli(["kickoff", `Log in with ${password}`, "--wait", "--json", ...agent.flags]);
  expect(JSON.parse(stdout).rootSlug).toBe("log-in-with-redacted");
});
