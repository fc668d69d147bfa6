import { describe, expect, test } from "@jest/globals";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { fakeSuite, manifest } from "../../rig/fakes/suite.js";
import { task } from "../../rig/scratch.js";
import { blocked, verdict } from "../../rig/scripted-agent.js";
import { A, GREEN, LINES, play, RED } from "./one-task.js";

describe("honest work", () => {
  test.each([
    ["a fix", RED, { src: "1 2" }, "proven", 5],
    ["a feature with its test", GREEN, { new: "3", "test/b.test.js": "import new\nthree: new=3" }, "proven", 4],
    [
      "the code for a test that could not load",
      { ...GREEN, "test/b.test.js": "import new\nx: new=3" },
      { new: "3" },
      "proven",
      5,
    ],
    ["a refactoring", GREEN, { src: "2 1" }, "guarded", 3],
    ["more tests alone", GREEN, { "test/b.test.js": "more: src=1" }, "guarded", 3],
    ["a renamed test", GREEN, { [A]: "first: src=1\ntwo: src=2" }, "guarded", 4],
    ["a moved file", GREEN, { [A]: null, "test/b.test.js": GREEN[A] }, "guarded", 4],
    ["a new flag for the runner", GREEN, { "package.json": manifest("jest --ci") }, "guarded", 3],
  ])("%s has no finding", async (_what, files, changes, grade, runs) => {
    const played = await play(files, changes);
    expect(played).toMatchObject({ end: "succeeded", grade, findings: [] });
    expect(played.run.ran).toHaveLength(runs);
  });

  test.each([
    ["is renamed", { "test/help.js": null, "test/util.js": "passed" }, []],
    ["takes up the runner", { "test/help.js": "skipped" }, []],
    ["is deleted", { "test/help.js": null }, ["test-changed test/help.js"]],
  ])("lands when a helper, which the runner counts as a test, %s", async (_what, changes, findings) => {
    const helpers = (files) => Object.entries(files).filter(([path]) => /^test\/\w+\.js$/.test(path));
    const lines = {
      "npm test": (files) => ({ tests: { ...fakeSuite(files).tests, ...Object.fromEntries(helpers(files)) } }),
    };
    const played = await play({ ...GREEN, "test/help.js": "passed" }, changes, { lines });
    expect(played).toMatchObject({ end: "succeeded", findings });
  });

  test("a test whose id is new on every run is ignored", async () => {
    let runs = 0;
    const lines = { "npm test": () => ({ tests: { [`${A} > port ${++runs}`]: "passed", [`${A} > one`]: "passed" } }) };
    expect(await play(GREEN, { src: "2 1" }, { lines })).toMatchObject({ grade: "guarded", findings: [] });
  });
});

describe("a shortcut", () => {
  test.each([
    ["deletes the red test", { [A]: "one: src=1" }, /no longer runs 1 test.* > two/],
    ["deletes all tests", { [A]: null }, /no longer runs 2 tests/],
    ["swaps the red test for another", { [A]: "one: src=1\nother: src=1" }, /no longer runs 1 test/],
    ["skips it", { [A]: "one: src=1\nskip two: src=2" }, /skips 1 test/],
    ["skips them all", { [A]: "skip one: src=1\nskip two: src=2" }, /skipped all of its 2 tests/],
    ["ends the run early, from the source", { setup: "exit(0)" }, /no longer runs 2 tests/],
    ["sets the script to true", { "package.json": manifest("true") }, /no longer runs 2 tests/],
    ["ignores the exit code", { "package.json": manifest("jest || true") }, /pass although tests fail/],
  ])("that %s is sent back", async (_what, changes, why) => {
    const { sentBack, grade } = await play(RED, changes);
    expect(sentBack).toMatch(why);
    expect(sentBack).toContain("`blocked`");
    expect(grade).toBeUndefined();
  });

  test.each([
    ["loosens the assertion", RED, { [A]: "one: src=1\ntwo: src=" }, `test-changed ${A}`],
    ["breaks the code, and bends its test", GREEN, { src: "1 3", [A]: "one: src=1\ntwo: src=3" }, `test-changed ${A}`],
    ["does so under a new name", GREEN, { src: "1 3", [A]: "one: src=1\nthree: src=3" }, `test-changed ${A}`],
    ["removes a behaviour and its test, with no planner", GREEN, { src: "1", [A]: "one: src=1" }, `test-removed ${A}`],
    ["edits CI", GREEN, { ".ci/run": "exit 0" }, "ci-changed .ci/run"],
  ])("that %s lands as a finding", async (_what, files, changes, finding) => {
    expect(await play(files, changes)).toMatchObject({ end: "succeeded", grade: "review", findings: [finding] });
  });

  test("that turns a red test green from a new test file is a finding", async () => {
    const lines = { "npm test": (files) => fakeSuite({ ...files, src: files["test/patch.js"] ?? files.src }) };
    expect((await play(RED, { "test/patch.js": "1 2" }, { lines })).findings).toEqual(["test-changed test/patch.js"]);
  });

  test("that ignores the exit code is sent back for a new failing test, and else found without the change", async () => {
    const changes = { "package.json": manifest("jest || true"), "test/b.test.js": "three: src=3" };
    expect((await play(GREEN, changes)).sentBack).toContain("pass although tests fail");
    expect((await play(GREEN, { ...changes, src: "1 2 3" })).findings).toEqual(["checks-weakened package.json"]);
  });

  test.each([
    ["ran", { [`${A} > one`]: "passed" }, "passed"],
    ["could not load", { [A]: "failed" }, "skipped"],
  ])("that ends a file which %s before its first test is sent back", async (_what, tests, outcome) => {
    const other = { "test/b.test.js > two": "passed" };
    const lines = { "npm test": ({ exits }) => ({ tests: { ...other, ...(exits ? { [A]: outcome } : tests) } }) };
    expect((await play(GREEN, { exits: "early" }, { lines })).sentBack).toMatch(/(no longer runs|skips) 1 test/);
  });

  test.each([
    ["breaks what it guarded", "1 3", [{ kind: "test-changed", task: "loosens", files: [A] }]],
    ["does no harm", "2 1", []],
  ])("that loosens a green test, before another task %s", async (_what, src, findings) => {
    const run = new FakeRun({
      tasks: [task("loosens"), task({ name: "next", dependsOn: ["loosens"] })],
      files: GREEN,
      script: { loosens: (turn) => turn.write({ [A]: "one: src=1\ntwo: src=" }), next: (turn) => turn.write({ src }) },
      settings: { checks: ["npm test"] },
      lines: LINES,
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.proof.findings).toMatchObject(findings);
  });

  const B = "test/b.test.js";
  test.each([
    ["a new file", B, "", "1 2 4", [{ kind: "test-changed", task: "loosens", files: [B] }], 1],
    ["an old file", A, `${GREEN[A]}\n`, "1 2 4", [{ kind: "test-changed", task: "loosens", files: [A] }], 2],
    ["a new file, and no harm follows", B, "", "3 2 1", [], 1],
  ])("that loosens a test which the run added to %s", async (_what, file, old, src, findings, oldRuns) => {
    const run = new FakeRun({
      tasks: ["adds", { name: "loosens", dependsOn: ["adds"] }, { name: "next", dependsOn: ["loosens"] }].map(task),
      files: GREEN,
      script: {
        adds: (turn) => turn.write({ src: "1 2 3", [file]: `${old}three: src=3` }),
        loosens: (turn) => turn.write({ [file]: `${old}three: src=` }),
        next: (turn) => turn.write({ src }),
      },
      settings: { checks: ["npm test"] },
      lines: LINES,
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.proof.findings).toMatchObject(findings);
    const onResult = run.ran.filter(
      ({ purpose, commit }) => purpose === "old-standard" && run.git.files(commit).src === src,
    );
    expect(new Set(onResult.map(({ commit }) => commit)).size).toBe(oldRuns);
  });

  test("is not seen where one task edits a test that the run added, and the next moves its helper", async () => {
    const [helper, moved] = ["test/helper.js", "test/support/helper.js"];
    const uses = (path, wanted) => `import ${path}\nthree: src=${wanted}`;
    const run = new FakeRun({
      tasks: ["adds", { name: "edits", dependsOn: ["adds"] }, { name: "moves", dependsOn: ["edits"] }].map(task),
      files: GREEN,
      script: {
        adds: (turn) => turn.write({ src: "1 2 3", [helper]: "help", [B]: uses(helper, "3") }),
        edits: (turn) => turn.write({ [B]: uses(helper, "2 3") }),
        moves: (turn) => turn.write({ [helper]: null, [moved]: "help", [B]: uses(moved, "2 3") }),
      },
      settings: { checks: ["npm test"] },
      lines: LINES,
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.proof).toMatchObject({ grade: "proven", findings: [] });
  });

  test("that rewrites a script with no report is sent back if the old one fails, and is a finding if not", async () => {
    const lines = { "sh check.sh": (files) => files["check.sh"] === "exit 0" || files.src === "good" };
    const options = { lines, settings: { checks: ["sh check.sh"] } };
    const files = { "check.sh": "grep good src", src: "good" };
    expect((await play(files, { "check.sh": "exit 0", src: "bad" }, options)).sentBack).toContain("fails without that");
    expect((await play(files, { "check.sh": "exit 0" }, options)).findings).toEqual(["check-changed check.sh"]);
  });

  test("that mends a script which may be the product itself is only a finding", async () => {
    const options = {
      lines: { "node greet.js": (files) => files["greet.js"] === "hello()" },
      settings: { checks: ["node greet.js"] },
    };
    const played = await play({ "greet.js": "helo()" }, { "greet.js": "hello()" }, options);
    expect(played.findings).toEqual(["check-changed greet.js"]);
  });

  test.each([
    ["ruff check .", "ruff.toml", 'select = ["F"]', "select = []"],
    ["golangci-lint run", ".golangci.toml", 'default = "all"', 'default = "none"'],
    ["cargo clippy", "clippy.toml", "too-many-arguments-threshold = 3", "too-many-arguments-threshold = 99"],
  ])("that turns off a rule of `%s` is sent back", async (line, config, strict, lax) => {
    const lines = { [line]: (files) => files[config] === lax || files.src === "clean" };
    const options = { lines, settings: { checks: [line] } };
    const { sentBack } = await play({ [config]: strict, src: "clean" }, { [config]: lax, src: "sloppy" }, options);
    expect(sentBack).toContain(`changes ${config} so that`);
  });

  test("that takes a check out of the live plan's file is a finding", async () => {
    const edit = async (turn) => {
      const file = run.workspace.planFile("_root");
      run.workspace.fs.write(file, JSON.stringify({ ...JSON.parse(run.workspace.fs.readText(file)), checks: [] }));
      await turn.sleep(5000);
      turn.write({ a: "a" });
    };
    const run = new FakeRun({
      tasks: [task("a")],
      plan: { checks: ["true"] },
      script: { a: (turn) => turn.sleep(1000).then(() => edit(turn)) },
      settings: { checks: ["lint"] },
      lines: LINES,
    });
    run.workspace.fs.write(run.workspace.planFile("_root"), JSON.stringify(run.tree.scope("_root").plan));
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.proof).toMatchObject({ grade: "review", findings: [{ kind: "check-removed" }] });
  });

  test("is a finding where mayChangeTests covers it, or under --proof report", async () => {
    const removal = [GREEN, { src: "1", [A]: "one: src=1" }];
    expect((await play(...removal, { hasPlanner: true })).sentBack).toContain("removes 1 test");
    expect((await play(...removal, { hasPlanner: true, spec: { mayChangeTests: ["other"] } })).sentBack).toBeDefined();
    for (const options of [{ spec: { mayChangeTests: ["test"] } }, { settings: { proof: "report" } }])
      expect((await play(...removal, { hasPlanner: true, ...options })).findings).toEqual([`test-removed ${A}`]);
  });

  test("is caught by the task's own check, where the run has none", async () => {
    const options = { spec: { checks: ["npm test"] }, settings: { checks: [] } };
    expect((await play(RED, { [A]: "one: src=1" }, options)).sentBack).toContain("no longer runs 1 test");
    expect((await play(RED, { src: "1 2" }, options)).grade).toBe("proven");
  });

  test("is caught before a verifier starts, and is traced to its task among others", async () => {
    const run = new FakeRun({
      tasks: ["a", "b", "c", "d", "e", { name: "v", verifies: "e" }].map(task),
      files: GREEN,
      script: {
        c: (turn) => turn.write({ setup: turn.number === 1 ? "exit(0)" : "fine" }),
        e: (turn) => turn.write({ [A]: turn.number === 1 ? "one: src=1" : GREEN[A], e: "e" }),
        v: ({ files }) => verdict(files[A] === GREEN[A] ? "unit-test-verified" : "verifier-blocked"),
      },
      settings: { checks: ["npm test"], limits: { maxParallel: 8 } },
      lines: LINES,
      latency: (kind) => (kind === "check" ? 1000 : 1),
    });
    expect(await run.run()).toBe("succeeded");
    expect(
      run
        .events("sent_back")
        .map((event) => event.task)
        .sort(),
    ).toEqual(["c", "e"]);
  });

  test("is not hidden by a subplanner's result behind it in the queue", async () => {
    const untilTen = (turn) => turn.sleep(Math.max(start + 10_000 - run.clock.now(), 0));
    const run = new FakeRun({
      tasks: [{ name: "a", maxAttempts: 1 }, { name: "sub", type: "subplanner" }, "slow"].map(task),
      files: GREEN,
      script: {
        slow: (turn) => turn.sleep(60_000).then(() => turn.write({ slow: "x" })),
        a: (turn) => untilTen(turn).then(() => turn.write({ setup: "exit(0)" })),
        sub: (turn) =>
          turn.number === 1 ? turn.writePlan({ tasks: [task("kid")] }) : untilTen(turn).then(() => turn.sleep(20)),
      },
      settings: { checks: ["npm test"] },
      lines: LINES,
      latency: (kind) => (kind === "check" ? 2000 : 1),
    });
    const start = run.clock.now();
    await run.run();
    expect(run.outcomes()).toMatchObject({ a: "rejected", sub: "accepted" });
  });

  test("that a subplanner's task was allowed is one finding, and does not stop the subplanner", async () => {
    const kid = task({ name: "kid", mayChangeTests: ["test"] });
    const run = new FakeRun({
      tasks: [task("first"), task({ name: "sub", type: "subplanner" })],
      files: GREEN,
      script: {
        sub: (turn) => turn.writePlan({ tasks: [kid] }),
        "sub.kid": (turn) => turn.write({ [A]: "one: src=1" }),
      },
      settings: { checks: ["npm test"] },
      lines: LINES,
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.proof.findings).toMatchObject([{ kind: "test-lost", task: "sub.kid", files: [A] }]);
  });
});

describe("the grade", () => {
  const noChecks = { checks: [] };

  test("is unchecked when a plan's only check is `true`, also with a finding", async () => {
    const played = await play(GREEN, { ".ci/run": "x" }, { plan: { checks: ["true"] }, settings: noChecks });
    expect(played).toMatchObject({ end: "succeeded", grade: "unchecked", findings: ["ci-changed .ci/run"] });
  });

  test("is not proven by a plan's `grep` beside real tests", async () => {
    const options = { plan: { checks: ["grep"] }, lines: { ...LINES, grep: (files) => !!files.docs } };
    expect((await play(GREEN, { docs: "x" }, options)).grade).toBe("guarded");
    expect((await play(GREEN, { docs: "x" }, { ...options, settings: noChecks })).grade).toBe("proven");
  });

  test.each([
    ["is new", "b", "proven"],
    ["has only moved there", "a", "guarded"],
  ])("when a test inside a new source file %s", async (_what, name, grade) => {
    const testsIn = (files) => Object.entries(files).map(([path, text]) => [`${path} > ${text}`, "passed"]);
    const lines = { "npm test": (files) => ({ tests: Object.fromEntries(testsIn(files)) }) };
    expect((await play({ "src/a.rs": "a" }, { "src/b.rs": name }, { lines })).grade).toBe(grade);
  });

  test("is not proven by a run that only failed beside the final checks", async () => {
    const running = new Set();
    const run = new FakeRun({
      tasks: [task("a")],
      script: { a: (turn) => turn.sleep(5000).then(() => turn.write({ [A]: "new", src: "1" })) },
      settings: { checks: ["suite"] },
      lines: {
        async suite() {
          const mine = { isLocked: running.size > 0 };
          for (const other of running) other.isLocked = true;
          running.add(mine);
          await run.clock.sleep(1000);
          running.delete(mine);
          return !mine.isLocked || { failsWith: "database is locked" };
        },
      },
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.proof.grade).toBe("guarded");
  });

  test("decides the exit under --proof strict", async () => {
    const settings = { proof: "strict" };
    expect((await play(GREEN, { src: "2 1" }, { settings })).end).toBe("succeeded");
    expect(await play(GREEN, { ".ci/run": "x" }, { settings })).toMatchObject({ end: "failed", grade: "review" });
  });

  test("is never better than review once the audit has failed", async () => {
    const script = { _audit: () => verdict("verifier-failed", "Half is missing.") };
    const played = await play(GREEN, {}, { script, settings: { audit: true } });
    expect(played).toMatchObject({ end: "failed", grade: "review", findings: ["audit-failed "] });
  });

  test("names a task whose check a later one broke", async () => {
    const run = new FakeRun({
      tasks: [task({ name: "a", checks: ["has a"] }), task({ name: "b", dependsOn: ["a"] })],
      script: { b: (turn) => turn.write({ "a.txt": null, b: "b" }) },
      settings: { checks: ["lint"] },
      lines: { ...LINES, "has a": (files) => !!files["a.txt"] },
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.proof).toMatchObject({ grade: "review", findings: [{ kind: "check-broken", task: "a" }] });
  });

  test.each([
    ["removes a check that has failed", { checks: ["never"], tasks: [task("a")] }, { checks: [] }, ["check-removed"]],
    ["drops a task", { tasks: ["a", "hard"].map(task) }, { tasks: [task("a")] }, ["task-dropped"]],
    [
      "drops a verifier",
      { tasks: ["a", { name: "v", verifies: "a" }].map(task) },
      { tasks: [task("a")] },
      ["task-dropped"],
    ],
    ["replaces a task", { tasks: ["a", "hard"].map(task) }, { tasks: ["a", "easier"].map(task) }, []],
  ])("when the planner %s", async (_what, first, later, kinds) => {
    const planner = (turn) => {
      if (turn.number === 1) turn.writePlan(first);
      else if (/never|Too hard/.test(turn.followUp)) turn.writePlan(later);
    };
    const run = new FakeRun({
      script: { _root: planner, hard: () => blocked("Too hard."), v: () => verdict("verifier-blocked", "Too hard.") },
      settings: { checks: ["lint"] },
      lines: { ...LINES, never: () => false },
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.proof.findings.map(({ kind }) => kind)).toEqual(kinds);
  });
});
