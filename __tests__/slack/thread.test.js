import { expect, test } from "@jest/globals";
import { Scratch, signal, until } from "../rig/scratch.js";
import { forever, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";
import { CHANNEL, FakeSlack } from "./fake-slack.js";

test("a task's one message says when it is queued, stuck and sent back, and a handoff raises Andon", async () => {
  const slack = await FakeSlack.start();
  const box = new Scratch();
  const mend = signal();
  const agent = await scriptedAgent(box, {
    async a(turn) {
      if (turn.number === 1) return forever();
      if (turn.number === 3) await mend.opened;
      turn.write({ "a.txt": turn.number === 2 ? "bad" : "good" });
      return success() + (turn.number === 3 ? "\n## Andon\nThe spec is wrong.\n" : "");
    },
  });
  const tasks = [
    { name: "a", checks: ["grep good a.txt"] },
    { name: "b", dependsOn: ["a"] },
  ];
  box.writePlan(tasks, { slackChannel: CHANNEL });
  const env = { ...slack.env, SLACK_CHANNEL_ID: "" };
  const stuck = box.start(["run", "job", ...agent.flags], { env: { ...env, ORCHESTRATE_TOOL_CALL_IDLE_MS: "1" } });
  const message = await slack.says(/\*a\* stuck\nDo a\nIts agent has been silent/);
  await slack.says(/\*b\* queued\nDo b\nAfter a/);
  stuck.child.kill("SIGKILL");
  await stuck.done;

  const run = box.start(["resume", "job"], { env });
  await until(() => /\*a\* sent back.*\nDo a\ncheck `?grep good/.test(message.text));
  mend.open();
  await slack.says(/ANDON RAISED by a: The spec is wrong\./);
  await until(() => message.text.includes("*a* accepted"));
  expect(agent.of("b")).toEqual([]);

  await box.cli(["andon", "clear"]);
  expect((await run.done).code).toBe(0);
  expect(slack.saying(/\*a\*/)).toEqual([message]);
});

test("with no token there is one notice and no call, and doctor names a missing invitation", async () => {
  const slack = await FakeSlack.start();
  const box = new Scratch();
  box.writePlan(["a"]);
  const { code, stderr } = await runPlan(box, {}, [], { env: { ...slack.env, SLACK_BOT_TOKEN: "" } });
  expect([code, stderr.match(/Slack: .*/g), slack.calls]).toEqual([0, [expect.stringContaining("off")], []]);

  slack.scopes = ["chat:write"];
  slack.fault = (method) => method === "conversations.history" && "not_in_channel";
  expect(await box.cli(["doctor", "--agent-command", "true"], { env: slack.env })).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/FAIL +slack: .*reactions:read[^]*Type \/invite @orchestrate/),
  });
});
