import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { Project, seen } from "../rig/collected.js";
import { PACKAGE } from "../rig/scratch.js";

const HEAD = `import { describe, it, test } from "node:test"; import assert from "node:assert";\n`;

test("node --test gives each test, and prints and exits as it does by itself", async () => {
  const project = new Project(
    {
      "test/a.mjs": `${HEAD} import { spawnSync } from "node:child_process";
        describe("sum", () => {
          it("adds", () => {});
          it("adds", () => assert.fail("not 3"));
          it.skip("later", () => {});
          it("known", { todo: true }, () => assert.fail());
        });
        test("sees the user's variables", () => {
          assert.equal(process.env.NODE_OPTIONS, "--no-deprecation");
          assert.deepEqual(Object.keys(process.env).filter((key) => /ORCHESTRATE_[AR]|GOFLAGS|PYTHON/.test(key)), []);
        });
        test("starts a runner", async (t) => {
          const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
          await t.test("inner", () => assert.equal(spawnSync("node", ["--test", "fixture.mjs"], { env }).status, 1));
        });`,
      "fixture.mjs": `${HEAD} test("fixture", () => assert.fail());`,
      "test/broken.mjs": `import "./missing.mjs";`,
      "test/script.mjs": ``,
      "test/unreached.mjs": `${HEAD} process.exit(0);`,
    },
    { env: { NODE_OPTIONS: "--no-deprecation" } },
  );
  const line = "node --test --test-reporter=dot test/*.mjs";
  const result = await project.check(line);
  expect(result.outcomes).toEqual({
    "test/a.mjs > sum > adds": "passed",
    "test/a.mjs > sum > adds #2": "failed",
    "test/a.mjs > sum > later": "skipped",
    "test/a.mjs > sum > known": "skipped",
    "test/a.mjs > sees the user's variables": "passed",
    "test/a.mjs > starts a runner > inner": "passed",
    "test/a.mjs > starts a runner": "passed",
    "test/broken.mjs": "failed",
    "test/script.mjs": "passed",
    "test/unreached.mjs": "skipped",
  });
  expect(result.tests["test/a.mjs > sum > adds #2"]).toEqual({
    outcome: "failed",
    file: "test/a.mjs",
    message: "not 3",
  });
  expect(result.tests["test/broken.mjs"].message).toContain("'test/missing.mjs'");
  expect(result.isWhole).toBe(true);
  expect(seen(result)).toEqual(seen(await project.plain(line)));
});

test("an exit in mid-run shows, though the runner is green", async () => {
  const project = new Project({
    "a.test.mjs": `${HEAD} test("exits", () => process.exit(0)); test("fails", () => assert.fail());`,
  });
  expect(await project.check("node --test")).toMatchObject({ code: 0, report: { tests: {}, isWhole: false } });
});

test("several starts count, under a script that sets NODE_OPTIONS, and the hook is in no coverage table", async () => {
  const file = `${HEAD} test("works", () => assert.equal(process.env.NODE_OPTIONS, "--no-warnings"));`;
  const project = new Project({ "one/a.test.mjs": file, "two/a.test.mjs": file });
  const result = await project.check(
    `for name in one two; do (cd $name; NODE_OPTIONS=--no-warnings node --test --experimental-test-coverage); done`,
  );
  expect(result.outcomes).toEqual({ "one/a.test.mjs > works": "passed", "two/a.test.mjs > works": "passed" });
  expect(result.stdout).toContain("all files");
  expect(result.stdout).not.toMatch(/preload|record/);
});

test("a version manager's shim that searches PATH does not go round in circles with the stand-in", async () => {
  const project = new Project(
    { "shims/node": `#!/bin/bash\nPATH=\${PATH/"\${0%/*}:"/} exec node "$@"` },
    { env: ({ repo, bin }) => ({ PATH: `${repo}/shims:${bin}` }) },
  );
  const result = await project.check(`chmod +x shims/node; NODE_OPTIONS= node -p 6*7`);
  expect(result).toMatchObject({ code: 0, stdout: "42\n", stderr: "", report: null });
});

test("the hooks work from a path with a space", async () => {
  const project = new Project({ "a.test.mjs": `${HEAD} test("works", () => {});` });
  const copy = join(project.root, "my tools");
  for (const part of ["bin/reports", "scripts/checks/reports", "scripts/process/own-folder.ts", "scripts/util"])
    cpSync(join(PACKAGE, part), join(copy, part), { recursive: true });
  const { collectorFor } = await import(join(copy, "scripts/checks/reports/collect.ts"));
  const collector = await collectorFor({ run: "" }, { folder: project.repo, temporary: project.env.TMPDIR });
  expect((await project.plain("node --test", collector)).code).toBe(0);
  expect(Object.keys((await collector.read()).tests)).toEqual(["a.test.mjs > works"]);
});
