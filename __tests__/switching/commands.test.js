// The flags, keys and exit codes of Cursor's plugin that no other test reaches. docs/switching.md lists what differs.
import { expect, test } from "@jest/globals";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { Scratch } from "../rig/scratch.js";
import { forever, runPlan } from "../rig/scripted-agent.js";
import { FakeSlack } from "../slack/fake-slack.js";
import { FOLDER, pluginFiles } from "./plugin-workspace.js";

const ENTRIES = [
  { name: "a", row: { status: "pending" } },
  { name: "b", dependsOn: ["a"], row: { status: "pending" } },
];

test("each command that only reads, or is refused, ends with its code and leaves the workspace alone", async () => {
  const box = new Scratch({ files: pluginFiles(ENTRIES) });
  const cases = [
    ["--version", 0, /^\d+\.\d+\.\d+\n$/],
    [`list ${FOLDER} --status pending`, 0, /^NAME +TYPE +STATUS +BRANCH +AGENT +RUN +ATTEMPTS .*\na .*\nb .*\n$/],
    [`list ${FOLDER} --status error`, 0, /^\(no tasks match\)\n$/],
    [`kill ${FOLDER} nobody`, 1, /no task "nobody"/],
    [`kill ${FOLDER}`, 1, /a \(pending\)\n +b \(pending\)\nAdd -y/],
    [`handoff ${FOLDER} a`, 1, /no handoff yet/],
    [`prompt ${FOLDER} nobody`, 1, /no task "nobody"/],
    [`tail ${FOLDER} a --only-text`, 1, /\ba\b/],
    [`inspect ${FOLDER} a --timeout-sec 1`, 1, /\ba\b/],
    [`spawn ${FOLDER} --name c`, 2, /--goal/],
    [`run ${FOLDER} --max-runtime-sec 0`, 2, /whole number above 0/],
    [`andon raise --workspace ${FOLDER}`, 2, /--reason/],
    ["models --check", 2, /CURSOR_API_KEY/],
  ];
  const results = await Promise.all(cases.map(([line]) => box.cli(line.split(" "))));
  expect(results.map(({ code, stdout, stderr }, index) => [cases[index][0], code, code ? stderr : stdout])).toEqual(
    cases.map(([line, code, output]) => [line, code, expect.stringMatching(output)]),
  );
  expect(box.git("status", "--porcelain", "--ignored")).toBe("");
});

test("spawn takes each of the plugin's flags, and kill, respawn, cancel and andon answer as it does", async () => {
  const box = new Scratch({ files: pluginFiles(ENTRIES) });
  const cli = (line) => box.cli(line.split(" "));
  const spawned = await cli(
    `spawn ${FOLDER} --name c --type subplanner --goal More --paths-allowed x --paths-allowed y --paths-forbidden z --acceptance Works --depends-on b --starting-ref main --model big`,
  );
  expect(spawned).toMatchObject({ code: 0, stdout: "" });
  expect(box.row("c")).toMatchObject({ adHoc: true, type: "subplanner", startingRef: "main", dependsOn: ["b"] });
  expect(box.row("c").spec).toMatchObject({
    scopedGoal: "More",
    pathsAllowed: ["x", "y"],
    pathsForbidden: ["z"],
    acceptance: ["Works"],
    model: "big",
  });

  expect((await cli(`kill ${FOLDER} a --no-cascade --yes`)).stdout).toBe("stopped 1 task(s): 0 cancelled, 1 pruned\n");
  expect(box.outcomes()).toEqual({ a: "pruned", b: "pending", c: "pending" });
  expect((await cli(`respawn ${FOLDER} nobody`)).code).toBe(1);
  expect((await cli(`cancel ${FOLDER} a`)).code).toBe(1);
  const raised = await cli(`andon raise --workspace ${FOLDER} --reason Wait --sender me --agent-id bc-1`);
  expect(raised).toMatchObject({ code: 0, stdout: "" });
  expect(box.state().andon).toMatchObject({ raisedBy: "me (bc-1)", reason: "Wait" });
});

test("with cloud agents, run ends with 1 at a new error, and the other agents keep going", async () => {
  const box = new Scratch();
  box.writePlan(["slow", "bad"]);
  const cloud = await cursorCloud(box, {
    slow: forever,
    bad: () => box.event({ type: "agent_started", task: "slow" }).then(() => ({ code: 1, stderr: "out of memory" })),
  });
  const { code, stdout } = await cloud.cli(["run", FOLDER, "--root"]);
  expect([code, box.outcomes()]).toEqual([1, { slow: "running", bad: "error" }]);
  expect(stdout).toContain("orchestrate summary (job):");
  expect(box.row("bad").failureMode).toBe("oom");
  expect(cloud.agentsOf("slow")[0].runs[0].isLive).toBe(true);
});

test("--dispatcher-name names the bot, and comment takes stdin, a task, a sender and an agent's id", async () => {
  const slack = await FakeSlack.start();
  const { env } = slack;
  const box = new Scratch({ files: pluginFiles(ENTRIES.slice(0, 1)) });
  const comment = (task) =>
    box.cli(`comment - --workspace ${FOLDER} --task ${task} --sender scout --agent-id bc-1`.split(" "), {
      env,
      input: "From stdin\n",
    });
  let replies;
  const a = async (turn) => {
    replies = await Promise.all([comment("a"), comment("nobody")]);
    turn.write({ "a.txt": "" });
  };
  expect((await runPlan(box, { a }, ["--root", "--dispatcher-name", "Ops"], { env })).code).toBe(0);
  expect(replies).toMatchObject([
    { code: 0, stdout: expect.stringMatching(/^posted comment on slack:C1:/) },
    { code: 1 },
  ]);
  expect(slack.kickoffs).toMatchObject([{ username: "Ops's bot" }]);
  expect(slack.messages.filter(({ text }) => text.includes("From stdin"))).toMatchObject([
    { username: "scout", text: expect.stringContaining("<https://cursor.com/agents/bc-1|view>") },
  ]);
});
