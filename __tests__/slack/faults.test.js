import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "@jest/globals";
import { diagnoseSlack, SCOPES } from "../../scripts/slack/diagnose.ts";
import { Scratch, signal, until } from "../rig/scratch.js";
import { forever, plans, runPlan, scriptedAgent } from "../rig/scripted-agent.js";
import { CHANNEL, FakeSlack } from "./fake-slack.js";

test("lost answers and a kill in the middle of a post leave one message for the run and one for each task", async () => {
  const slack = await FakeSlack.start();
  const box = new Scratch();
  const { env } = slack;
  const agent = await scriptedAgent(box, {
    _root: plans([{ name: "sub", type: "subplanner" }]),
    sub: plans(["x"]),
    "sub.x": (turn) => (turn.number === 1 ? forever() : turn.write({ "x.txt": "x" })),
  });
  const first = box.start(["kickoff", "Do the job", "--name", "job", "--wait", ...agent.flags], { env });
  slack.fault = async (method, { username }) => {
    if (method !== "chat.postMessage") return;
    if (username === "sub.x") {
      await agent.reaches("sub.x");
      first.child.kill("SIGKILL");
    }
    return "lose";
  };
  await first.done;
  const [kickoff] = slack.kickoffs;
  await slack.says(/\*sub\.x\*/);

  // With no engine, a required comment outlasts a refusal and a best-effort one says that it failed.
  slack.fault = (method) => method === "chat.postMessage" && "not_in_channel";
  const required = ["comment", "--criticality", "required", "Keep this"];
  for (const options of [{ env }, {}])
    expect(await box.cli(required, options)).toMatchObject({
      code: 0,
      stdout: `queued required comment on slack:C1:${kickoff.ts}\n`,
    });
  expect(await box.cli(["comment", "Drop this"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not posted"),
  });
  box.write({ "notes.txt": "notes" });
  expect((await box.cli(["comment", "--criticality", "required", "--file", "notes.txt"])).stdout).toMatch(/^queued/);

  // The posts to look for are then not on the thread's first page.
  for (let count = 0; count < 30; count++) slack.reply(kickoff, "UOTHER", "chatter");
  slack.fault = (method) => ["chat.postMessage", "files.completeUploadExternal"].includes(method) && "lose";
  expect((await box.cli(["resume"], { env })).code).toBe(0);
  expect(slack.kickoffs).toHaveLength(1);
  expect(kickoff.text).toContain("2/2 · succeeded");
  const replies = slack.messages.filter(({ thread_ts, user }) => thread_ts && user !== "UOTHER");
  expect(replies.map(({ text }) => text.split("\n")[0]).sort((a, b) => (a < b ? -1 : 1))).toEqual([
    "*Test*: Keep this",
    "*Test*: attached notes.txt",
    expect.stringMatching(/^<@UDISPATCHER> The run succeeded\./),
    "Test resumed the run.",
    "✓ *sub* accepted",
    "✓ *sub.x* accepted",
  ]);
});

test("the run has the same result with Slack down, hanging, rate-limiting, refusing the token or without a channel", async () => {
  const runWith = async (fault, more = {}) => {
    const slack = await FakeSlack.start();
    slack.fault = () => fault;
    const box = new Scratch();
    box.writePlan(["a"]);
    const { code, stderr } = await runPlan(box, {}, [], { env: { ...slack.env, ...more } });
    expect([code, box.resultFiles()]).toEqual([0, ["README.md", "a.txt"]]);
    return { said: stderr.match(/Slack: .*/g), calls: slack.calls };
  };
  const [down, hanging, limited, refused, off] = await Promise.all([
    ...["drop", "hang", "limit", "invalid_auth"].map((fault) => runWith(fault)),
    runWith(undefined, { SLACK_CHANNEL_ID: "" }),
  ]);
  for (const { said } of [down, hanging, limited]) expect(said.at(-1)).toContain("left out of date");
  expect(refused.said).toEqual([expect.stringContaining("invalid_auth. Copy the token again")]);
  expect(off).toEqual({ said: [expect.stringContaining("off (no channel")], calls: [] });
});

test("a slow Slack gets the outcome and the closing message, and does not hold the run for every task's", async () => {
  const slack = await FakeSlack.start();
  slack.fault = (method, { thread_ts }) => {
    if (method !== "chat.postMessage" || !thread_ts) return;
    return slack.kickoffs[0].text.includes("failed") ? sleep(1200) : "service_unavailable";
  };
  const box = new Scratch();
  box.writePlan(["a", ...Array.from({ length: 15 }, (_none, index) => ({ name: `t${index}`, dependsOn: ["a"] }))]);
  const agent = "printf '## Status\\nblocked\\n'";
  const { code, stderr } = await box.cli(["run", "job", "--agent-command", agent], { env: slack.env });
  expect(code).toBe(1);
  expect(slack.saying(/^<@UDISPATCHER> The run failed/)).toHaveLength(1);
  expect(slack.saying(/\*t\d+\* queued/).length).toBeLessThan(15);
  expect(stderr).toContain("left out of date");
});

test("a reaction made while no engine ran holds the first turn; andon clear lifts it, and a new one counts", async () => {
  const slack = await FakeSlack.start();
  const box = new Scratch();
  const { env } = slack;
  const go = signal();
  box.writePlan(["a"]);
  const agent = await scriptedAgent(box, {
    a: (turn) => (turn.number === 1 ? forever() : go.opened.then(() => turn.write({ a: "a" }))),
  });
  const first = box.start(["run", "job", ...agent.flags], { env });
  await Promise.all([agent.reaches("a"), slack.says(/\*a\*/)]);
  first.child.kill("SIGKILL");
  await first.done;
  const [kickoff] = slack.kickoffs;
  slack.react(kickoff, "UOTHER", true);

  const resumed = box.start(["resume"], { env });
  await slack.says(/^<@UDISPATCHER> 🚨 ANDON RAISED by other\./);
  expect(agent.of("a")).toHaveLength(1);
  await box.cli(["andon", "clear", "--note", "Looked"]);
  await Promise.all([agent.reaches("a", 2), slack.says(/ANDON CLEARED by Test: Looked/), slack.polls("reactions.get")]);
  const raises = () => box.events().filter(({ type }) => type === "andon_raised").length;
  expect(raises()).toBe(1);

  await box.cli(["andon", "raise", "--reason", "Wait"]);
  slack.react(kickoff, "UOTHER", false);
  await until(() => kickoff.reactors.includes("UBOT") && box.state().memos["slack.reactors"].length === 0);
  expect(box.state().andon.cords).toMatchObject([{ by: "Test", reason: "Wait" }]);
  slack.react(kickoff, "UOTHER", true);
  await until(() => raises() === 3);
  await box.cli(["andon", "clear"]);
  go.open();
  expect((await resumed.done).code).toBe(0);
  expect(kickoff.reactors).toEqual(["UOTHER"]);
});

test("a plan's own thread is used, and of the messages that it names only those in that thread are edited", async () => {
  const slack = await FakeSlack.start();
  const [kickoff, inside, outside] = [{}, { thread_ts: "1.1" }, {}].map((fields, index) => ({
    ts: `1.${index + 1}`,
    user: "UBOT",
    text: "old",
    reactors: [],
    ...fields,
  }));
  slack.messages.push(kickoff, inside, outside);
  const box = new Scratch();
  box.write({ ".git/info/exclude": ".env", ".env": `ORCHESTRATE_SLACK_BOT_TOKEN=${slack.env.SLACK_BOT_TOKEN}` });
  box.writePlan(
    [
      { name: "a", slackTs: inside.ts },
      { name: "b", slackTs: outside.ts },
    ],
    { slackKickoffRef: { channel: CHANNEL, ts: kickoff.ts }, dispatcher: { firstName: "Tester" } },
  );
  await runPlan(box, {}, [], { env: { SLACK_API_URL: slack.env.SLACK_API_URL } });
  expect(slack.messages).toMatchObject([
    { text: expect.stringContaining("2/2 · succeeded") },
    { text: expect.stringContaining("*a* accepted") },
    { text: "old" },
    { text: expect.stringContaining("*b* accepted"), thread_ts: kickoff.ts },
    { text: expect.stringContaining("The run succeeded"), username: "Tester's bot" },
  ]);
  const elsewhere = await box.cli(["comment", "--thread-ts", outside.ts, "Hello"]);
  expect(elsewhere).toMatchObject({ code: 1, stderr: expect.stringContaining("not this run's thread") });
});

test("the diagnosis names a missing scope, a missing invitation and a bad token, and posts nothing", async () => {
  const slack = await FakeSlack.start();
  const faults = async () =>
    (await diagnoseSlack({ ...slack.env, SLACK_APP_TOKEN: "xapp-1" }, { channel: CHANNEL }, "test@example.com")).filter(
      ({ ok }) => !ok,
    );
  slack.scopes = Object.keys(SCOPES).filter((scope) => scope !== "chat:write.customize");
  slack.fault = (method) =>
    ({ "conversations.history": "not_in_channel", "apps.connections.open": "invalid_auth" })[method];
  expect(await faults()).toMatchObject([
    { text: expect.stringContaining("chat:write.customize") },
    { cure: "Type /invite @orchestrate there." },
    { cure: expect.stringContaining("connections:write") },
  ]);
  slack.scopes = null;
  slack.fault = () => {};
  const operators = async (listed, email) =>
    (await diagnoseSlack(slack.env, { channel: CHANNEL, operators: listed }, email))
      .filter(({ text }) => /steer|operators/.test(text))
      .map(({ ok, text }) => [ok, text]);
  expect(await operators(undefined, "other@example.com")).toEqual([
    [false, expect.stringMatching(/^Nobody could steer .* other@example.com/)],
  ]);
  expect(await operators(["UOTHER", "@other"], "test@example.com")).toEqual([
    [false, "slack.operators lists @other, whom Slack does not know"],
    [true, "These may steer a run from its thread: Test User, other"],
  ]);
  slack.fault = () => "token_revoked";
  expect(await faults()).toMatchObject([{ text: "SLACK_BOT_TOKEN could not be used: token_revoked" }]);
  expect(slack.messages).toEqual([]);
});
