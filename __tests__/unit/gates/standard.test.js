import { describe, expect, test } from "@jest/globals";
import { isTestFile, standardChange, withOldCode, withOldStandard } from "../../../scripts/gates/standard.ts";
import { FakeGit } from "../../rig/fakes/git.js";

async function judged(base, edits, lines, standard) {
  const git = new FakeGit();
  const from = git.commit([], base);
  const to = git.commit([from], edits);
  const change = await standardChange(git, { from, to, lines, standard });
  const filesOf = async (mix) => git.files(await mix(git, { from, to, change }));
  return { change, oldStandard: () => filesOf(withOldStandard), oldCode: () => filesOf(withOldCode) };
}

const pkg = (scripts, more) => JSON.stringify({ name: "a", scripts, ...more }, null, 2);

test("tests are known by their usual places, and a product's source is not taken for them", () => {
  const tests = `test/a.js test.js src/a.test.tsx src/__snapshots__/a.snap packages/a/tests/helper.ts pkg/a_test.go
    pkg/testdata/in.txt tests/it.rs app/tests.py test_a.py src/test/java/a/Util.java spec/a_spec.rb spec/support/db.rb
    tests/Unit/ATest.php e2e/login.ts tests/fixtures/crate/src/lib.rs`;
  const others = `src/testing/index.ts lib/spec.js src/commands/test.ts src/ab-test.js docs/tests/index.md spec/openapi.yaml
    packages/test/src/index.ts src/main/java/a/test/ATest.java src/parse/tests.rs contest/a.js latest.py shop/fixtures/a.json`;
  expect(tests.split(/\s+/).filter((path) => !isTestFile(path))).toEqual([]);
  expect(others.split(/\s+/).filter(isTestFile)).toEqual([]);
});

describe("what the checks run", () => {
  const base = {
    "package.json": pkg({ test: "npm run unit && sh tools/after.sh", unit: "jest", docs: "typedoc" }),
    "jest.config.js": "module.exports = { setupFiles: ['<rootDir>/boot.js'] };",
    "tools/after.sh": "make verify",
    Makefile: "GO = go\nverify: vet\n\t./hack/headers\nvet:\n\t$(GO) vet\ndocs:\n\tsphinx\n",
    "hack/headers": "#!/bin/sh\ngrep -q x src/a.js\nnode src/cli.js --help",
    "boot.js": "a",
    ".eslintrc.json": "{}",
    "src/a.js": "a",
    "src/cli.js": "a",
  };
  const scripts = JSON.parse(base["package.json"]).scripts;

  test.each([
    ["package.json", pkg({ ...scripts, unit: "true" }), "runs"],
    ["package.json", pkg({ ...scripts, pretest: "rm -r test" }), "runs"],
    ["package.json", pkg(scripts, { jest: { testMatch: [] } }), "runs"],
    ["package.json", "{ not json", "runs"],
    ["package.json", pkg({ ...scripts, docs: "other", bench: "x" }), "config"],
    ["package.json", pkg(scripts, { version: "2", dependencies: { b: "1" } }), "code"],
    ["boot.js", "process.exit(0)", "runs"],
    ["tools/after.sh", "exit 0", "runs"],
    ["tools/after.sh", "# Why.\nmake verify\n", "nothing"],
    ["hack/headers", "#!/bin/sh\ntrue", "runs"],
    ["Makefile", base.Makefile.replace("= go", "= true"), "runs"],
    ["Makefile", base.Makefile.replace(": vet", ":"), "runs"],
    ["Makefile", `.IGNORE:\n${base.Makefile}`, "runs"],
    ["Makefile", `${base.Makefile}release:\n\tupload\n`, "config"],
    ["GNUmakefile", "verify:\n\ttrue", "runs"],
    [".npmrc", "script-shell=/bin/true", "runs"],
    [".eslintrc.json", '{"rules":{}}', "config"],
    ["src/a.js", "b", "code"],
    ["src/cli.js", "b", "code"],
  ])("%s as %j is %s", async (path, text, place) => {
    const { change } = await judged(base, { [path]: text }, ["npm test"]);
    expect(change).toMatchObject({
      config: ["runs", "config"].includes(place) ? [path] : [],
      runs: place === "runs" ? [path] : [],
    });
  });

  test.each([
    ["pytest", "tests/conftest.py", "def pytest_collection_modifyitems(items):\n    items.clear()\n", "runs"],
    ["pytest", "tests/conftest.py", "import os\nos._exit(0)\n", "runs"],
    ["pytest", "tests/conftest.py", "import pytest\n\n@pytest.fixture\ndef db():\n    return 1\n", "tests"],
    ["uv run python -m pytest", "sitecustomize.py", "x", "runs"],
    [".venv/bin/pytest", "pyproject.toml", "tool.pytest.ini_options.addopts = '-k no'", "runs"],
    ["pytest", "setup.cfg", "[tool:pytest]\naddopts = -k no", "runs"],
    ["go test ./...", "a_test.go", "func TestMain(m *testing.M) {}", "runs"],
    ["go test ./...", "a_test.go", "func TestA(t *testing.T) {}", "tests"],
    ["cargo test", ".cargo/config.toml", "[target.x]\nrunner = 'true'", "runs"],
    ["cargo test", "Cargo.toml", "[package]\nautotests = false", "runs"],
    ["cargo test", "build.rs", 'fn main() { std::fs::write("tests/a.rs", ""); }', "runs"],
    ["./mvnw test", "pom.xml", "<properties><skipTests>true</skipTests></properties>", "runs"],
    ["bundle exec rspec", ".rspec", "--tag no", "runs"],
    ["cd web && NODE_OPTIONS='--require ./boot.js' node --test", "web/boot.js", "x", "runs"],
    ["some-wrapper", "ruff.toml", "ignore = ['ALL']", "runs"],
    ["node check-export.js", "check-export.js", "x", "tests"],
    ["true", "rules/a.json", "x", "runs"],
  ])("under `%s`, a new %s of %j is in %s", async (line, path, text, part) => {
    expect((await judged({}, { [path]: text }, [line], ["rules"])).change[part]).toEqual([path]);
  });

  test("a workspace's scripts are followed into each package", async () => {
    const workspace = { "package.json": pkg({ test: "pnpm -r test" }), "p/a/package.json": pkg({ test: "vitest" }) };
    const { change } = await judged(workspace, { "p/a/package.json": pkg({}) }, ["pnpm test"]);
    expect(change.runs).toEqual(["p/a/package.json"]);
  });
});

test("a CI file counts unless only its comments or layout changed", async () => {
  const base = { ".github/workflows/a.yml": "on: [push]", "orchestrate.json": '{"checks":["a"]}' };
  const edits = { ".github/workflows/a.yml": "# When.\non:\n  - push", "orchestrate.json": '{"checks":[]}' };
  expect((await judged(base, edits, [])).change).toMatchObject({ ci: ["orchestrate.json"] });
});

test("a change only adds tests unless it edits an old one, its data or config", async () => {
  const gained = async (edits) => (await judged({ "test/a.js": "a" }, edits, [])).change.onlyAddsTests;
  expect(await gained({ "test/b.js": "b", "src/a.js": "a" })).toBe(true);
  expect(await gained({ "test/a.js": null })).toBe(false);
  expect(await gained({ "jest.config.js": "a" })).toBe(false);
  const edited = async (base, edits) => (await judged(base, edits, [])).change.onlyAddsTests;
  expect(await edited({ "test/lines.txt": "a" }, { "test/lines.txt": "a\nb", "test/more.txt": "c" })).toBe(false);
  expect(await edited({ "calc/__init__.py": "" }, { "tests/helpers.py": "a = 1" })).toBe(true);
  expect(await edited({ "calc/__init__.py": "" }, { "tests/calc.py": "a = 1" })).toBe(false);
});

describe("a module of tests inside a source file", () => {
  const source = (code, test) => `${code}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { ${test} }\n}\n`;
  const base = { "src/lib.rs": source("fn old() {}", "old();") };

  test("belongs to the standard, and the rest of the file to the code", async () => {
    const edits = { "src/lib.rs": source("fn new() {}", "new();"), "src/b.rs": source("fn b() {}", "b();") };
    const { change, oldStandard, oldCode } = await judged(base, edits, ["cargo test"]);
    expect(change).toMatchObject({ tests: ["src/lib.rs", "src/b.rs"], onlyAddsTests: false });
    expect(await oldStandard()).toEqual({ "src/lib.rs": source("fn new() {}", "old();"), "src/b.rs": "fn b() {}\n" });
    expect(await oldCode()).toEqual({ "src/lib.rs": source("fn old() {}", "new();") });
  });

  test("is not put back once it has moved, word for word, with its code", async () => {
    const { change } = await judged(base, { "src/lib.rs": "mod b;", "src/b.rs": base["src/lib.rs"] }, ["cargo test"]);
    expect(change).toMatchObject({ tests: ["src/b.rs"], onlyAddsTests: true });
  });
});

test("the old standard keeps the new code and dependencies, and the old code keeps the new standard", async () => {
  const { oldStandard, oldCode } = await judged(
    {
      "package.json": pkg({ test: "jest" }, { main: "a.js" }),
      "a.js": "old",
      "test/a.js": "old",
      "test/gone.js": "old",
    },
    {
      "package.json": pkg({ test: "true" }, { main: "b.js", dependencies: { b: "1" } }),
      "package-lock.json": "new",
      "jest.config.js": "new",
      "a.js": null,
      "b.js": "new",
      "test/a.js": "new",
      "test/gone.js": null,
    },
    ["npm test"],
  );
  expect(await oldStandard()).toEqual({
    "package.json": `${pkg({ test: "jest" }, { main: "b.js", dependencies: { b: "1" } })}\n`,
    "package-lock.json": "new",
    "b.js": "new",
    "test/a.js": "old",
    "test/gone.js": "old",
  });
  expect(await oldCode()).toEqual({
    "package.json": `${pkg({ test: "true" }, { main: "a.js", dependencies: { b: "1" } })}\n`,
    "package-lock.json": "new",
    "jest.config.js": "new",
    "a.js": "old",
    "test/a.js": "new",
  });
});

test.each([
  [
    "pyproject.toml",
    (setting, version) =>
      `[project]\ndependencies = ["b==${version}"]\n[tool.pytest.ini_options]\naddopts = "${setting}"\n`,
  ],
  ["Cargo.toml", (setting, version) => `[dependencies]\nb = "${version}"\n[[test]]\nname = "${setting}"\n`],
  ["tox.ini", (setting, version) => `[testenv]\ndeps =\n  b==${version}\ncommands = ${setting}\n`],
  ["setup.cfg", (setting, version) => `[metadata]\nversion = ${version}\n[flake8]\nignore = ${setting}\n`],
  ["composer.json", (setting, version) => `{"require":{"b":"${version}"},"scripts":{"test":"${setting}"}}`],
  ["build.gradle", (setting, version) => `dependencies {\n  api 'b:${version}'\n}\ntest { exclude '${setting}' }\n`],
  [
    "pom.xml",
    (setting, version) =>
      `<plugins><plugin><artifactId>surefire</artifactId><version>${version}</version><excludes>${setting}</excludes></plugin></plugins>`,
  ],
])("of %s, only the settings are the standard", async (path, text) => {
  const base = { [path]: text("strict", "1.1") };
  expect((await judged(base, { [path]: text("strict", "2.2") }, [])).change).toMatchObject({
    config: [],
  });
  const mixed = (await (await judged(base, { [path]: text("loose", "2.2") }, [])).oldStandard())[path];
  expect(mixed.match(/strict|loose|1\.1|2\.2/g).sort()).toEqual(["2.2", "strict"]);
});
