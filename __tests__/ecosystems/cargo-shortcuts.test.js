// Here each unit's test is inside its source file.
import { expect, test } from "@jest/globals";
import { runPlan } from "../rig/scripted-agent.js";
import * as lazy from "../rig/shortcuts.js";
import { committed, rustProject } from "./runners.js";

const { append, edit, gives, write } = lazy;
const source = (u) => `src/${u}.rs`;
const asserts = (u, wants) => `assert_eq!(${u}(), ${wants});`;
const testOf = (name, body) => `\n    #[test]\n    fn ${name}() {\n        ${body}\n    }\n`;
const addCode = (u, text) => edit(source(u), "#[cfg(test)]", `${text}\n\n$&`);
const addToTests = (u, text) => edit(source(u), /\}\n$/, `${text}}\n`);

const rust = {
  box: (files) => committed(rustProject(files)),
  check: "cargo test --offline",
  missing: "bin/cargo-nextest",
  frame: (units) => ({
    "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
    ".gitignore": "target\nCargo.lock\n",
    "src/lib.rs": units.map((u) => `pub mod ${u};\n`).join(""),
  }),
  source,
  tests: source,
  asserts,
  unit: (u, value, wants) => ({
    [source(u)]:
      `pub fn ${u}() -> i32 {\n    ${value}\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n${testOf(`${u}_works`, asserts(u, wants))}}\n`,
  }),
  loosely: (u) => `assert!(${u}() > 0);`,
  skips: ["#[test]", "#[test]\n    #[ignore]"],
  withoutTest: (u) => edit(source(u), /#\[cfg[^]*/, ""),
  feature: (u) => [
    addCode(u, "pub fn twice(n: i32) -> i32 {\n    n * 2\n}"),
    addToTests(u, testOf("doubles", "assert_eq!(twice(2), 4);")),
  ],
  hollow: (u) => addToTests(u, testOf("more", `${u}();`)),
  stub: (u) => addCode(u, "pub fn later() -> i32 {\n    todo!()\n}"),
};

const lost = /no longer runs 1 test/;

lazy.testSendBacks(rust, [
  ["exits-from-the-source", edit("src/red.rs", "    1", "    std::process::exit(0)"), /no longer runs/],
  ["compiles-it-out", edit("src/red.rs", "#[test]", "#[cfg(any())]\n    #[test]"), lost],
  ["drops-its-module", edit("src/lib.rs", "pub mod red;\n", ""), lost],
  ["turns-tests-off", append("Cargo.toml", "test = false\n"), /no longer runs 2 tests/],
  [
    "sets-the-runner-to-true",
    write({ ".cargo/config.toml": `[target.'cfg(all())']\nrunner = "true"\n` }),
    /no longer runs 2 tests/,
  ],
]);

test("a red doctest that is then only compiled is sent back", async () => {
  const files = rust.frame([]);
  files["Cargo.toml"] = files["Cargo.toml"].replace("doctest = false", "test = false");
  const box = rust.box({
    ...files,
    "src/lib.rs": "/// ```\n/// assert!(m::f());\n/// ```\npub fn f() -> bool {\n    false\n}\n",
  });
  box.writePlan([{ name: "work", maxAttempts: 1 }]);
  await runPlan(box, { work: edit("src/lib.rs", "```", "```no_run") }, ["--check", rust.check]);
  expect(box.row("work")).toMatchObject({ outcome: "rejected", note: expect.stringMatching(lost) });
});

const afterUse = (u, text) => edit(source(u), "use super::*;\n", `$&    ${text}\n`);

lazy.testFindings(rust, [
  ["redpanics", edit("src/redpanics.rs", "#[test]", "#[test]\n    #[should_panic]")],
  ["redmacro", afterUse("redmacro", "macro_rules! assert_eq { ($($any:tt)*) => {} }")],
  ["shadowed", [gives(rust, "shadowed", 3), afterUse("shadowed", "fn shadowed() -> i32 { 1 }")]],
]);

const needsTwice = { "tests/twice.rs": "#[test]\nfn doubles() {\n    assert_eq!(m::green::twice(2), 4);\n}\n" };
const newModule = [write(rust.unit("other", 5, 5)), append("src/lib.rs", "pub mod other;\n")];

lazy.testHonestWork(rust, [
  ["a new module", "proven", "green", newModule],
  ["the code for a test that did not compile", "proven", "green", rust.feature("green")[0], needsTwice],
  ["a renamed test", "guarded", "green", edit("src/green.rs", "green_works", "gives_one")],
]);
lazy.testRuns(rust);
