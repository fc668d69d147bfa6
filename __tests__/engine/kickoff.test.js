import { expect, test } from "@jest/globals";
import { Scratch, signal } from "../rig/scratch.js";
import { forever, kickoff, plans, scriptedAgent, success } from "../rig/scripted-agent.js";

test("a goal becomes one merged branch, through workers, a subplanner and a second round of planning", async () => {
  const box = new Scratch();
  const { code, stdout, stderr, agent } = await kickoff(box, {
    _root(turn) {
      const first = ["a", { name: "sub", type: "subplanner", dependsOn: ["a"] }];
      if (turn.number === 1) turn.writePlan(first, { notes: "Use tabs." });
      if (turn.number === 2) turn.writePlan([...first, "extra"]);
      return success("All is done.");
    },
    a(turn) {
      turn.write({ "a.txt": "from a\n" });
      return success("The word is PLUM.");
    },
    sub: plans(["x", "y"]),
  });

  expect(code).toBe(0);
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "extra.txt", "sub.x.txt", "sub.y.txt"]);
  expect(box.outcomes()).toEqual({
    a: "accepted",
    sub: "accepted",
    "sub.x": "accepted",
    "sub.y": "accepted",
    extra: "accepted",
  });
  expect(agent.of("sub")[0].prompt).toContain("The word is PLUM.");
  expect(agent.of("sub.x")[0].prompt).toContain("Use tabs.");
  expect(agent.of("_root")[1].prompt).toContain("The word is PLUM.");
  expect(box.git("show", "orch/job/sub.x:a.txt")).toBe("from a");
  expect(box.read(".orchestrate/job/handoffs/a.md")).toMatch(
    /^<!-- orchestrate handoff\ntask: a\nbranch: orch\/job\/a\n[^]*PLUM/,
  );
  expect(box.read(".orchestrate/job/handoffs/_root.md")).toContain("All is done.");
  expect(JSON.parse(box.read(".orchestrate/job/plans/sub.json")).tasks).toHaveLength(2);
  expect(box.state()).toMatchObject({
    status: "succeeded",
    result: { commit: box.git("rev-parse", "orch/job/_result") },
  });
  expect(stdout).toMatch(/git merge orch\/job\/_result[^]*unchecked[^]*All is done\.[^]*orch\/job\/sub\.y/);
  expect(stderr).toMatch(/sub\.x: accepted and landed/);
  expect(stderr.match(/^sandbox: /gm)).toHaveLength(1);
  expect(box.git("status", "--porcelain")).toBe("");
});

test("kickoff returns one JSON line while the run goes on, and wait gives its answer", async () => {
  const box = new Scratch();
  const go = signal();
  const agent = await scriptedAgent(box, {
    _root: plans(["a"]),
    async a(turn) {
      await go.opened;
      turn.write({ "a.txt": "a" });
    },
  });
  const started = await box.cli(["kickoff", "Fix: the login", ...agent.flags]);
  expect(started.code).toBe(0);
  expect(started.stdout.trimEnd().split("\n")).toHaveLength(1);
  expect(JSON.parse(started.stdout)).toEqual({
    agentId: expect.any(String),
    runId: expect.any(String),
    status: "running",
    url: null,
    dispatcherFirstName: null,
    rootSlug: "fix-the-login",
    workspace: `${box.repo}/.orchestrate/fix-the-login`,
  });
  expect(started.stderr).toMatch(/backend: local \(an agent is named\)[^]*base: main at/);

  await agent.reaches("a");
  expect((await box.cli(["wait", "--max-runtime-sec", "1"])).code).toBe(100);
  const second = await box.cli(["resume"]);
  expect(second).toMatchObject({ code: 2, stderr: expect.stringMatching(/being run by process \d+/) });
  go.open();
  const waited = await box.cli(["wait", "fix-the-login", "--json"]);
  expect(waited.code).toBe(0);
  expect(JSON.parse(waited.stdout)).toMatchObject({
    status: "succeeded",
    mergeCommand: "git merge orch/fix-the-login/_result",
  });
});

test("any text is a goal: it reaches the agents unchanged and gives a usable slug, with a suffix once used", async () => {
  const box = new Scratch();
  const goal = '修复登录 "now" it\'s {{x}} {{{goal}}} $(touch pwned) $& <b>\nsecond line';
  const agent = await scriptedAgent(box, { _root: plans(["a"]) });
  const slugs = [];
  for (let round = 0; round < 2; round++) {
    const { code, stdout } = await box.cli(["kickoff", round ? "-" : goal, "--wait", "--json", ...agent.flags], {
      input: `${goal}\n`,
    });
    expect(code).toBe(0);
    slugs.push(JSON.parse(stdout).rootSlug);
  }
  expect(slugs).toEqual(["xiufudenglu-now-its-x-goal-touch-pwned-b", "xiufudenglu-now-its-x-goal-touch-pwned-b-2"]);
  for (const turn of agent.turns) expect(turn.prompt).toContain(goal);
});

test("two kickoffs of one goal at the same instant give one run, and another goal gives another", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, { _root: forever });
  const start = async (...args) => JSON.parse((await box.cli(["kickoff", ...args, ...agent.flags])).stdout);
  const both = await Promise.all([start("fix: login"), start("fix: login")]);
  expect(both.map(({ rootSlug }) => rootSlug)).toEqual(["fix-login", "fix-login"]);
  expect(both.filter(({ adopted }) => adopted)).toHaveLength(1);
  expect((await start("fix: billing")).rootSlug).toBe("fix-billing");
  expect((await start("fix: login", "--force")).rootSlug).toBe("fix-login-2");
  const runs = JSON.parse((await box.cli(["runs", "--json"])).stdout);
  expect(runs.map(({ rootSlug }) => rootSlug).sort()).toEqual(["fix-billing", "fix-login", "fix-login-2"]);
});

test("--context reaches every task even if the planner rewrites the notes", async () => {
  const box = new Scratch();
  box.write({ "../context.md": "\uFEFFWe chose SQLite.\r\n" });
  const { agent } = await kickoff(box, { _root: plans(["a"], { notes: "Mine." }) }, ["--context", "../context.md"]);
  expect(agent.of("_root")[0].prompt).toContain("We chose SQLite.");
  expect(agent.of("a")[0].prompt).toContain("We chose SQLite.\n\nMine.");
});
