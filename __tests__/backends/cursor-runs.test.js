// Whole runs on the cursor backend, against the stand-in.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { gitServer } from "../rig/git-server.js";
import { Scratch, signal, task, writeFiles } from "../rig/scratch.js";
import { blocked, forever, plans, verdict } from "../rig/scripted-agent.js";

test("a goal with a subplanner, a verifier, a repair and a conflict ends in a pushed result that another clone pulls", async () => {
  const box = new Scratch();
  const rivalStarted = signal();
  const tasks = (model) => [
    { name: "a", model },
    { name: "check-a", verifies: "a" },
    "rival",
    { name: "sub", type: "subplanner" },
  ];
  const cloud = await cursorCloud(box, {
    _root(turn) {
      turn.write({ "stray.txt": "A planner's push must go nowhere.\n" });
      if (turn.number <= 2) turn.writePlan(tasks(turn.number === 1 ? "gpt-9" : "gpt-5.5-high-fast"));
    },
    sub: plans(["x"]),
    async a(turn) {
      await rivalStarted.opened;
      turn.write({ "shared.txt": turn.number === 1 ? "broken\n" : "from a\n" });
    },
    "check-a": (turn) => verdict(turn.read("shared.txt") === "broken\n" ? "verifier-failed" : "unit-test-verified"),
    async rival(turn) {
      rivalStarted.open();
      turn.tool("shell", { command: "make widgets" }, "ok");
      await box.event({ type: "task_accepted", task: "a" });
      if (turn.mergeRef) turn.sh(`git merge ${turn.mergeRef} || true`);
      turn.write({ "shared.txt": turn.mergeRef ? "from a\nfrom rival\n" : "from rival\n" });
    },
  });
  const { remote } = cloud;
  const onRemote = (...args) => box.git("--git-dir", remote, ...args);
  const pushedMain = box.git("rev-parse", "main");
  box.commit({ "unpushed.txt": "mine\n" });
  box.git("remote", "set-url", "origin", "git@forge.example:team/app.git");
  for (const address of ["git@forge.example:team/app.git", "https://forge.example/team/app"])
    box.git("config", "--global", "--add", `url.${remote}.insteadOf`, address);

  const started = await cloud.cli(["kickoff", "Do the job", "--name", "job", "--model", "tiny", "--push"]);
  expect(started).toMatchObject({ code: 0 });
  const [root] = cloud.agentsOf("_root");
  expect(JSON.parse(started.stdout)).toMatchObject({ agentId: root.id, url: `https://cursor.com/agents/${root.id}` });
  expect(root.runs.map(({ id }) => id)).toContain(JSON.parse(started.stdout).runId);
  expect(started.stderr).toMatch(
    /backend: cursor[^]*checks run on this machine[^]*--host cloud[^]*main has 1 unpushed commit/,
  );
  expect(await cloud.cli(["wait"])).toMatchObject({ code: 0 });

  expect(root.body).toMatchObject({
    name: "job-root",
    model: { id: "small" },
    repos: [{ url: "https://forge.example/team/app", startingRef: "orch/job/_result_planner1" }],
  });
  expect(cloud.of("_root")[0].prompt).toContain("reasoning=low|high");
  expect(cloud.of("_root")[1].prompt).toContain('the account has no model "gpt-9"');
  expect(cloud.agentsOf("a").map(({ body }) => body.model)).toEqual([
    {
      id: "gpt-5.5",
      params: [
        { id: "reasoning", value: "high" },
        { id: "fast", value: "true" },
      ],
    },
  ]);
  expect(["a", "check-a", "rival"].map((name) => cloud.of(name).length)).toEqual([2, 2, 2]);
  expect(cloud.unarchived()).toEqual([]);
  expect(box.resultFiles()).toEqual(["README.md", "shared.txt", "sub.x.txt", "unpushed.txt"]);
  expect(onRemote("rev-parse", "main")).toBe(pushedMain);
  expect(await box.cli(["tail", "job", "rival"])).toMatchObject({
    stdout: expect.stringContaining("Did it."),
    stderr: expect.stringContaining("shell"),
  });
  expect(onRemote("show", "orch/job/_result:shared.txt")).toBe("from a\nfrom rival");

  const other = join(box.root, "other");
  box.git("clone", "--quiet", "--single-branch", remote, other);
  const pulled = await box.cli(["pull", "job"], { cwd: other });
  expect(pulled).toMatchObject({ code: 0, stdout: expect.stringMatching(/sub\.x[^]*git merge/) });
  box.sh(/git merge \S+/.exec(pulled.stdout)[0].replace(/`.*/, ""), other);
  expect(readFileSync(join(other, "shared.txt"), "utf8")).toBe("from a\nfrom rival\n");
});

test("with room for 3 unarchived agents, 20 tasks with a subplanner and verifiers all succeed", async () => {
  const box = new Scratch();
  const workers = (count) => Array.from({ length: count }, (_, index) => `w${index}`);
  const verifiers = (count) => workers(count).map((name) => ({ name: `check-${name}`, verifies: name }));
  const script = {
    _root: plans([{ name: "sub", type: "subplanner" }, ...workers(9), ...verifiers(4)]),
    sub: plans([...workers(4), ...verifiers(2)]),
  };
  const cloud = await cursorCloud(box, script, { maxAgents: 3 });
  expect(await cloud.cli(["kickoff", "Do the job", "--name", "job", "--wait"])).toMatchObject({ code: 0 });

  expect(Object.values(box.outcomes())).toEqual(Array(20).fill("accepted"));
  expect(box.resultFiles()).toHaveLength(14);
  expect(cloud.agents.size).toBe(22);
  expect(cloud.peak).toBe(3);
  expect(cloud.requests).toContainEqual(expect.objectContaining({ name: "unarchive", task: "_root" }));
  expect(cloud.unarchived()).toEqual([]);
});

test("run leaves agents at work when it returns 1 or 100, and re-attaches; a plan's repoUrl needs no checkout", async () => {
  const box = new Scratch();
  const go = signal();
  const cloud = await cursorCloud(box, {
    stuck: async () => (await box.event({ type: "agent_started", task: "slow" }, "../../plans/job"), blocked("Which?")),
    async slow(turn) {
      turn.say("one line\n");
      await go.opened;
      turn.write({ "slow.txt": "done\n" });
    },
  });
  const cwd = join(box.root, "plans");
  const plan = (names) => ({
    "job/plan.json": { goal: "Do it", repoUrl: `file://${cloud.remote}`, tasks: names.map(task) },
  });
  writeFiles(cwd, plan(["stuck", "slow"]));
  expect(await cloud.cli(["run", "job"], { cwd })).toMatchObject({ code: 1 });
  writeFiles(cwd, plan(["slow"]));
  expect(await cloud.cli(["run", "job", "--max-runtime-sec", "1"], { cwd })).toMatchObject({ code: 100 });
  const { run } = await cloud.reaches("slow");
  expect(run.isLive).toBe(true);

  go.open();
  expect(await cloud.cli(["run", "job"], { cwd })).toMatchObject({ code: 0 });
  expect(cloud.of("slow")).toHaveLength(1);
  expect(box.git("--git-dir", cloud.remote, "show", "orch/job/_result:slow.txt")).toBe("done");
  expect(readFileSync(join(cwd, "job/logs/turns/slow/1/transcript.jsonl"), "utf8").match(/one line/g)).toHaveLength(1);
});

test("--repo takes a URL outside any checkout, and its credentials are neither stored nor sent to Cursor", async () => {
  const box = new Scratch();
  const remote = box.addRemote();
  const host = await gitServer(box, "tester:p@ss-of-the-remote");
  box.git("config", "--global", "credential.helper", "store");
  const address = `http://${host}/remote.git`;
  const asCursor = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: `url.${remote}.insteadOf`, GIT_CONFIG_VALUE_0: address };
  const options = { gitEnv: { ...box.env, ...asCursor }, me: { apiKeyName: "robots" } };
  const cloud = await cursorCloud(box, { _root: plans(["a"]) }, options);
  const cwd = box.home;
  const url = address.replace("//", "//tester:p%40ss-of-the-remote@");
  const started = await cloud.cli(
    ["kickoff", "Do the job", "--name", "job", "--repo", url, "--check", "! env | grep ss-of-the-remot[e]"],
    { cwd },
  );
  expect(started).toMatchObject({ code: 0, stderr: expect.stringContaining('"robots" is not a personal one') });
  const waited = await cloud.cli(["wait", JSON.parse(started.stdout).workspace], { cwd });

  expect(waited).toMatchObject({ code: 0 });
  expect(box.git("--git-dir", remote, "show", "orch/job/_result:a.txt")).toBe("a");
  expect(cloud.agentsOf("a")[0].body.repos[0].url).toBe(address);
  expect(JSON.stringify([started, waited, cloud.requests])).not.toContain("ss-of-the-remote");
  expect(box.sh("grep -rl ss-of-the-remote . || true", box.root)).toBe("");
});

test("a run that could not work is refused before any agent starts, and models lists what the account has", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box);
  const refusal = async (flags, env) => {
    const { code, stderr } = await cloud.cli(["kickoff", "Do the job", "--name", "job", ...cloud.flags, ...flags], {
      env,
    });
    expect(code).toBe(2);
    return stderr;
  };
  expect(await refusal([], { CURSOR_API_KEY: "wrong-key" })).toMatch(/Invalid User API Key\nSet CURSOR_API_KEY/);
  expect(await refusal(["--worker-model", "composer"])).toContain('Did you mean "composer-2"?');
  box.git("--git-dir", cloud.remote, "branch", "orch/job/old", "main");
  box.writePlan(["a"]);
  expect(await cloud.cli(["run", "job"])).toMatchObject({ code: 2, stderr: expect.stringContaining("orch/job/") });
  box.git("remote", "set-url", "--push", "origin", join(box.root, "nowhere.git"));
  expect(await refusal([])).toContain("You cannot push to");
  expect(cloud.agents.size).toBe(0);
  expect(box.sh("ls -A .orchestrate/*")).toBe("plan.json");

  expect(await cloud.cli(["doctor", ...cloud.flags], { env: { CURSOR_API_KEY: "wrong-key" } })).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/FAIL +cursor: .*Invalid User API Key\n +Set CURSOR_API_KEY/),
  });
  expect((await cloud.cli(["models"])).stdout).toContain("- `gpt-5.5`: GPT-5.5; reasoning=low|high, fast=true|false\n");
  box.write({ "orchestrate.json": { models: { worker: "composer-2-fast", planner: "opus-max" } } });
  expect(await cloud.cli(["models", "--check"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/\[OK\] composer-2-fast -> .*"fast".*\n\[FAIL\] opus-max: /),
  });
});

test("for cloud agents, a plan's repoUrl outranks the checkout that holds it", async () => {
  const [box, target] = [new Scratch(), new Scratch({ files: { "theirs.txt": "theirs\n" } })];
  const cloud = await cursorCloud(target);
  box.write({ ".env": `CURSOR_API_KEY=${cloud.env.CURSOR_API_KEY}\n` });
  box.writePlan(["a"], { repoUrl: cloud.remote });
  expect(await box.cli(["run", "job"], { env: { CURSOR_BACKEND_URL: cloud.url } })).toMatchObject({ code: 0 });
  expect(target.git("--git-dir", cloud.remote, "ls-tree", "--name-only", "orch/job/a")).toBe("a.txt\ntheirs.txt");
  expect(box.git("branch", "--list", "orch/*")).toBe("");
});

test("crawl and kill-tree reach a run's cloud agents from another clone", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, {
    _root: plans([{ name: "sub", type: "subplanner" }]),
    sub: plans(["x"]),
    "sub.x": forever,
  });
  const running = cloud.start(["kickoff", "Do the job", "--name", "job", "--wait"]);
  const { run, agent } = await cloud.reaches("sub.x");
  await box.event({ type: "agent_started", task: "sub.x" });
  running.child.kill("SIGINT");
  await running.done;
  const cwd = join(box.root, "other");
  box.git("clone", "--quiet", "--single-branch", cloud.remote, cwd);
  const where = [".", "orch/job/_state", "job"];
  expect((await box.cli(["crawl", ...where], { cwd })).stdout).toContain(agent.id);
  expect(run.isLive).toBe(true);
  expect(await cloud.cli(["kill-tree", ...where, "-y"], { cwd })).toMatchObject({ code: 0 });

  expect(run.status).toBe("CANCELLED");
});
