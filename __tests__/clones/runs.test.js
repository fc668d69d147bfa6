// What clones hold and inherit, through the CLI.
import { existsSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { expect, test } from "@jest/globals";
import { Scratch, until, writeFiles } from "../rig/scratch.js";
import { kickoff, plans, runPlan } from "../rig/scripted-agent.js";

/** A stand-in for npm, which counts its runs. */
function withInstaller(box, line = "mkdir -p node_modules; echo lib > node_modules/lib") {
  writeFiles(box.bin, { npm: `#!/bin/sh\necho "$PWD" >> ${box.root}/installs\n${line}\n` });
  box.sh(`chmod +x ${box.bin}/npm`);
}

test("setup runs at most 6 times for a chain of 8 tasks that leave its inputs alone, and the planner has it too", async () => {
  const config = { setup: "npm ci", checks: ["test -f node_modules/lib"] };
  const box = new Scratch({
    files: { "package.json": {}, ".gitignore": "node_modules\n", "orchestrate.json": config },
  });
  withInstaller(box);
  const chain = Array.from({ length: 8 }, (_, n) => ({
    name: `t${n}`,
    checks: [`test -f t${n}.txt -a -f node_modules/lib`],
    dependsOn: n > 0 ? [`t${n - 1}`] : [],
  }));
  const work = (turn) => {
    turn.read("node_modules/lib");
    return turn.type === "planner" ? plans(chain)(turn) : turn.write({ [`${turn.task}.txt`]: "" });
  };
  const env = { ORCHESTRATE_PLANNER_SETUP_WAIT_MS: "100000" };
  const { code } = await kickoff(box, { "*": work }, [], { env });
  expect([code, box.resultFiles().filter((name) => name.endsWith(".txt")).length]).toEqual([0, 8]);
  expect(box.read("../installs").trim().split("\n").length).toBeLessThanOrEqual(6);
});

test("a planner starts beside a slow setup, and is told how to wait for it", async () => {
  const box = new Scratch();
  const setup = `until test -e ${box.root}/go; do sleep 0.05; done; echo ready`;
  const planner = async (turn) => {
    if (turn.number > 1) return;
    const [file] = /(?<=wait for the file )[^,]+/.exec(turn.prompt);
    writeFiles(box.root, { go: "" });
    await until(() => existsSync(`${turn.cwd}/${file}`));
    expect(turn.read(file)).toMatch(/ready\s+setup exited with 0/);
    turn.writePlan(["a"]);
  };
  const env = { ORCHESTRATE_PLANNER_SETUP_WAIT_MS: "1" };
  expect((await kickoff(box, { _root: planner }, ["--setup", setup], { env })).code).toBe(0);
});

test("setup's rewrite of a lockfile lands only with a change to that file or its manifest", async () => {
  const apps = ["plain", "again", "edits", "manifest", "asked"];
  const files = apps.flatMap((app) => [
    [`${app}/package.json`, "{}"],
    [`${app}/package-lock.json`, "old\n"],
  ]);
  const box = new Scratch({ files: Object.fromEntries(files) });
  const setup = "for lock in */package-lock.json; do echo rewritten > $lock; done";
  const asked = { name: "asked", scopedGoal: "Refresh asked/package-lock.json" };
  box.writePlan([...apps.slice(0, -1), asked], { setup });
  const lines = {
    plain: "touch plain/work",
    again: `${setup}; touch again/work`,
    edits: "echo mine >> edits/package-lock.json",
    manifest: "echo >> manifest/package.json",
    asked: "echo rewritten > asked/package-lock.json",
  };
  const { code } = await runPlan(box, {
    "*": (turn) => void turn.sh(`${lines[turn.task]}; git add -A; git commit -qm All`),
  });
  expect([code, ...box.git("diff", "--name-only", "main", "orch/job/_result").split("\n")]).toEqual([
    0,
    "again/work",
    "asked/package-lock.json",
    "edits/package-lock.json",
    "manifest/package-lock.json",
    "manifest/package.json",
    "plain/work",
  ]);
});

test("a broken package is caught through a copied link and through inherited paths; consent shows the files", async () => {
  const files = { "packages/lib/index.js": "", "tools/tool.js": "", ".gitignore": "node_modules\n.env*\n" };
  const box = new Scratch({ files: { ...files, "orchestrate.json": { copy: ["node_modules", ".env*"] } } });
  box.sh(
    "mkdir node_modules; ln -s ../packages/lib node_modules/lib; echo API_TOKEN=made-up-3kq9z7w > tools/.env.local",
  );
  const checks = (name) => [`cat tools/.env.local; node -e 'require("${name}")'`];
  box.writePlan(["lib", "tool"].map((name) => ({ name, maxAttempts: 1, checks: checks(name) })));
  const script = {
    lib: (turn) => turn.write({ "packages/lib/index.js": "(" }),
    tool(turn) {
      expect(turn.env.NODE_PATH).toBe(`${turn.cwd}/tools`);
      turn.write({ "tools/tool.js": "(" });
    },
  };
  const env = { NODE_PATH: `${box.repo}/tools` };
  expect((await runPlan(box, script, [], { env })).stderr).toContain('copy: ["node_modules","tools/.env.local"]');
  const { stderr } = await runPlan(box, script, ["--trust", "--exit-on-all-done"], { env });
  expect(box.outcomes()).toEqual({ lib: "rejected", tool: "rejected" });
  expect(stderr).toContain("lead to each clone's own files: NODE_PATH");
  expect(JSON.stringify(box.row("lib"))).toMatch(/\[redacted[^]*SyntaxError/);
});

test("clones have plain, private paths and names of their own, and each a temporary folder", async () => {
  const box = new Scratch({ files: { "index.js": "" } });
  const seen = [];
  const look = (turn) => {
    expect(turn.sh(`node -p 'require.resolve("${turn.cwd}")'`)).toBe(`${turn.cwd}/index.js`);
    expect(statSync(dirname(turn.cwd)).mode & 0o077).toBe(0);
    expect(box.sh(`ls -A ${turn.env.TMPDIR}; touch ${turn.env.TMPDIR}/draft`)).toBe("");
    seen.push(turn.cwd);
    turn.write({ [turn.task]: "" });
  };
  box.writePlan(["a", "b", { name: "c", dependsOn: ["a", "b"] }]);
  expect((await runPlan(box, { "*": look })).code).toBe(0);
  const first = seen.splice(0).map((path) => basename(path));
  await kickoff(box, { _root: plans(["d"]), d: look }, ["--name", "other"]);
  expect(first).not.toContain(basename(seen[0]));
  expect(seen[0]).not.toMatch(/\s|\/\./);
  expect(existsSync(`${box.home}/orchestrate-clones`)).toBe(false);
});
