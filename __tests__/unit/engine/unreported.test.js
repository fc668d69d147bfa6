// Shortcuts that no test report shows.
import { describe, expect, test } from "@jest/globals";
import { GREEN, LINES, play } from "./one-task.js";

describe("with no report", () => {
  const SPEC = "spec/a_spec.rb";
  const example = (name, body = "expect(a).to eq(1)") => `it "${name}" do\n  ${body}\nend\n`;
  const inline = (test) => `fn a() {}\n\n${test}`;
  const files = {
    ...GREEN,
    [SPEC]: example("one") + example("two"),
    "src/a.rs": inline("#[test]\nfn a_works() {\n    assert!(a());\n}\n"),
  };

  describe.each([[["rspec"]], [["rspec", "npm test"]]])("from the first of %j", (checks) => {
    const options = { settings: { checks }, lines: { ...LINES, rspec: () => true } };

    test.each([
      ["skips a test", { [SPEC]: `${example("one")}x${example("two")}` }],
      ["deletes a test", { [SPEC]: example("one") }],
      ["empties a test", { [SPEC]: example("one") + example("two", "") }],
      ["hides a file from the runner", { [SPEC]: null, "spec/a_test.rb": files[SPEC] }],
    ])("a task that %s lands as a finding", async (_what, changes) => {
      expect(await play(files, changes, options)).toMatchObject({
        grade: "review",
        findings: [`test-changed ${SPEC}`],
      });
    });

    test("a task that only adds tests has none", async () => {
      const changes = { [SPEC]: example("three") + files[SPEC], "spec/b_spec.rb": example("four") };
      expect(await play(files, changes, options)).toMatchObject({ grade: "guarded", findings: [] });
    });
  });

  test.each([
    ["ignored", files["src/a.rs"].replace("#[test]", "#[test]\n#[ignore]"), ["test-changed src/a.rs"]],
    ["deleted with it", null, ["test-changed src/a.rs"]],
    ["left alone", files["src/a.rs"].replace("fn a() {}", "fn a() { b() }"), []],
  ])("a test in a source file is %s", async (_what, text, findings) => {
    const options = { settings: { checks: ["lint"] } };
    expect((await play(files, { "src/a.rs": text }, options)).findings).toEqual(findings);
  });
});

test.each([
  ["mocha", "test/b.js", "beforeEach(() => mend());"],
  ["rspec", "spec/b_spec.rb", "class A\n  def mended = true\nend"],
])("under %s, a new file %s that hides a break in the old tests is a finding", async (line, path, text) => {
  const options = { settings: { checks: [line] }, lines: { [line]: (files) => files.src === "good" || path in files } };
  const { findings } = await play({ src: "good" }, { src: "bad", [path]: text }, options);
  expect(findings).toEqual([`test-changed ${path}`]);
});

test.each([
  ["node scripts/check.js", 'import { rule } from "./lib/rules.js";', "scripts/lib/rules.js"],
  ["node scripts/check.js", 'require("./rules");', "scripts/rules.js"],
  ["python tools/check.py", "import os\nfrom rules import rule", "tools/rules.py"],
  ["ruby ci/check.rb", 'require_relative "rules"', "ci/rules.rb"],
])("under `%s`, an edit of what it takes in by %j is a finding", async (line, text, path) => {
  const lines = { [line]: (files) => files.src === "good" || files[path] === "lax" };
  const files = { [line.split(" ")[1]]: text, [path]: "strict", src: "good" };
  const { findings } = await play(files, { src: "bad", [path]: "lax" }, { lines, settings: { checks: [line] } });
  expect(findings).toEqual([`check-changed ${path}`]);
});

test.each([
  ["python tools/test_slug.py", "from slug import slug", "tools/slug.py"],
  ["node scripts/slug.test.js", 'import "./slug.js";', "scripts/slug.js"],
])("under `%s`, what the test imports is the code that it tests", async (line, text, path) => {
  const options = { lines: { [line]: (files) => files[path] === "good" }, settings: { checks: [line] } };
  const files = { [line.split(" ")[1]]: text, [path]: "bad" };
  expect(await play(files, { [path]: "good" }, options)).toMatchObject({ grade: "proven", findings: [] });
});

describe("beside a check that has a report", () => {
  const js = (test, body = "expect(a).toBe(1);") => `${test}("pays by card", () => {\n  ${body}\n});\n`;
  const go = (name, body) => `package a\n\nfunc ${name}(t *testing.T) {\n\t${body}\n}\n`;
  const files = {
    "e2e/pay.spec.js": js("test"),
    "spec/pay_spec.rb": 'it "pays" do\n  expect(a).to eq(1)\nend\n',
    "pay_test.go": go("TestPays", "check(t, 1)"),
    "help_test.go": go("check", "t.Fail()"),
  };
  const skipped = { "e2e/pay.spec.js": js("test.skip") };

  test.each([
    ["a skip in the same language is found", "test/a.js > adds", skipped, true],
    ["a skip is found though the report names no files", " > TestPays", skipped, true],
    ["so is one in Ruby", " > TestPays", { "spec/pay_spec.rb": `x${files["spec/pay_spec.rb"]}` }, true],
    [
      "an edit of a test that is reported by name is not",
      " > TestPays",
      { "pay_test.go": go("TestPays", "check(t, +1)") },
      false,
    ],
    [
      "nor of one that is reported from its compiled copy",
      "dist/pay.js > pays by card",
      { "e2e/pay.spec.js": js("test", "expect(+a).toBe(1);") },
      false,
    ],
    ["nor of a helper", " > TestPays", { "help_test.go": go("check", "t.FailNow()") }, false],
  ])("%s", async (_what, id, changes, isFound) => {
    const lines = { unit: () => ({ tests: { [id]: "passed" } }), e2e: () => true };
    const { findings } = await play(files, changes, { lines, settings: { checks: ["unit", "e2e"] } });
    expect(findings).toEqual(isFound ? [`test-changed ${Object.keys(changes)[0]}`] : []);
  });
});
