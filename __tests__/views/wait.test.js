// What an IDE's agent can tell its user while a run goes on.
import { expect, test } from "@jest/globals";
import { Scratch, signal } from "../rig/scratch.js";
import { scriptedAgent, success } from "../rig/scripted-agent.js";
import { FakeSlack } from "../slack/fake-slack.js";

test("each `wait` tells what is new once, and `inspect` answers at once for a silent agent", async () => {
  const box = new Scratch();
  const slack = await FakeSlack.start();
  const mayFinish = signal();
  const agent = await scriptedAgent(box, {
    _root(turn) {
      if (turn.number > 1) return success("The docs stay as they are.");
      turn.writePlan([
        { name: "a", checks: ["grep good a.txt"] },
        { name: "b", dependsOn: ["a"] },
      ]);
    },
    a: (turn) => turn.write({ "a.txt": turn.number === 1 ? "bad\n" : "good\n" }),
    b: (turn) => mayFinish.opened.then(() => turn.write({ "b.txt": "b\n" })),
  });
  const started = await box.cli(["kickoff", "Do the job", "--name", "job", ...agent.flags], { env: slack.env });
  const { slackUrl } = JSON.parse(started.stdout);
  expect(slackUrl).toMatch(/archives\/\w+\/p\d+$/);
  await agent.reaches("b");

  const wait = (...flags) => box.cli(["wait", "--max-runtime-sec", "1", ...flags]);
  const [first, inspected] = await Promise.all([wait(), box.cli(["inspect", "job", "b"])]);
  expect(first).toMatchObject({ code: 100, stderr: "" });
  expect(first.stdout).toMatch(/^orchestrate\[job\]: [^]*To wait for its answer: orchestrate wait job\n/);
  expect(first.stdout.split("Since the last wait:\n")[1].split("\n")).toEqual([
    `- Slack thread: ${slackUrl}`,
    "- planned: a, b",
    expect.stringMatching(/^- sent back: a: .*grep good a\.txt/),
    "- landed: a (1 file, +1 -0)",
    "",
  ]);
  expect(JSON.parse(inspected.stdout).summary).toMatch(/^b began its turn 1 .* ago, and has said nothing yet/);

  await box.cli(["steer", "job", "Leave the docs alone"]);
  await box.event({ type: "steers_answered" });
  expect(JSON.parse((await wait("--json")).stdout)).toMatchObject({
    status: "running",
    slackUrl,
    news: [expect.stringMatching(/^the planner answers Test's "Leave the docs alone": .*The docs stay as they are\./)],
  });

  await box.cli(["steer", "job", "And the tests", "--wait"]);
  const again = (await wait()).stdout;
  expect([again.match(/Leave the docs/g), again.match(/And the tests/g)]).toEqual([null, ["And the tests"]]);

  mayFinish.open();
  const last = await box.cli(["wait"]);
  expect(last).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\norchestrate summary \(job\): succeeded/) });
  expect(last.stderr).not.toContain("Since the last wait");
});
