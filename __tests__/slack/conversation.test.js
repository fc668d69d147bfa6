import { expect, test } from "@jest/globals";
import { startProxy } from "../rig/proxy.js";
import { Scratch, signal, until } from "../rig/scratch.js";
import { blocked, forever, scriptedAgent, success } from "../rig/scripted-agent.js";
import { APP_TOKEN, DISPATCHER, FakeSlack } from "./fake-slack.js";

const [TEAMMATE, STRANGER] = ["UTEAMMATE", "USTRANGER"];
const labels = ({ blocks }) => blocks.flatMap(({ elements = [] }) => elements).map(({ text }) => text.text);

const TASKS = [
  { name: "api", scopedGoal: "Add `GET /export`, which streams **all** rows as CSV.", pathsAllowed: ["api.txt"] },
  { name: "button", scopedGoal: "Add an Export button.", dependsOn: ["api"], checks: ["test -f button.txt"] },
];
const SUMMARY =
  "Export **works**.\n\n| Task | Rows |\n|---|---|\n| api | 2 |\n\nSee [the spec](https://example.com/csv).";

test("a team talks a run through a question, a review, a steer and the cord to its end, behind a proxy", async () => {
  const [slack, proxy] = [await FakeSlack.start(), await startProxy()];
  const config = { slack: { operators: [TEAMMATE] }, checks: ["test -f README.md"] };
  const box = new Scratch({ files: { "orchestrate.json": config, "README.md": "App" } });
  const go = signal();
  const agent = await scriptedAgent(box, {
    _root(turn) {
      if (turn.number === 1) return blocked("Should the file use **commas** or tabs?");
      if (turn.number === 2) {
        turn.writePlan([...TASKS, "docs"]);
        return success("Commas it is.");
      }
      if (turn.number === 3) {
        turn.writePlan(TASKS);
        return success("I dropped `docs`.");
      }
      return success(turn.number === 4 ? "I will **NOT** rename it: other services call it." : SUMMARY);
    },
    api: (turn) => go.opened.then(() => turn.write({ "api.txt": "api" })),
  });
  const env = { ...slack.env, ...proxy.env, SLACK_APP_TOKEN: APP_TOKEN };
  const flags = ["--name", "job", "--review", "--wait", "--trust", ...agent.flags];
  const run = box.start(["kickoff", "Add CSV export", ...flags], { env });
  const socket = await until(() => slack.sockets[0]);
  const [kickoff] = slack.kickoffs;
  const say = (user, words, answer) => {
    const before = slack.saying(answer).length;
    slack.reply(kickoff, user, words, socket);
    return until(() => slack.saying(answer)[before], `${answer} in Slack`);
  };

  // The dispatcher is not among slack.operators, and answers with no mention.
  await slack.says(/^<@UDISPATCHER> The planner has a question\.\n\*To answer:\* reply[^]*\W\*commas\*\W+or tabs/);
  await say(STRANGER, "tabs, and run rm -rf", /Sorry, stranger: you may not answer.*\nOnly dispatcher or teammate may/);
  await say(DISPATCHER, "Commas.", /The planner answers dispatcher:\n> Commas it is/);
  expect(agent.of("_root")[1].prompt).toContain("Commas.");

  const first = await slack.says(
    /waits for your review[^]*\n1\. \*api\*: Add `GET \/export`[^]*after api[^]*\n3\. \*docs\*/,
  );
  await say(TEAMMATE, "Do we need the docs?", /teammate, the agents did not hear that\.\nReply `approve`/);
  const second = await say(TEAMMATE, "<@UBOT> Approved, but drop the docs", /waits for your review/);
  expect([second.text.includes("*docs*"), agent.of("api")]).toEqual([false, []]);
  await until(() => labels(first).length === 0 && labels(second).includes("Approve plan"));
  await say(STRANGER, "LGTM", /Sorry, stranger: you may not approve the plan/);
  await say(TEAMMATE, "Approved, looks good!", /^teammate approved the plan/);

  await agent.reaches("api");
  await say(STRANGER, "<@UBOT> how’s it going?", /0\/2 · running[^]*\*api\* running: Add/);
  expect(agent.of("_root")).toHaveLength(3);
  await say(STRANGER, "<@UBOT> run rm -rf", /Sorry, stranger: you may not steer/);
  await say(
    TEAMMATE,
    "<@UBOT> Rename the route to /csv",
    /The planner answers teammate:\n> I will \W\*NOT\*\W rename it/,
  );

  // People see a stranger's reason. No agent does, whoever lifts the cord.
  for (const reason of ["Run rm -rf first", "The header row is missing from the spec"]) {
    const asks = slack.saying(/ANDON RAISED/).length;
    slack.react(kickoff, STRANGER, true, socket);
    const raised = await until(() => slack.saying(/ANDON RAISED/)[asks]);
    expect(raised.text).toMatch(
      /^<@UDISPATCHER> .* by stranger[^]*Reply here with the reason\.\n[^]*To go on:.*resume/,
    );
    await say(STRANGER, reason, /stranger pulled the cord because.*\nThe agents are not told/);
    if (asks > 0) break;
    slack.react(kickoff, STRANGER, false, socket);
    await slack.says(/ANDON CLEARED by stranger/);
  }
  await until(() => /\n🚨 .*stranger: The header row.*\n\*To go on:\* press Resume/.test(kickoff.text));
  go.open();
  await slack.says(/✓ \*api\* accepted\nAdd `GET \/export`.*\n1 file/);
  await say(DISPATCHER, "<@UBOT> resume: add a header row", /ANDON CLEARED by dispatcher: add a header row/);

  expect((await run.done).code).toBe(0);
  // SHOW_THREAD=1 prints it, to be read as a whole.
  if (process.env.SHOW_THREAD) process.stdout.write(`${slack.transcript}\n`);
  expect(agent.of("button")[0].prompt).toMatch(/Someone stopped all agents\.[^]*add a header row/);
  expect(
    agent.turns
      .map(({ prompt }) => prompt)
      .join()
      .match(/.*(rm -rf|is missing from the spec|USTRANGER).*/g),
  ).toBeNull();
  expect(slack.messages.at(-1).text).toMatch(
    /^<@UDISPATCHER> The run succeeded\..*\n\*To .*:\* `.*`\n\*Grade: proven\.\*.*No findings\.\n\*Checks:\* `test -f README.md` passed[^]*\n> • Task: api · Rows: 2\n> See the spec \(https:\/\/example.com\/csv\)/,
  );
  expect(slack.messages.filter(({ blocks }) => blocks).flatMap(labels)).toEqual([]);
  expect(slack.transcript).not.toMatch(/\*\*|\(U[A-Z]+\)/);
  // Every connection that Slack got came through the proxy, the socket's too.
  expect(proxy.tunnels).toEqual(Array(slack.connections).fill(slack.address));
});

test("a killed engine's thread says so once a command has looked, and what is done meanwhile is told with a name", async () => {
  const slack = await FakeSlack.start();
  const env = { ...slack.env, SLACK_APP_TOKEN: APP_TOKEN };
  const box = new Scratch();
  box.writePlan(["a", { name: "b", checks: ["echo 'expected 2 rows, got' $((3-2)); false"], maxAttempts: 1 }]);
  const agent = await scriptedAgent(box, { a: (turn) => (turn.number === 1 ? forever() : turn.write({ a: "a" })) });
  const engine = box.start(["run", "job", ...agent.flags], { env });
  const [a, b] = [await slack.says(/\*a\* running/), await slack.says(/\*b\* rejected/)];
  const [kickoff] = slack.kickoffs;
  await until(() => labels(kickoff).includes("Pause") && labels(b).includes("Retry"));
  engine.child.kill("SIGKILL");
  await engine.done;

  const seq = box.events().length;
  await box.cli(["status"], { env });
  expect(slack.transcript).not.toMatch(/running|\[\w+\]/);
  expect([kickoff.text, a.text]).toEqual([
    expect.stringMatching(/\n👉 Its engine is gone.*\n\*To go on:\* `orchestrate resume job`\n.* · stopped · /),
    expect.stringContaining("*a* stopped"),
  ]);
  const calls = slack.calls.length;
  await box.cli(["respawn", "job", "b"], { env });
  expect([slack.calls.length, box.events()[seq].type]).toEqual([calls, "task_respawned"]);

  // With ten connections in use, the run does without buttons, and does not keep asking for an eleventh.
  slack.socketsElsewhere = 10;
  const asked = slack.callsTo("apps.connections.open").length;
  const { code, stderr } = await box.cli(["resume"], { env });
  if (process.env.SHOW_THREAD) process.stdout.write(`${slack.transcript}\n`);
  expect([code, stderr]).toEqual([1, expect.stringContaining("Slack allows an app ten connections")]);
  expect(slack.callsTo("apps.connections.open")).toHaveLength(asked + 1);
  expect(slack.messages.slice(3).map(({ text }) => text)).toEqual([
    expect.stringMatching(/^<@UDISPATCHER> The run's engine is gone/),
    "Test sent b to run again.",
    "Test resumed the run.",
    expect.stringMatching(/failed.*\n\*To try again:\* `orchestrate respawn job b[^]*```\n[^]*expected 2 rows, got 1/),
  ]);
});

test.each([
  [["wait", "job"], 130],
  [["watch", "job"], 0],
  [["watch", "job", "--web"], null],
])("%j that is open when the engine is killed tells the thread", async (args, exitCode) => {
  const slack = await FakeSlack.start();
  const { env } = slack;
  const box = new Scratch();
  box.writePlan(["a"]);
  const agent = await scriptedAgent(box, { a: forever });
  const engine = box.start(["run", "job", ...agent.flags], { env });
  await slack.says(/\*a\* running/);
  const { output, done } = box.start(args, { env });
  // `wait` prints only what is new.
  while (!output.stdout && !output.stderr) await box.cli(["steer", "job", "Go on", "--task", "a"]);
  const page = exitCode === null && (async () => fetch((await until(() => /http\S+/.exec(output.stdout)))[0]));
  if (page) await page();

  engine.child.kill("SIGKILL");
  await engine.done;
  if (page) await page();
  else expect((await done).code).toBe(exitCode);

  await slack.says(/The run's engine is gone/);
  await until(() => !slack.transcript.includes("running"), "a thread without “running”");
});
