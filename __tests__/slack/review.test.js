import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { plans, scriptedAgent } from "../rig/scripted-agent.js";
import { FakeSlack } from "./fake-slack.js";

test("kickoff passes on Slack's warnings, resume approves a plan that waits in Slack, and workers learn of comment", async () => {
  const slack = await FakeSlack.start();
  slack.fault = (method) => method === "apps.connections.open" && "invalid_auth";
  const box = new Scratch();
  const agent = await scriptedAgent(box, { _root: plans(["a"]) });
  const env = { ...slack.env, SLACK_APP_TOKEN: "xapp-1" };
  const { stderr } = await box.cli(["kickoff", "Do the job", "--review", ...agent.flags], { env });
  expect(stderr).toContain("Slack: the bot cannot use SLACK_APP_TOKEN");
  await slack.says(/waits for your review[^]*reply `approve`/);
  expect(await box.cli(["resume"])).toMatchObject({ code: 0, stderr: expect.stringContaining("Approved.") });
  expect(agent.of("a")[0].prompt).toMatch(/Slack thread.*orchestrate\.js'? comment/);
});
