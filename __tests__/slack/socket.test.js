import { expect, test } from "@jest/globals";
import { Scratch, until } from "../rig/scratch.js";
import { blocked, forever, plans, scriptedAgent } from "../rig/scripted-agent.js";
import { APP_TOKEN, DISPATCHER, FakeSlack } from "./fake-slack.js";

test("buttons and replies steer a run for its operators alone, also when they reach another run's socket", async () => {
  const slack = await FakeSlack.start();
  const env = { ...slack.env, SLACK_APP_TOKEN: APP_TOKEN };
  const box = new Scratch();
  box.writePlan(["flaky", "long"], {}, "other");
  const agent = await scriptedAgent(box, {
    _root(turn) {
      if (turn.number === 1) return blocked("Tabs or spaces?");
      return plans(["a"])(turn);
    },
    flaky: (turn) => (turn.number === 1 ? blocked("No database.") : turn.write({ "flaky.txt": "ok" })),
    long: forever,
  });
  const other = box.start(["run", "other", ...agent.flags], { env });
  const otherSocket = await until(() => slack.sockets[0]);
  const job = box.start(["kickoff", "Do the job", "--name", "job", "--review", "--wait", ...agent.flags], { env });
  const socket = await until(() => slack.sockets[1]);
  const [otherKickoff, kickoff] = slack.kickoffs;

  // The thread's first message may tell of a question a moment sooner, but only a reply to the question answers it.
  await slack.says(/The planner has a question[^]*Tabs or spaces/);
  slack.reply(kickoff, DISPATCHER, "Tabs.", otherSocket);
  const plan = await slack.says(/^<@UDISPATCHER> The plan waits for your review/);
  expect(agent.of("_root")[1].prompt).toContain("Tabs.");

  await slack.click(kickoff, "Approve plan", "UOTHER", otherSocket);
  await slack.says(/Sorry, other: .* approve the plan/);
  await slack.click(kickoff, "Pause", "UOTHER", socket);
  await slack.says(/ANDON RAISED by other\./);
  await slack.click(plan, "Approve plan", DISPATCHER, otherSocket);
  await slack.says(/approved the plan/);
  expect(agent.of("a")).toEqual([]);
  await slack.click(kickoff, "Resume", DISPATCHER, socket);
  expect((await job.done).code).toBe(0);
  expect(slack.saying(/Passed on to the planner/)).toHaveLength(1);
  expect(kickoff.blocks.map(({ type }) => type)).toEqual(["section"]);
  expect(box.state("other").andon).toBeUndefined();

  // With the poll out of action, only the socket can tell of a reaction: the new one that follows a refresh.
  slack.fault = (method) => method === "reactions.get" && "hang";
  otherSocket.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
  const fresh = await until(() => slack.sockets[2]);
  slack.react(otherKickoff, "UOTHER", true, fresh);
  await box.event({ type: "andon_raised" }, "other");
  slack.react(otherKickoff, "UOTHER", false, fresh);
  await box.event({ type: "andon_lifted" }, "other");

  await slack.click(await slack.says(/\*flaky\* blocked\n[^]*No database/), "Retry", DISPATCHER, fresh);
  await slack.says(/\*flaky\* accepted/);
  await slack.click(otherKickoff, "Stop", DISPATCHER, fresh);
  await other.done;
  expect(box.outcomes("other")).toEqual({ flaky: "accepted", long: "cancelled" });
  expect(slack.messages.at(-1).text).toContain("The run was stopped by dispatcher.");
  expect(box.state("other").stop.message).toContain("dispatcher (UDISPATCHER)");
});
