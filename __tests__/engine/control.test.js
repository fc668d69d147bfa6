import { expect, test } from "@jest/globals";
import { identify } from "../../scripts/process/identity.ts";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { Scratch, signal } from "../rig/scratch.js";
import { blocked, forever, kickoff, plans, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";

test("spawn, cancel, respawn, kill, steer and edits of plan.json all act on a live run", async () => {
  const box = new Scratch();
  const finish = signal();
  const tasks = ["keeper", "victim", { name: "sub", type: "subplanner" }, { name: "after", dependsOn: ["sub"] }];
  box.writePlan(tasks);
  const agent = await scriptedAgent(box, {
    keeper: (turn) => finish.opened.then(() => turn.write({ "keeper.txt": "" })),
    victim: (turn) => (turn.number === 1 ? (turn.write({ "victim.txt": "half" }), forever()) : success()),
    sub: plans(["kid"]),
    "sub.kid": (turn) => (turn.write({ "kid.txt": "" }), forever()),
  });
  const run = box.start(["run", "job", ...agent.flags]);
  const [kid, victim] = [await agent.reaches("sub.kid"), await agent.reaches("victim")];

  box.write({ ".orchestrate/job/plan.json": '{"goal": "Do the job", "tasks": [{"na' });
  await run.prints(/last good plan stays in force/);
  box.writePlan([...tasks, "edited"]);
  await box.event({ type: "task_accepted", task: "edited" });

  const spawned = await box.cli(["spawn", "job", "--name", "extra", "--goal", "More", "--wait"]);
  expect(spawned).toMatchObject({ code: 0, stdout: expect.stringContaining("task: extra") });
  expect((await box.cli(["steer", "job", "Be quick", "--task", "sub"])).code).toBe(0);
  expect((await agent.reaches("sub", 2)).prompt).toContain("Be quick");

  expect(await box.cli(["cancel", "job", "victim"])).toMatchObject({ code: 0, stdout: "cancelled victim\n" });
  expect(identify(victim.pid)).toBeNull();
  expect((await box.cli(["respawn", "job", "victim"])).stdout).toMatch(/^respawned victim \(prev attempts=1\)/);

  expect(await box.cli(["kill", "job", "sub"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/sub\.kid \(running\)[^]*after[^]*-y/),
  });
  expect((await box.cli(["kill", "job", "sub", "-y"])).stdout).toBe("stopped 3 task(s): 2 cancelled, 1 pruned\n");
  expect(identify(kid.pid)).toBeNull();
  finish.open();
  expect((await run.done).code).toBe(1);
  expect(box.resultFiles()).toEqual(["README.md", "edited.txt", "extra.txt", "keeper.txt", "victim.txt"]);
  expect(box.row("extra").adHoc).toBe(true);
  box.git("cat-file", "-e", "orch/job/sub.kid:kid.txt");
});

test("the same commands work with no engine, and the next run takes them up", async () => {
  const box = new Scratch();
  box.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
  const misnamed = async () =>
    (await box.cli(["spawn", "job", "--name", "later", "--goal", "x", "--depends-on", "late"])).stderr;
  const cause = /plan.json with the new task: tasks\[\d\].dependsOn\[0\]: no task is called "late". Valid: a, b/;
  expect(await misnamed()).toMatch(cause);
  expect((await box.cli(["spawn", "job", "--name", "early", "--goal", "First"])).code).toBe(0);
  const script = { a: (turn) => (turn.number === 1 ? blocked("No.") : turn.write({ "a.txt": "" })) };
  expect((await runPlan(box, script)).code).toBe(1);

  expect((await box.cli(["kill", "job", "a", "-y"])).stdout).toBe("stopped 1 task(s): 0 cancelled, 1 pruned\n");
  expect((await box.cli(["respawn", "job", "a", "--cascade"])).stdout).toMatch(
    /\+ cascaded: b\nIt cannot start yet.*\nTo go on: orchestrate run/,
  );
  box.write({ "../task.json": { name: "c", type: "worker", scopedGoal: "More" } });
  expect((await box.cli(["spawn", "job", "--file", "../task.json"])).code).toBe(0);
  box.writePlan([...JSON.parse(box.read(".orchestrate/job/plan.json")).tasks, "unread"]);
  expect((await box.cli(["kill", "job", "unraed", "-y"])).stderr).toContain('Did you mean "unread"?');
  expect((await box.cli(["cancel", "job", "unread"])).code).toBe(0);
  box.writePlan(JSON.parse(box.read(".orchestrate/job/plan.json")).tasks.slice(0, -1));
  expect(await misnamed()).toMatch(cause);
  const refusals = [
    ["spawn", "job", "--name", "early", "--goal", "Again"],
    ["respawn", "job", "early"],
    ["spawn", "job", "--name", "Bad Name", "--goal", "x"],
  ];
  expect((await Promise.all(refusals.map((args) => box.cli(args)))).map(({ code }) => code)).toEqual([1, 1, 2]);
  expect((await box.cli(["run", "job"])).code).toBe(0);
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "b.txt", "c.txt", "early.txt"]);
});

test("a crash just as a run pauses or ends lets no steer approve its plan or go unheard", async () => {
  const box = new Scratch();
  const dieBeforeStopping = () => {
    const journal = box.read(".orchestrate/job/events.jsonl");
    box.write({ ".orchestrate/job/events.jsonl": journal.slice(0, journal.lastIndexOf('"run_stopped"')) });
    box.sh("rm .orchestrate/job/state.json");
  };
  const script = { _root: (turn) => turn.writePlan([turn.prompt.includes("Drop a") ? "b" : "a"]) };
  const { agent } = await kickoff(box, script, ["--review"]);
  dieBeforeStopping();
  expect((await box.cli(["steer", "job", "Drop a"])).code).toBe(0);
  expect(await box.cli(["wait", "job"])).toMatchObject({ code: 3, stdout: expect.stringContaining("b (worker)") });
  expect(agent.turns.map(({ task }) => task)).toEqual(["_root", "_root"]);

  expect((await box.cli(["resume", "job"])).code).toBe(0);
  dieBeforeStopping();
  expect(await box.cli(["steer", "job", "More"])).toMatchObject({ code: 1, stderr: expect.stringContaining("--from") });
});

test("two steers at one instant start one engine, and under CI a wait does not sit out Andon", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, { _root: forever });
  const first = box.start(["kickoff", "Job", "--wait", ...agent.flags]);
  await agent.reaches("_root");
  first.child.kill("SIGKILL");
  await first.done;
  const steers = await Promise.all(["One", "Two"].map((text) => box.cli(["steer", "job", text])));
  expect(steers.map(({ code }) => code)).toEqual([0, 0]);
  await box.cli(["andon", "raise", "--workspace", "job", "--reason", "Look"]);
  expect((await box.cli(["wait", "job"], { env: { CI: "1" } })).code).toBe(3);
});

test("a task that is cancelled while its landing is being checked does not land, and its check is stopped", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  const run = runPlan(box, {}, ["--check", "sleep 1000"]);
  await box.event({ type: "landing_queued" });
  await box.cli(["cancel", "job", "a"]);
  expect((await run).code).toBe(1);
  expect(box.resultFiles()).toEqual(["README.md"]);
});

test("clean takes finished runs only, and deletes branches only when asked, and unmerged ones only by force", async () => {
  const box = new Scratch();
  await kickoff(box, { _root: plans(["a"]) });
  box.write({ ".orchestrate/open-damaged/events.jsonl": "", ".orchestrate/open-damaged/settings.json": "{" });
  await kickoff(box, { _root: () => blocked("Well?") }, ["--name", "open"]);
  box.sh("rm -r .orchestrate/open-damaged");
  const branches = () =>
    box
      .git("branch", "--list", "--format=%(refname:short)", "orch/job/*")
      .split("\n")
      .filter((name) => /\/(a|_result)$/.test(name));
  const dry = (await box.cli(["clean", "--dry-run", "--branches", "--force"])).stdout;
  expect(dry).toMatch(/^would remove the records of job\n[^]*would remove orch\/job\/a/);
  expect(dry).toContain("kept .orchestrate/open: the run has not finished");
  expect(dry).not.toContain(box.root);
  expect(box.exists(".orchestrate/job")).toBe(true);
  expect((await box.cli(["clean", "--branches"])).stdout).toMatch(/kept orch\/job\/_result: it is not merged/);
  expect([box.sh("ls .orchestrate"), branches()]).toEqual(["open", ["orch/job/_result", "orch/job/a"]]);
  expect((await box.cli(["ship", "job"])).stdout).toContain("Shipped: orch/job/_ship");
  box.git("merge", "--quiet", "orch/job/_ship");
  await box.cli(["clean", "job", "--branches"]);
  expect(box.git("for-each-ref", "refs/heads/orch/job", "refs/orchestrate/job")).toBe("");

  expect(await box.cli(["spawn", "open", "--name", "more", "--goal", "More", "--wait"])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("To answer: orchestrate steer open"),
  });
  expect((await box.cli(["kill", "open", "-y"])).code).toBe(0);
  expect(box.state("open").status).toBe("cancelled");
  await box.cli(["respawn", "open", "more"]);
  expect((await box.cli(["clean"])).stdout).toMatch(/^kept .*open: a task was added or respawned/);
  await box.cli(["clean", "open"]);
  expect(box.sh("ls .orchestrate ~/orchestrate-clones | grep -c open || true")).toBe("0");
});

test("clean keeps the only record of a cloud agent that kill could not reach", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  const cloud = await cursorCloud(box, { a: forever });
  const run = cloud.start(["run", "job", ...cloud.flags]);
  await box.event({ type: "agent_started" });
  run.child.kill("SIGTERM");
  await run.done;
  expect(await box.cli(["kill", "job", "-y"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("could not be reached"),
  });
  expect((await box.cli(["clean"])).stdout).toContain("has not been stopped");
  expect((await cloud.cli(["kill", "job", "-y"])).code).toBe(0);
  expect((await box.cli(["clean"])).stdout).toContain("removed the records of job");
  expect(box.sh("ls .orchestrate/job")).toBe("plan.json");
});

test("init writes the setup and checks that it finds, and doctor names each fault with its cure", async () => {
  const box = new Scratch({ files: { "package.json": { scripts: { test: "jest" } }, "package-lock.json": "{}" } });
  expect((await box.cli(["init"])).code).toBe(0);
  expect(JSON.parse(box.read("orchestrate.json"))).toEqual({ setup: "npm ci", checks: ["npm test"] });
  expect((await box.cli(["init"])).code).toBe(2);
  box.write({ "orchestrate.json": '{\n  // Mine\n  "checks": []\n}\n' });
  expect((await box.cli(["init", "--force", "--repo", box.repo], { cwd: box.root })).stdout).toMatch(
    /Mine[^]*npm test/,
  );

  box.git("remote", "add", "origin", `${box.root}/missing.git`);
  const sick = await box.cli(["doctor", "--json"]);
  expect(sick.code).toBe(2);
  expect(JSON.parse(sick.stdout).filter(({ ok }) => !ok)).toEqual([
    expect.objectContaining({ subject: "setup", text: expect.stringContaining("npm, which is not installed") }),
    expect.objectContaining({ subject: "check" }),
    expect.objectContaining({ subject: "agent", cure: expect.stringContaining("--agent-command") }),
    expect.objectContaining({ subject: "remote", cure: expect.stringContaining("git fetch") }),
  ]);
  box.git("remote", "remove", "origin");
  box.addRemote();
  box.write({ "orchestrate.json": { setup: "", checks: ["true"] } });
  expect(await box.cli(["doctor", "--agent-command", "true"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/ok +remote: origin answers/),
  });
});
