// Where a run's settings and its folder come from, and what changes them once it has begun.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { cachesFolder } from "../../scripts/store/state-folder.ts";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { forever, plans, scriptedAgent } from "../rig/scripted-agent.js";

test("resume says how a mended orchestrate.json differs, and --reload-config takes it below the flags", async () => {
  const wrong = { setup: "false", checks: ["true", "test ! -e a.txt"], limits: { maxParallel: 3 } };
  const box = new Scratch({ files: { "orchestrate.json": wrong } });
  const agent = await scriptedAgent(box);
  box.writePlan(["a"]);
  const flags = [...agent.flags, "--max-parallel", "2", "--check", "test -e a.txt"];
  expect(await box.cli(["run", "job", ...flags])).toMatchObject({ code: 2 });

  const mended = { setup: "true", checks: "ls", passEnv: "A_TOKEN", agentCommand: "false" };
  box.write({ "orchestrate.json": { ...mended, limits: { maxParallel: "5", checkTimeoutSec: 60 } } });
  const kept = await box.cli(["resume", "job", "--max-agents", "7"]);
  expect(kept).toMatchObject({ code: 2, stderr: expect.stringMatching(/setup: "false" -> "true".*--reload-config/s) });
  expect(kept.stderr).not.toMatch(/maxParallel|agentCommand/);

  const asked = await box.cli(["resume", "job", "--reload-config"]);
  expect(asked).toMatchObject({ code: 2, stderr: expect.stringMatching(/passEnv: \["A_TOKEN"\].*--trust/s) });
  expect(box.state().settings.setup).toBe("false");

  expect(await box.cli(["resume", "job", "--reload-config", "--trust"])).toMatchObject({ code: 0 });
  expect(box.state().settings).toMatchObject({
    setup: "true",
    checks: ["ls"],
    requiredChecks: ["test -e a.txt"],
    passEnv: ["A_TOKEN"],
    agentCommand: agent.command,
    limits: { maxParallel: 2, maxAgents: 7, checkTimeoutSec: 60 },
    sources: { "limits.checkTimeoutSec": "file" },
  });

  box.write({ "orchestrate.json": "{ broken" });
  const [goesOn, stops] = [await box.cli(["run", "job"]), await box.cli(["run", "job", "--reload-config"])];
  expect(goesOn).toMatchObject({ code: 0, stderr: expect.stringMatching(/orchestrate\.json:1:3/) });
  expect(stops).toMatchObject({ code: 2, stderr: expect.stringMatching(/orchestrate\.json:1:3/) });
});

test("a kickoff in a folder tells the agents, also after a resume, and is not the run of another folder", async () => {
  const box = new Scratch({ files: { "apps/shop/orchestrate.json": { setup: "false" }, "apps/blog/a.txt": "a" } });
  const agent = await scriptedAgent(box, { _root: forever });
  const kickoffIn = (folder, ...more) =>
    box.start(["kickoff", "Add a footer to this app", "--name", "job", ...agent.flags, ...more], {
      cwd: join(box.repo, folder),
    });
  const shop = kickoffIn("apps/shop", "--wait");
  expect((await agent.reaches("_root")).prompt).toContain('"apps/shop"');
  expect(shop.output.stderr).toMatch(/folder: apps\/shop.*top.*apps\/shop\/orchestrate\.json is not read/s);

  expect(JSON.parse((await kickoffIn("apps/shop").done).stdout)).toMatchObject({ rootSlug: "job", adopted: true });
  expect(JSON.parse((await kickoffIn("apps/blog").done).stdout)).toMatchObject({ rootSlug: "job-2" });

  shop.child.kill("SIGINT");
  await shop.done;
  const next = await scriptedAgent(box, { _root: plans(["a"]) });
  expect(await box.cli(["resume", "job", ...next.flags])).toMatchObject({ code: 0 });
  expect(next.of("a")[0].prompt).toContain('"apps/shop"');
});

test("validate and run refuse a path that no task may change, and roles load from subfolders", async () => {
  const box = new Scratch({
    files: {
      "orchestrate.json": { copy: ["config"] },
      "config/app.json": "{}",
      ".gitignore": "local.json\n",
      ".claude/agents/review/security/auditor.md": "---\nname: auditor\n---\nAudit.\n",
    },
  });
  box.write({ "config/local.json": "{}" });
  box.sh("ln -s .. .claude/agents/review/loop");
  const pathsAllowed = ["config/app.json", "config/local.json", ".orchestrate/job/notes.md"];
  box.writePlan([{ name: "a", role: "auditor", pathsAllowed }]);
  const errors = /has 2 errors.*pathsAllowed\[1\].*copied.*pathsAllowed\[2\].*workspace/s;
  const results = await Promise.all([
    box.cli(["validate", "job"]),
    box.cli(["run", "job", "--agent-command", "true", "--trust"]),
  ]);
  for (const result of results) expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(errors) });
  expect(results[0].stderr).not.toContain("left out");
});

test("after Ctrl-C nothing is said to run, and the repository's caches go with its last run", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, { a: (turn) => (turn.number === 1 ? forever() : turn.write({ a: "a" })) });
  box.writePlan(["a"]);
  box.writePlan(["b"], {}, "other");
  const first = box.start(["run", "job", ...agent.flags]);
  await agent.reaches("a");
  first.child.kill("SIGINT");
  await first.done;
  const [status, other] = await Promise.all([box.cli(["status", "job"]), box.cli(["run", "other", ...agent.flags])]);
  expect([status.stdout.split("\n")[0], other.code]).toEqual(["orchestrate[job]: 1 stopped", 0]);

  const folderOf = (commonDir) => cachesFolder({ env: box.env, root: box.repo, commonDir });
  const folders = [join(box.repo, ".git"), "/another/.git"].map(folderOf);
  for (const folder of folders) writeFiles(folder, { "checks/.npm/a": "a" });
  await box.cli(["clean"]);
  expect(folders.map(existsSync)).toEqual([true, true]);
  expect(await box.cli(["resume", "job"])).toMatchObject({ code: 0 });
  await box.cli(["clean"]);
  expect(folders.map(existsSync)).toEqual([false, true]);
});
