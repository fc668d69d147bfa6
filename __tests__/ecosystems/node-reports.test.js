import { describe, expect, test } from "@jest/globals";
import { seen } from "../rig/collected.js";
import { nodeProject } from "./runners.js";

const RUNNERS = {
  jest: { line: "jest", nested: "jest --testRegex fixture", json: "jest --json --outputFile out.json" },
  vitest: {
    line: "vitest run --globals",
    nested: "vitest run --globals --dir fixture",
    json: "vitest run --globals --reporter json --outputFile out.json",
  },
  mocha: { line: "mocha", nested: "mocha fixture/*", json: "mocha -R json -O output=out.json" },
};

const SUMS = `describe("sum", () => {
  it("adds", () => {});
  it("adds", () => { throw new Error("not 3"); });
  it.skip("later", () => {});
});`;

describe.each(Object.entries(RUNNERS))("%s", (name, { line, nested, json }) => {
  test("gives each test through npm, and none of a runner that a test starts", async () => {
    const project = nodeProject({
      "package.json": { scripts: { test: `${line} test/a.test.js` } },
      "test/a.test.js": `${SUMS}
        it("starts a runner", function () {
          this?.timeout?.(60000);
          const { status, stdout, stderr } = require("child_process").spawnSync("${nested}", { shell: true });
          if (status !== 1 || !(stdout + stderr).includes("of the fixture")) throw new Error(stdout + stderr);
          if (process.env.NODE_OPTIONS || process.env.ORCHESTRATE_RECORDS) throw new Error("changed variables");
        }, 60000);`,
      "fixture/b.test.js": `it("inner", () => { throw new Error("of the fixture"); });`,
    });
    const result = await project.check("npm test");
    expect(result.outcomes).toEqual({
      "test/a.test.js > sum > adds": "passed",
      "test/a.test.js > sum > adds #2": "failed",
      "test/a.test.js > sum > later": "skipped",
      "test/a.test.js > starts a runner": "passed",
    });
    expect(result.tests["test/a.test.js > sum > adds #2"]).toMatchObject({
      file: "test/a.test.js",
      message: expect.stringMatching(/not 3$/),
    });
    expect(result).toMatchObject({ code: 1, isWhole: true });
  });

  test("keeps the project's reporter and output, and its own JSON can be declared", async () => {
    const project = nodeProject({
      "package.json": { jest: { reporters: ["summary"] }, mocha: { reporter: "tap" } },
      "vitest.config.mjs": `export default { test: { reporters: ["tap-flat"] } };`,
      "test/a.test.js": SUMS,
    });
    const result = await project.check(line);
    const withoutStack = ({ code, output }) => [code, output.replace(/^ +at .*\n/gm, "")];
    expect(withoutStack(seen(result))).toEqual(withoutStack(seen(await project.plain(line))));
    const declared = await project.check(json, { report: "*.json" });
    for (const { outcomes, isWhole } of [result, declared])
      expect([Object.values(outcomes), isWhole]).toEqual([["passed", "failed", "skipped"], true]);
    expect((await project.check(`${name} --version`)).report).toBeNull();
  });

  test("a file that does not load is a failed case, and an exit in mid-run shows", async () => {
    const project = nodeProject({ "package.json": {}, "test/a.test.js": `require("./missing.js");` });
    expect((await project.check(line)).outcomes).toEqual({ "test/a.test.js": "failed" });

    // vitest turns process.exit into an error.
    const exit = name === "vitest" ? "reallyExit" : "exit";
    project.write({ "test/a.test.js": `it("exits", () => process.${exit}(0)); it("last", () => {});` });
    const result = await project.check(line);
    expect(result.isWhole).toBe(false);
    expect(Object.values(result.outcomes)).not.toContain("passed");
  });
});

test.each([
  ["jest --maxWorkers 2", "NODE_OPTIONS=--experimental-vm-modules", `it.todo("x"); it.failing("y", () => no());`],
  ["vitest run --globals --pool threads", "", `it.todo("x"); it.fails("y", () => no());`],
  ["mocha --parallel --jobs 2 --node-option no-warnings", "", `it("x"); it("y", function () { this.skip(); });`],
])("%s reports from its workers, and what is put off counts as skipped", async (line, variables, putOff) => {
  const project = nodeProject({
    "package.json": { scripts: { test: `${variables} ${line}` } },
    "test/a.test.js": `it("works", () => {});`,
    "test/b.test.js": putOff,
  });
  const { code, outcomes, isWhole } = await project.check("npm test");
  expect({ code, outcomes, isWhole }).toEqual({
    code: 0,
    outcomes: { "test/a.test.js > works": "passed", "test/b.test.js > x": "skipped", "test/b.test.js > y": "skipped" },
    isWhole: true,
  });
});
