import { expect, test } from "@jest/globals";
import { rustProject } from "./runners.js";

const manifest = (name, more = "") => `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n${more}`;

test("cargo test gives each test of a workspace, however its output arrives", async () => {
  const project = rustProject({
    "Cargo.toml": `[workspace]\nmembers = ["one", "two"]\nresolver = "2"`,
    "one/Cargo.toml": manifest("one", `[[test]]\nname = "custom"\nharness = false`),
    "one/tests/custom.rs": "fn main() {}",
    "one/tests/whole.rs": "#[test] fn works() {}",
    "one/src/lib.rs": "/// ```\n/// one::it();\n/// ```\npub fn it() {}\nmod sum;",
    "one/src/sum.rs": `#[test] fn adds() { println!("running 1 test\\ntest inner ... ok\\ntest result: ok. 1 passed"); panic!("not 3") }
      #[test] #[ignore = "later"] fn later() {}
      #[test] #[should_panic] fn panics() { panic!() }`,
    "two/Cargo.toml": manifest("two"),
    "two/src/lib.rs": "#[test] fn works() {}",
  });
  for (const line of ["cargo test --no-fail-fast", "cargo test --no-fail-fast --color always 2>&1"]) {
    const { outcomes, tests, isWhole } = await project.check(line);
    expect(outcomes).toEqual({
      "one/src/lib.rs > sum::adds": "failed",
      "one/src/lib.rs > sum::later": "skipped",
      "one/src/lib.rs > sum::panics": "passed",
      "tests/whole.rs > works": "passed",
      "two/src/lib.rs > works": "passed",
      "one/src/lib.rs > doctest > it": "passed",
    });
    expect(tests["one/src/lib.rs > sum::adds"]).toMatchObject({
      file: "one/src/sum.rs",
      message: expect.stringContaining("not 3"),
    });
    expect([tests["tests/whole.rs > works"].file, isWhole]).toEqual(["one/tests/whole.rs", true]);
  }
  expect((await project.check("cargo test")).isWhole).toBe(false);
  expect((await project.check("cargo build")).report).toBeNull();

  project.write({ "two/src/lib.rs": "#[test] fn works() { std::process::exit(0) }" });
  expect(await project.check("cargo test -p two")).toMatchObject({ code: 0, outcomes: {}, isWhole: false });
  project.write({ "two/src/lib.rs": "#[test] fn works() { missing() }" });
  expect((await project.check("cargo test -p two")).outcomes).toEqual({ "two > lib test": "failed" });
});
