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
