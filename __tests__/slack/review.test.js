import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { blocked, plans, scriptedAgent } from "../rig/scripted-agent.js";
import { DISPATCHER, FakeSlack } from "./fake-slack.js";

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
  expect(slack.saying(/^Test approved the plan\.$/)).toHaveLength(1);
  expect(agent.of("a")[0].prompt).toMatch(/Slack thread.*orchestrate\.js'? comment/);
});

test("a solo worker's questions each take a plain reply, also one that was made while no engine ran", async () => {
  const slack = await FakeSlack.start();
  const box = new Scratch();
  const agent = await scriptedAgent(box, {
    "*": (turn) => (turn.number < 3 ? blocked(`Question ${turn.number}?`) : turn.write({ a: "a" })),
  });
  const { env } = slack;
  expect(
    (await box.cli(["kickoff", "Do it", "--solo", "--wait", ...agent.flags], { env: { ...env, CI: "1" } })).code,
  ).toBe(3);
  slack.reply(slack.kickoffs[0], DISPATCHER, "The first.");
  const run = box.start(["resume"], { env });
  await slack.says(/The worker has a question[^]*Question 2/);
  slack.reply(slack.kickoffs[0], DISPATCHER, "The second.");
  expect((await run.done).code).toBe(0);
  expect(agent.turns[2].prompt).toMatch(/The first\.[^]*The second\./);
});
