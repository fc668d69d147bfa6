import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { stateFolder } from "../../scripts/store/state-folder.ts";
import { hook, Remote } from "../rig/remote.js";
import { Scratch, signal, until, writeFiles } from "../rig/scratch.js";
import { forever, kickoff, plans, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";
import { FakeSlack } from "../slack/fake-slack.js";

const SECRET = 'hunter2"with-a-quote';

test("--push publishes the work and a masked record, which a second clone reads, crawls and pulls", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const other = remote.clone("other", "--depth=1");
  box.write({
    "orchestrate.json": { agents: { mine: { command: "x", env: { MY_TOKEN: "short" } } } },
    ".orchestrate/job/private.md": "not the run's",
  });
  box.writePlan([
    { name: "a", scopedGoal: `Use ${SECRET}` },
    { name: "sub", type: "subplanner" },
  ]);
  const config = box.read(".git/config");
  const script = { a: (turn) => (turn.write({ "a.txt": "a\n" }), success(`Used ${SECRET}`)), sub: plans(["x"]) };
  const { code } = await runPlan(box, script, ["--push"], { env: { DEPLOY_TOKEN: SECRET } });

  expect(code).toBe(0);
  expect(remote.branches()).toEqual(["_result", "_state", "a", "sub", "sub.x"].map((name) => `orch/job/${name}`));
  expect(remote.git("rev-parse", "orch/job/_result")).toBe(box.state().result.commit);
  expect(remote.files("orch/job/_state")).toEqual([
    "events.jsonl",
    ...["a", "sub", "sub.x"].map((id) => `handoffs/${id}.md`),
    "lease.json",
    "plan.json",
    "plans/sub.json",
    "settings.json",
    "state.json",
  ]);
  expect(remote.pushed("state.json")).toEqual(box.state());
  expect(remote.pushed("plan.json").tasks[0].scopedGoal).toMatch(/^Use \[redacted:\w{8}\]$/);
  expect(remote.git("log", "-p", "orch/job/_state")).not.toMatch(/hunter2|"short"/);
  for (const subject of remote.git("log", "--format=%s", "orch/job/_state").split("\n"))
    expect(subject).toMatch(/\[skip ci\]$/);
  expect(box.read(".git/config")).toBe(config);

  const there = (...args) => box.cli(args, { cwd: other });
  expect((await there("status")).stdout).toMatch(/^orchestrate\[job\]: 3 handed-off\nrun: succeeded/);
  expect((await there("crawl", ".", "main", "job")).stdout).toMatch(
    /^job\/ {2}\(3 tasks, on orch\/job\/_state\)\n {2}a +worker +handed-off .*\n {2}sub +subplanner .*\n {4}sub\.x +worker/,
  );
  expect(await there("steer", "job", "More")).toMatchObject({ code: 1, stderr: expect.stringMatching(/not hosted/) });

  remote.commit("main", { "a.txt": "theirs\n" });
  writeFiles(other, { "README.md": "uncommitted\n" });
  const pulled = await there("pull");
  expect(pulled.stdout).toMatch(/a +accepted +orch\/job\/a +1 file, \+1 -0\n/);
  expect(pulled.stdout).toContain("origin/main has moved by 1 commit, and the result conflicts with it in a.txt");
  expect(box.sh("git status --porcelain --ignored", other)).toBe(" M README.md");
  box.sh(/To merge it: (.*)/.exec(pulled.stdout)[1], other);
  expect(readFileSync(join(other, "sub.x.txt"), "utf8")).toBe("sub.x\n");
  const again = JSON.parse((await there("pull", "job", "--json")).stdout);
  expect(again).toMatchObject({ base: { isMerged: true }, mergeCommand: null });
  expect(await there("pull", "jbo")).toMatchObject({ code: 2, stderr: expect.stringContaining('"jbo" is neither') });
});

test("without --push the state branch stays here, and syncStateToGit: false keeps none", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  box.writePlan(["a"]);
  await runPlan(box);
  expect(JSON.parse(box.git("show", "orch/job/_state:state.json"))).toEqual(box.state());
  expect(remote.branches()).toEqual([]);

  box.writePlan(["b"], { syncStateToGit: false }, "quiet");
  const agent = await scriptedAgent(box);
  await box.cli(["run", "quiet", "--push", ...agent.flags]);
  expect(box.git("for-each-ref", "refs/*/quiet/_state", "refs/heads/orch/quiet/_state")).toBe("");
  expect(remote.branches()).toEqual(["orch/quiet/_result", "orch/quiet/b"]);
  const { stdout } = await box.cli(["pull", "quiet"], { cwd: remote.clone("other") });
  expect(stdout).toMatch(/b +unknown +orch\/quiet\/b +1 file[^]*merges cleanly[^]*git merge orch\/quiet\/_result/);
});

test("a refused push is reported once and stops nothing, and a branch that someone else moved is never forced", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  hook(remote.path, "update", 'case "$1" in */_state) echo "ask the owner"; exit 1;; esac');
  const { code, stderr } = await kickoff(
    box,
    {
      _root: plans(["a"]),
      async a(turn) {
        await until(() => remote.branches().includes("orch/job/_result"));
        remote.commit("orch/job/_result", { "theirs.txt": "x" });
        turn.write({ "a.txt": "a" });
      },
    },
    ["--push"],
  );
  expect(code).toBe(0);
  expect(stderr.match(/ask the owner/g)).toHaveLength(1);
  expect(remote.files("orch/job/_result")).toEqual(["README.md", "theirs.txt"]);
  expect(remote.files("orch/job/_result_engine")).toEqual(["README.md", "a.txt"]);
  expect(stderr).toContain("ours go to orch/job/_result_engine");

  const attention = async () => JSON.stringify(JSON.parse((await box.cli(["status", "--json"])).stdout).attention);
  expect(await attention()).toContain("ask the owner");
  hook(remote.path, "update", "");
  await box.cli(["resume", "job"]);
  expect(await attention()).not.toContain("ask the owner");
});

test("SIGTERM with --push leaves a run that a fresh clone carries on, with the work of the turn that was cut", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const working = signal();
  const agent = await scriptedAgent(box, {
    _root: plans(["a", { name: "b", dependsOn: ["a"] }]),
    b(turn) {
      if (turn.number > 1) return turn.write({ "b.txt": `${turn.read("half.txt")} and the rest` });
      turn.write({ "half.txt": "half" });
      working.open();
      return forever();
    },
  });
  const env = { DEPLOY_TOKEN: "a-long-secret" };
  const check = ["--check", "test a-long-secret"];
  const first = box.start(["kickoff", "Job", "--wait", "--push", ...check, ...agent.flags], { env });
  await Promise.all([working.opened, until(() => remote.pushed("lease.json"))]);
  const fresh = remote.clone("fresh", "--depth=1");
  const early = await box.cli(["resume", "job"], { cwd: fresh });
  expect(early).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/being run by Test's engine on [^]*--take-over/),
  });
  expect(existsSync(join(fresh, ".orchestrate"))).toBe(false);
  first.child.kill("SIGTERM");
  expect((await first.done).code).toBe(130);
  for (const lost of [box.repo, stateFolder(box.env)]) rmSync(lost, { recursive: true });
  box.repo = fresh;

  const masked = await box.cli(["resume", "job"]);
  expect(masked).toMatchObject({ code: 2, stderr: expect.stringMatching(/came without theirs: requiredChecks/) });
  expect((await box.cli(["resume", "job", "--trust", ...check], { env })).code).toBe(0);
  expect(remote.git("show", "orch/job/_result:b.txt")).toBe("half and the rest");
  expect(agent.of("a")).toHaveLength(1);
  expect(remote.pushed("state.json").status).toBe("succeeded");
});

test("an engine whose run was taken over stops, and its workspace later follows the remote", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const go = signal();
  let turns = 0;
  const agent = await scriptedAgent(box, {
    async a(turn) {
      const mine = ++turns;
      if (mine === 1) await go.opened;
      turn.write({ "a.txt": `turn ${mine}` });
    },
  });
  box.writePlan(["a"]);
  const slack = await FakeSlack.start();
  const { env } = slack;
  const first = box.start(["run", "job", "--push", ...agent.flags], { env });
  await Promise.all([agent.reaches("a"), until(() => remote.pushed("state.json")?.tasks[0].agentId)]);
  const second = await box.cli(["resume", "job", "--take-over", "--trust"], { cwd: remote.clone("other"), env });
  expect(second).toEqual(expect.objectContaining({ code: 0 }));
  // The first engine learns of its loss only at its next push, and until then it may edit the messages that it knows.
  slack.fault = (method) => method === "chat.update" && !first.output.stderr.includes("now belongs") && "hang";
  go.open();
  expect((await first.done).stderr).toMatch(/now belongs to Test's engine on/);
  // The thread is the new engine's alone.
  await box.cli(["status"], { env });
  expect(slack.messages.map(({ text }) => text)).toEqual([
    expect.stringContaining("1/1 · succeeded"),
    expect.stringContaining("*a* accepted"),
    expect.stringMatching(/^Test took the run over from Test's engine on/),
    expect.stringContaining("The run succeeded"),
  ]);
  expect(remote.git("show", "orch/job/_result:a.txt")).toBe("turn 2");
  expect(remote.branches()).toEqual(["orch/job/_result", "orch/job/_state", "orch/job/a"]);

  expect((await box.cli(["resume", "job"])).code).toBe(0);
  expect(box.state().result.commit).toBe(remote.git("rev-parse", "orch/job/_result"));
  expect(turns).toBe(2);
});
