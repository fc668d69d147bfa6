import { readdirSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { collectorFor } from "../../scripts/checks/reports/collect.ts";
import { parseReport } from "../../scripts/checks/reports/formats.ts";
import { reportOf } from "../../scripts/checks/reports/found.ts";
import { outcomesOf, Project } from "../rig/collected.js";
import { writeFiles } from "../rig/scratch.js";

const parsed = async (text) => reportOf([await parseReport(text)], ["/clone"]);
const suite = (body) => `<testsuite name="s">${body}</testsuite>`;
const ONE = suite(`<testcase name="a"/>`);
const UNREAD = { tests: {}, isWhole: false };

async function collect(act, { check = { run: "test" }, files = {} } = {}) {
  const project = new Project(files);
  const collector = await collectorFor(check, { folder: project.repo, temporary: project.env.TMPDIR });
  await act({ project, collector, records: collector.changeEnv({}).ORCHESTRATE_RECORDS });
  return await collector.read();
}

describe("ids", () => {
  test("hold no path of the clone, and each duplicate gets a count of its own", () => {
    const tests = ["x", "x #2", "x", "reads /clone/data\n\x1b[31mred"].map((name) => ({
      file: "/real/clone/a.js",
      names: [name],
      outcome: "passed",
    }));
    expect(Object.keys(reportOf([{ tests, isWhole: true }], ["/real/clone", "/clone"]).tests)).toEqual([
      "a.js > x",
      "a.js > x #2",
      "a.js > x #3",
      "a.js > reads data red",
    ]);
  });

  test("may be any text", async () => {
    expect(Object.keys((await parsed("1..2\nok 1 __proto__\nok 2 constructor")).tests)).toEqual([
      "__proto__",
      "constructor",
    ]);
  });
});

describe("formats", () => {
  test("JUnit XML, at any depth", async () => {
    const report = await parsed(`<?xml version="1.0"?><testsuites><testsuite name="outer" file="/clone/a.rb">
      <testsuite name="inner"><testcase classname="inner" name="1 &lt; 2 &amp;amp; &#xe9;"/></testsuite>
      <testcase name="007"><error><![CDATA[<!DOCTYPE html> &lt;]]></error></testcase>
      <testcase name="later"><skipped/></testcase>
      <testcase name="flaky"><flakyFailure message="once"/></testcase></testsuite></testsuites>`);
    expect(report).toEqual({
      isWhole: true,
      tests: {
        "a.rb > outer > inner > 1 < 2 &amp; é": { outcome: "passed", file: "a.rb" },
        "a.rb > outer > 007": { outcome: "failed", file: "a.rb", message: "<!DOCTYPE html> &lt;" },
        "a.rb > outer > later": { outcome: "skipped", file: "a.rb" },
        "a.rb > outer > flaky": { outcome: "passed", file: "a.rb" },
      },
    });
  });

  test("TAP, with subtests", async () => {
    const report = await parsed(
      "TAP version 14\n# Subtest: sum\n    ok 1 - adds\n    not ok 2 - carries\n      ---\n      message: not 3\n      ...\n" +
        "    1..2\nnot ok 1 - sum\nok 2 - later # SKIP\nnot ok 3 - known # TODO\n1..3\n",
    );
    expect(outcomesOf(report)).toEqual({
      "sum > adds": "passed",
      "sum > carries": "failed",
      sum: "failed",
      later: "skipped",
      known: "skipped",
    });
    expect([report.tests["sum > carries"].message, report.isWhole]).toEqual(["not 3", true]);
  });

  test("RSpec's JSON", async () => {
    const examples = [{ file_path: "./spec/a.rb", full_description: "Sum adds", status: "pending" }];
    expect(outcomesOf(await parsed(JSON.stringify({ examples })))).toEqual({ "spec/a.rb > Sum adds": "skipped" });
  });

  test.each([
    "",
    "words",
    "{}",
    `{"testResults": [`,
    `{"Action":"run","Package":"p","Test":"TestA"}`,
    "1..2\nok 1 a\n",
    "ok 1 a\n",
    "1..1\nok 1 a\nBail out!\n",
    "<html/>",
    `<testsuite><testcase name="a"/>`,
    `<testsuite errors="1"><testcase name="a"/></testsuite>`,
    `<!DOCTYPE a [<!ENTITY e SYSTEM "file:///etc/hostname">]>${suite(`<testcase name="&e;"/>`)}`,
  ])("%j is not whole", async (text) => {
    expect((await parsed(text)).isWhole).toBe(false);
  });

  test("JSON of any shape is read without a throw, into texts", async () => {
    const shapes = fc.tuple(fc.constantFrom("testResults", "passes", "examples"), fc.array(fc.jsonValue()));
    const isText = async ([key, list]) => {
      const { tests } = await parsed(JSON.stringify({ stats: {}, [key]: list }));
      return Object.values(tests).every(({ outcome }) => outcome === "passed" || outcome === "skipped");
    };
    await fc.assert(fc.asyncProperty(shapes, isText), { seed: 17, numRuns: 50 });
  });
});

describe("a declared report", () => {
  const check = { run: "test", report: "./**/out/*.xml" };

  test("is what this check wrote, outside node_modules", async () => {
    const files = { "out/old.xml": suite(`<testcase name="old"/>`), "a/out/again.xml": "" };
    const write = ({ project }) => project.write({ "a/out/again.xml": ONE, "node_modules/x/out/b.xml": ONE });
    expect(await collect(write, { check, files })).toEqual({
      tests: { "s > a": { outcome: "passed" } },
      isWhole: true,
    });
  });

  test.each([
    ["missing", () => {}],
    ["a FIFO", (project) => project.sh("mkdir out; mkfifo out/a.xml")],
    ["a link", (project) => project.sh("mkdir out; ln -s ../elsewhere/a.xml out/a.xml")],
    ["behind a link", (project) => symlinkSync("elsewhere", join(project.repo, "out"))],
    ["a folder", (project) => project.sh("mkdir -p out/a.xml")],
    [
      "too large",
      (project) => {
        project.write({ "out/a.xml": "1..1\nok 1 a\n#" });
        truncateSync(join(project.repo, "out/a.xml"), 33 * 2 ** 20);
      },
    ],
  ])("is not whole if it is %s", async (_what, spoil) => {
    for (const report of ["out/*.xml", "out/a.xml"]) {
      const options = { check: { run: "test", report }, files: { "elsewhere/a.xml": ONE } };
      expect(await collect(({ project }) => spoil(project), options)).toEqual(UNREAD);
    }
  });

  test("is never outside the clone", async () => {
    const write = ({ project }) => writeFiles(project.root, { "a.xml": ONE });
    expect(await collect(write, { check: { run: "test", report: "../*.xml" } })).toEqual(UNREAD);
  });
});

describe("without a declared report", () => {
  test("a check that runs no tests has none, and leaves no file", async () => {
    let temporary;
    const print = ({ project, collector }) => {
      temporary = project.env.TMPDIR;
      collector.onStdout("running 3 tests\n");
    };
    expect(await collect(print, { files: { "pom.xml": "", "target/surefire-reports/TEST-a.xml": ONE } })).toBeNull();
    expect(readdirSync(temporary)).toEqual([]);
  });

  test("the user's variables are kept", async () => {
    await collect(({ collector }) => {
      const env = collector.changeEnv({ NODE_OPTIONS: "--a", PYTHONPATH: "src", GOFLAGS: "-exec=mine", PATH: "/bin" });
      expect(env).toMatchObject({ GOFLAGS: "-exec=mine", PATH: "/bin" });
      expect([env.NODE_OPTIONS, env.PYTHONPATH]).toEqual([
        expect.stringMatching(/^--a /),
        expect.stringMatching(/:src$/),
      ]);
    });
  });

  test.each(["mkfifo a.jsonl", "ln -s /dev/zero a.jsonl", `echo '{"na{"end":true}' > a.jsonl`, `rm -r "$PWD"`])(
    "records are not whole after %s",
    async (line) => {
      expect(await collect(({ project, records }) => project.sh(line, records))).toEqual(UNREAD);
    },
  );

  test("tests outside the clone do not count", async () => {
    const record = JSON.stringify({ file: "/elsewhere/a.js", names: ["a"], outcome: "failed" });
    expect(await collect(({ records }) => writeFiles(records, { "a.jsonl": record }))).toBeNull();
  });

  const run = (name) => `running 1 test\ntest ${name} ... ok\n\ntest result: ok. 1 passed\n`;
  const NAMES =
    "  Running unittests src/lib.rs (target/debug/deps/a-01ab)\n  Running tests/b.rs (x/b-02)\n  Doc-tests a\n";
  const RUNS = run("one") + run("two") + run("src/lib.rs - f (line 3)") + run("src/lib.rs - g (line 9) - compile fail");

  test("cargo's ids do not depend on which stream comes first, or on where chunks end", async () => {
    for (const order of ["toReversed", "slice"]) {
      const print = ({ collector }) => {
        for (const [name, text] of Object.entries({ onStderr: NAMES, onStdout: RUNS })[order]())
          for (const char of text) collector[name](char);
      };
      const { tests, isWhole } = await collect(print);
      expect([Object.keys(tests), isWhole]).toEqual([
        [
          "a/src/lib.rs > one",
          "tests/b.rs > two",
          "src/lib.rs > doctest > f",
          "src/lib.rs > doctest > g (compile fail)",
        ],
        true,
      ]);
    }
  });

  test("cargo's passes do not count through a filter", async () => {
    const check = { run: "cargo test 2>&1 | tail -9" };
    expect(await collect(({ collector }) => collector.onStdout(run("one")), { check })).toEqual(UNREAD);
  });
});

test("a message is masked before it is cut", () => {
  const secret = "line\n".repeat(20).trim();
  const tests = [{ names: ["a"], outcome: "failed", message: `got ${secret}` }];
  const report = reportOf([{ tests, isWhole: true }], ["/clone"], (text) => text.replace(secret, "[redacted]"));
  expect(report.tests.a.message).toBe("got [redacted]");
});
