import { expect, test } from "@jest/globals";
import { Scratch, until } from "../rig/scratch.js";
import { plans, scriptedAgent } from "../rig/scripted-agent.js";
import { FakeSlack } from "../slack/fake-slack.js";
import { GitHub } from "./github.js";

const LINK = "<https://github.com/acme/shop/pull/1>";

async function setUp(script = {}) {
  const box = new Scratch();
  const [github, slack] = [await GitHub.start(box), await FakeSlack.start()];
  const agent = await scriptedAgent(box, {
    _root(turn) {
      const { tasks } = turn.readPlan();
      const wanted = turn.prompt.includes("is reopened") ? "mend" : "a";
      if (!tasks.some(({ name }) => name === wanted) && tasks.length < 2) turn.writePlan([...tasks, wanted]);
    },
    ...script,
  });
  const env = { ...github.env, ...slack.env };
  const kickoff = ["kickoff", "Do the job", "--name", "job", "--wait", "--check", "test -f a.txt", ...agent.flags];
  return { github, slack, kickoff, start: (...args) => box.start(args, { env }) };
}

test("with --pr, the closing message leads to the pull request, and gives the grade and the checks", async () => {
  const { slack, kickoff, start } = await setUp();
  expect((await start(...kickoff, "--pr").done).code).toBe(0);
  expect(slack.saying(/The run succeeded/).map(({ text }) => text.split("\n").slice(1, 4))).toEqual([
    [
      `*To review its pull request:* ${LINK}`,
      expect.stringMatching(/^\*Grade: proven/),
      "*Checks:* `test -f a.txt` passed",
    ],
  ]);
  expect(slack.transcript).not.toMatch(/git (pull|merge)/);
});

test("the thread shows a run that is shipped and followed, and tells when all is green", async () => {
  const { github, slack, kickoff, start } = await setUp();
  let cli = start(...kickoff, "--follow");
  expect((await slack.says(/The run is shipped as 1 commit/)).text).toContain(LINK);
  const [head] = slack.kickoffs;
  await until(() => head.text.includes("⏳ Following pull request #1"));

  cli.child.kill("SIGKILL");
  await cli.done;
  await start("status").done;
  expect(head.text).toMatch(/Nothing is following pull request #1.*\n.*`orchestrate follow job`/);
  cli = start("follow", "job");
  await until(() => head.text.includes("⏳ Following pull request #1"));

  // No engine runs between rounds.
  slack.reply(head, "USTRANGER", "status?");
  await until(() => slack.messages.at(-1).text.includes("⏳ Following pull request #1"), "the status");
  slack.reply(head, "UDISPATCHER", "<@UBOT> pause: hold on");
  await slack.says(/ANDON RAISED/);
  await github.looked();
  slack.reply(head, "UDISPATCHER", "<@UBOT> resume");
  await slack.says(/ANDON CLEARED/);
  expect(slack.saying(/andon raised/i)).toHaveLength(1);
  slack.reply(head, "UDISPATCHER", "<@UBOT> rename it");
  expect((await slack.says(/nothing changed/)).text).toContain("https://github.com/acme/shop/pull/1");

  github.runWorkflow({ test: "FAIL price\nexpected 3, got 2" });
  await slack.says(/^Round 1 of/);
  await slack.says(/pushed/i);
  github.runWorkflow({ test: null });
  expect((await slack.says(/^<@UDISPATCHER> ✅/)).text).toContain(`${LINK}\n*Grade: proven.*`);
  github.merge();
  expect((await cli.done).code).toBe(0);

  if (process.env.SHOW_THREAD) process.stdout.write(`${slack.transcript}\n`);
  expect([head.text, slack.messages.at(-1).text]).toEqual([
    expect.stringContaining("2/2 · merged"),
    "🎉 Pull request #1 was merged.",
  ]);
  expect(slack.saying(/The run (is shipped|succeeded)|resumed/)).toHaveLength(1);
  expect(slack.saying(/nothing changed/)).toHaveLength(1);
}, 600_000);

test("a finding leads to its diff, and a round that fails is told once, with the command that goes on", async () => {
  const { github, slack, kickoff, start } = await setUp({
    _root: (turn) => (turn.prompt.includes("is reopened") ? "## Status\npartial\n" : plans(["a"])(turn)),
    a: (turn) => turn.write({ "a.txt": "a", ".github/workflows/ci.yml": "on: push\n" }),
  });
  const cli = start(...kickoff, "--follow");
  expect((await slack.says(/The run is shipped/)).text).toMatch(/git diff \w+ \w+ -- :\/\.github\/workflows\/ci\.yml/);
  await until(() => slack.kickoffs[0].text.includes("⏳ Following pull request #1"));
  github.runWorkflow({ test: "FAIL price" });
  expect((await cli.done).code).toBe(1);
  const [, ...pings] = slack.saying(/^<@UDISPATCHER>/).map(({ text }) => text);
  expect(pings).toEqual([expect.stringMatching(/Round 1 failed[^]*`orchestrate follow job`/)]);
});
