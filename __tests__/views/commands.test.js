import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "@jest/globals";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { Scratch, signal, until } from "../rig/scratch.js";
import { plans, scriptedAgent, success } from "../rig/scripted-agent.js";

const SECRET = "plum-orchard-4471";

async function ask(url, options = {}) {
  const [response] = await once(request(url, options).end(), "response");
  return { status: response.statusCode, body: await text(response) };
}

test("a run is followed from other processes, and its report sets claims beside evidence", async () => {
  const box = new Scratch();
  box.env.DEPLOY_TOKEN = SECRET;
  const mayFinish = signal();
  const agent = await scriptedAgent(box, {
    _root: plans([
      { name: "a", checks: ["grep good a.txt"] },
      { name: "b", dependsOn: ["a"] },
    ]),
    async a(turn) {
      if (turn.number === 2) await mayFinish.opened;
      turn.write({ "a.txt": turn.number === 1 ? "bad\n" : "good\n" });
      turn.spend({ costUsd: 0.5, inputTokens: 100, outputTokens: 10 });
      return success(`Try ${turn.number} used ${SECRET}.`);
    },
  });
  const command = `printf '\\033[2Jthinking aloud\\n'; echo warming up >&2; ${agent.command}`;
  const run = box.start(["kickoff", `Use ${SECRET}`, "--name", "job", "--wait", "--agent-command", command]);
  await agent.reaches("a", 2);

  const [watch, tail, web] = [["watch"], ["tail", "job", "a"], ["watch", "--web"]].map((args) => box.start(args));
  await until(() => tail.output.stdout.includes("thinking aloud") && watch.output.stdout.includes("a: sent back"));
  const [inspected, early] = await Promise.all([
    box.cli(["inspect", "job", "a", "--timeout-sec", "0"]),
    box.cli(["tail", "job", "b"]),
  ]);
  expect(JSON.parse(inspected.stdout)).toMatchObject({
    task: "a",
    runId: "turn-2",
    streamed_messages: ["thinking aloud\n"],
    last_tool_call: null,
  });
  expect(early).toMatchObject({ code: 1, stderr: expect.stringContaining("b has had no turn yet; it is pending") });

  const url = await until(() => /^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/m.exec(web.output.stdout)?.[0]);
  expect((await ask(url)).body).toMatch(/running[^]*(thinking aloud|warming up)[^]*waits for a/);
  expect((await ask(`${url}task/a`)).body).toMatch(/having claimed success[^]*\$ grep good a\.txt[^]*\+bad/);
  const refused = await Promise.all([
    ask(new URL("/", url)),
    ask(new URL(`/${"0".repeat(32)}/`, url)),
    ask(url, { headers: { Host: "example.com" } }),
    ask(url, { method: "POST" }),
    ask(`${url}task/..%2Fplan`),
    ask(`${url}task/%E0`),
  ]);
  expect(refused.map(({ status }) => status)).toEqual([403, 403, 403, 405, 404, 404]);

  mayFinish.open();
  const [ran, watched, tailed] = await Promise.all([run.done, watch.done, tail.done]);
  expect([ran.code, watched.code, tailed.code]).toEqual([0, 0, 0]);
  expect(watched.stdout.match(/b: accepted and landed/g)).toHaveLength(1);
  expect(watched.stdout).toMatch(/^\[\d\d:\d\d:\d\d\] planner: planning\n[^]*run: succeeded/);
  expect(tailed.stdout).toBe(`thinking aloud\n${success("Try 2 used [redacted].")}`);
  expect(tailed.stderr).toBe("[status] warming up\n");
  await until(async () => (await ask(`${url}overview`)).body.includes("job: succeeded, 2/2 accepted"));

  const report = box.read(".orchestrate/job/report.md");
  expect(report).toMatch(
    /^# job: succeeded\n\n\*\*Next:.*\n\n(- To .*\n)+\n\*\*Grade: \w+\.\*\* .*\n\n> Use \\\[redacted\\\]/,
  );
  expect(report).toMatch(
    /\| \*\*a\*\*<br>`orch\/job\/a`<br>1 file, \+1 -0 \| accepted<br>2 attempts.*\$1\.00 \| success<br>Try 1.*Then: Try 2.*✓ check `grep good a\.txt`<br>↩ sent back/,
  );
  expect(report).toMatch(/Critical path:.* planner \(.*→ a \(.*→ b \(.*→ planner/);

  const files = () => box.sh("ls -lR --full-time .orchestrate");
  const before = files();
  const [printed, data, events, first] = await Promise.all([
    box.cli(["report", "--stdout"]),
    box.cli(["report", "job", "--json"]),
    box.cli(["watch", "--json"]),
    box.cli(["tail", "job", "a", "--turn", "1", "--only-text"]),
  ]);
  expect(printed.stdout).toBe(report);
  expect(JSON.parse(data.stdout)).toMatchObject({ status: "succeeded", cost: "$1.00 + unknown", total: 2 });
  expect(events.stdout).toBe(box.read(".orchestrate/job/events.jsonl"));
  expect(first).toMatchObject({ stdout: expect.stringContaining("Try 1"), stderr: "" });
  expect(files()).toBe(before);

  expect((await box.cli(["report", "--html"])).stdout).toBe(`${box.repo}/.orchestrate/job/report.html\n`);
  const page = box.read(".orchestrate/job/report.html");
  expect(page).toMatch(/Try 2 used \[redacted\][^]*\+good/);
  expect(page + report + data.stdout).not.toContain(SECRET);

  box.sh("rm -r .orchestrate/job/logs");
  expect(await box.cli(["inspect", "job", "a"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("a has no transcript here"),
  });
});

test("tail and inspect show a cloud agent's tool calls, and need no key", async () => {
  const box = new Scratch();
  const mayFinish = signal();
  const cloud = await cursorCloud(box, {
    async a(turn) {
      turn.say("Running the ");
      turn.say("tests.\n");
      turn.tool("shell", { password: "hunter2", command: "npm test" }, { exitCode: 0 });
      await mayFinish.opened;
      turn.write({ "a.txt": "a\n" });
    },
  });
  box.writePlan(["a"]);
  const run = cloud.start(["run", "job", ...cloud.flags]);
  await cloud.reaches("a");
  const tail = box.start(["tail", "job", "a"]);
  await tail.prints(/^\[tool shell completed\] npm test\n/);
  const inspecting = box.cli(["inspect", "job", "a", "--timeout-sec", "600"]);
  expect(JSON.parse((await box.cli(["report", "--json"])).stdout).tasks[1].activity).toBe("shell npm test");

  mayFinish.open();
  expect((await run.done).code).toBe(0);
  expect(await tail.done).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Running the tests\.\n/) });
  expect(JSON.parse((await inspecting).stdout)).toMatchObject({
    agentId: box.row("a").agentId,
    runId: expect.stringMatching(/^run-/),
    tool_calls_total: 1,
    tool_calls_last_5min: 1,
    last_tool_call: {
      name: "shell",
      payload_snippet: '{"args":{"password":"[redacted]","command":"npm test"},"result":{"exitCode":0}}',
      truncated: false,
    },
  });
});

test("a run is read as its plan in the instant before its journal has a first line", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  box.write({ ".orchestrate/job/events.jsonl": "" });
  const { code, stdout } = await box.cli(["status", "job"]);
  expect([code, stdout]).toEqual([0, expect.stringContaining("orchestrate run job")]);
});
