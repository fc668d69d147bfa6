// Only what the remote has is public. A secret in a commit that the user has kept to themselves stays here.
import { expect, test } from "@jest/globals";
import { allObjects, githubToken, randomText } from "../rig/planted.js";
import { Remote, withPusher } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";
import { kickoff, plans, runPlan, success } from "../rig/scripted-agent.js";

test("a run that would push a secret with its base does not start, until the user publishes or allows it", async () => {
  const [token, own, inEnvFile] = [githubToken(), randomText(), `p4${randomText()}`];
  const box = new Scratch();
  const remote = new Remote(box);
  box.commit({ "db.js": `\nconnect("${own}");\n`, "web/.env.production": `DB_PASSWORD=${inEnvFile}\n` });
  box.commit({ "api.js": token });
  const start = (...flags) => kickoff(box, { _root: plans(["a"]) }, flags, { env: { SHOP_PASSWORD: own } });

  for (const flag of ["--push", "--pr"]) {
    const { code, stderr, agent } = await start(flag);
    expect([code, agent.turns.length, box.exists(".orchestrate/job")]).toEqual([2, 0, false]);
    for (const place of ["api.js:1 (GitHub token)", "db.js:2 (one of the run's own secrets)", ".env.production:1"])
      expect(stderr).toContain(place);
    expect(stderr).toMatch(/git rebase -i [\da-f]{10}\^/);
    for (const secret of [token, own, inEnvFile]) expect(stderr + allObjects(box, remote.path)).not.toContain(secret);
  }

  // By its path, so that no ref here says that the remote has it.
  box.git("push", "--quiet", remote.path, "HEAD^:refs/heads/main");
  expect((await start("--push", "--allow-secrets", "api.js")).code).toBe(0);
  expect(remote.files("orch/job/_result")).toEqual(expect.arrayContaining(["a.txt", "api.js", "db.js"]));
});

test("a made-up key that the remote has stops no run, though the remote has moved on and no ref here tracks it", async () => {
  const box = new Scratch({ files: { "fixture.txt": githubToken() } });
  const remote = new Remote(box);
  // As in a worktree of a bare clone.
  for (const ref of box.git("for-each-ref", "--format=%(refname)", "refs/remotes").split("\n"))
    box.git("update-ref", "--no-deref", "-d", ref);
  remote.commit("main", { "later.txt": "" });
  box.git("checkout", "--quiet", "-b", "feature");
  box.commit({ "mine.txt": "" });
  box.writePlan(["a"]);

  const { code, stderr } = await runPlan(box, {}, ["--push"]);
  expect(stderr).not.toContain("secret");
  expect(code).toBe(0);
  expect(remote.files("orch/job/_result")).toEqual(expect.arrayContaining(["a.txt", "mine.txt"]));
});

test("a run that pushes only later publishes neither such a base, nor its secret in the record", async () => {
  const [shared, own] = [randomText(), randomText()];
  const box = new Scratch({ files: { "compose.yml": shared } });
  const remote = new Remote(box);
  box.commit({ "db.js": `connect("${own}");\n` });
  box.writePlan(["a"]);
  const env = { DEV_PASSWORD: shared, SHOP_PASSWORD: own };
  const a = (turn) => {
    turn.write({ "db.js": `${turn.read("db.js")}close();\n` });
    return success(`Saw ${shared}, ${own}.`);
  };
  const { code, agent } = await runPlan(box, { a }, [], { env });
  expect([code, agent.turns.length]).toEqual([0, 1]);

  const { stdout, stderr } = await box.cli(["resume", "job", "--push"], { env });
  expect(stdout + stderr).toContain("db.js:1 (one of the run's own secrets)");
  expect(remote.branches()).toEqual(["orch/job/_state"]);
  expect(remote.git("show", "orch/job/_state:handoffs/a.md")).toContain(`Saw ${shared}, [redacted].`);
  expect(allObjects(box, remote.path)).not.toContain(own);
});

test("a secret is found in the name of a file or a branch, and at the end of a huge file", () => {
  const [old, named, deep] = [githubToken(), githubToken(), githubToken()];
  const box = new Scratch({ files: { [`${old}.txt`]: "" } });
  const remote = new Remote(box);
  const edited = box.commit({ [`${old}.txt`]: "more" });
  const inName = box.commit({ [`out/${named}.json`]: "{}" });
  box.git("checkout", "--quiet", edited);
  const huge = box.commit({ "dump.sql": `${`${" ".repeat(999)}\n`.repeat(65_000)}${deep}\n` });
  const tips = { edited, inName, huge, [named]: edited };

  const results = withPusher(
    box,
    `return Promise.all(${JSON.stringify(Object.entries(tips))}.map((tip) => pusher.push(...tip)));`,
  );
  expect(results).toMatchObject([
    { ok: true },
    { kind: "withheld", reason: expect.stringContaining("the name of out/[redacted].json (GitHub token)") },
    { kind: "withheld", reason: expect.stringContaining("dump.sql:65001") },
    { kind: "withheld" },
  ]);
  expect(JSON.stringify(results)).not.toContain(named);
  expect(remote.git("branch", "--format=%(refname:short)").split("\n")).toEqual(["edited", "main"]);
});

test("a worker that names a file after a secret is sent back, and the name is not repeated", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const key = ["lin", "api", randomText(40)].join("_");
  box.writePlan(["a"]);
  const a = (turn) => turn.write({ [turn.number === 1 ? `${key}.log` : "out.log"]: "", "a.txt": "a" });
  const { code, agent } = await runPlan(box, { a }, ["--push"]);

  expect([code, agent.turns.length]).toEqual([0, 2]);
  expect(remote.files("orch/job/_result")).toEqual(["README.md", "a.txt", "out.log"]);
  expect(remote.pushed("state.json").status).toBe("succeeded");
  expect(allObjects(box, remote.path)).not.toContain(key);
});
