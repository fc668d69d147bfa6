import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { FakeSlack } from "./fake-slack.js";

test("in a run of 200 tasks only trouble gets a message, Slack's rates hold, and the last state is shown", async () => {
  const slack = await FakeSlack.start();
  // Edits are refused until the cord has been polled three times, so a poll that waited for them would never come.
  slack.fault = (method) => method === "chat.update" && slack.callsTo("reactions.get").length < 3 && "limit";
  const box = new Scratch({ identity: false });
  const tasks = Array.from({ length: 200 }, (_none, index) => ({ name: `t${index}`, readonly: true }));
  box.writePlan(tasks);
  const agent = `case $ORCHESTRATE_TASK in t1?) s=blocked;; *) s=success;; esac; printf '## Status\\n%s\\n' $s`;
  const { code, stderr } = await box.cli(["run", "job", "--agent-command", agent], { env: slack.env });

  expect(code).toBe(1);
  expect(stderr).toContain("Slack: nobody may steer this run");
  expect(slack.kickoffs).toMatchObject([
    { text: expect.stringMatching(/190\/200 · failed.*\n190 accepted, 10 blocked$/) },
  ]);
  expect(slack.saying(/^⚠ \*t1\d\* blocked/)).toHaveLength(10);
  expect(slack.messages).toHaveLength(12);
  const mostIn = (method, ms) => {
    const times = slack.callsTo(method).map(({ at }) => at);
    return Math.max(...times.map((start) => times.filter((at) => at >= start && at < start + ms).length));
  };
  expect(mostIn("chat.postMessage", 5000)).toBeLessThanOrEqual(9);
  for (const method of ["chat.update", "reactions.get", "conversations.replies"])
    expect(mostIn(method, 60_000)).toBeLessThanOrEqual(50);
});
