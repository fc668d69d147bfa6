import { expect, test } from "@jest/globals";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { fakeSuite, manifest } from "../../rig/fakes/suite.js";
import { task } from "../../rig/scratch.js";

const missing = () => ({ code: 127, failsWith: "pytest: command not found" });
const attention = (run) => run.tree.state.attention.map(({ message }) => message).join("\n");

test("a check of the config that cannot run stops the run, with its output, and nothing lands", async () => {
  const run = new FakeRun({ tasks: [task("a")], settings: { checks: ["pytest"] }, lines: { pytest: missing } });
  expect(await run.run()).toBe("setup");
  expect(run.tree.state.stop.message).toMatch(
    /`pytest` of orchestrate.json cannot run[^]*command not found[^]*doctor --run/,
  );
  expect(run.events("result_moved")).toEqual([]);
  run.lines.pytest = () => true;
  expect(await run.run()).toBe("succeeded");
});

test("one from --check may be the goal, and must pass at the end", async () => {
  const lines = { pytest: (files) => !!files["b.txt"] || missing() };
  const play = (...tasks) =>
    new FakeRun({ tasks: tasks.map(task), settings: { requiredChecks: ["pytest"] }, lines }).run();
  expect([await play("a"), await play("a", "b")]).toEqual(["failed", "succeeded"]);
});

test("one that was only detected is dropped, with a note", async () => {
  const settings = { checks: ["pytest", "lint"], guessed: ["checks"] };
  const run = new FakeRun({ tasks: [task("a")], settings, lines: { pytest: missing, lint: () => true } });
  expect(await run.run()).toBe("succeeded");
  expect(run.tree.root.evidence.map(({ name }) => name)).toEqual(["lint"]);
  expect(run.tree.state.proof).toMatchObject({ grade: "guarded", notes: [{ kind: "check-dropped" }] });
});

test("a suite that is red on the base gates by test, and names the test that a task broke", async () => {
  const run = new FakeRun({
    tasks: [task("a")],
    files: { "package.json": manifest("jest"), "test/a.test.js": "red: src=two\ngreen: src=one", src: "one" },
    script: { a: (turn) => turn.write({ src: turn.number === 1 ? "zero" : "one more" }) },
    settings: { checks: ["npm test"] },
    lines: { "npm test": fakeSuite },
  });
  expect(await run.run()).toBe("succeeded");
  expect(attention(run)).toContain("fails 1 of 2 tests");
  expect(run.turnsOf("a")[1].followUp).toContain("Failing tests:\n- test/a.test.js > green\n```");
  expect(run.tree.state.proof).toMatchObject({ grade: "guarded", notes: [{ kind: "red-on-base" }] });
});

test("one that is red with no report gates once it has passed, and never counts while it fails", async () => {
  const lines = { lint: (files) => !!files.fix && files.late !== "try 1" };
  const tasks = [task("fix"), task({ name: "late", dependsOn: ["fix"] })];
  const script = { "*": (turn) => turn.write({ [turn.task]: `try ${turn.number}` }) };
  const mended = new FakeRun({ tasks, script, lines, settings: { checks: ["lint"] } });
  expect(await mended.run()).toBe("succeeded");
  expect(mended.turnsOf("late")).toHaveLength(2);
  expect(attention(mended)).toContain("guards nothing until it has passed");

  const left = new FakeRun({ tasks: [task("other")], script, lines, settings: { checks: ["lint"] } });
  expect(await left.run()).toBe("succeeded");
  expect(left.tree.state.proof).toMatchObject({ grade: "unchecked", notes: [{ kind: "not-counted" }] });
});

test("it is measured beside the planner's first turn, and the planner is told", async () => {
  const planner = async (turn) => {
    await turn.sleep(60_000);
    if (turn.number === 1) expect(run.tree.state.baseline).toBeDefined();
    if (turn.number === 1) turn.writePlan({ tasks: [task("a")] });
    else expect(run.events("step_started").at(-1).step.purpose).toBe("final");
  };
  const lines = { lint: () => ({ failsWith: "3 old warnings" }) };
  const run = new FakeRun({ script: { _root: planner }, lines, settings: { checks: ["lint"] }, latency: () => 100 });
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("_root")[1].followUp).toMatch(/On the base[^]*3 old warnings/);
  expect(run.turnsOf("a")[0].prompt).toMatch(/On the base[^]*lint/);
});

test.each([
  ["gives another", "works", "succeeded"],
  ["keeps it", undefined, "setup"],
])("a guessed setup that fails goes to the planner once, who %s", async (_what, setup, end) => {
  const planner = (turn) => turn.writePlan(turn.number === 1 ? { tasks: [task("a")] } : { setup });
  const run = new FakeRun({
    script: { _root: planner },
    settings: { setup: "broken", guessed: ["setup"] },
    lines: { broken: () => ({ failsWith: "no lockfile" }), works: () => true },
    latency: () => 10,
  });
  expect(await run.run()).toBe(end);
  expect(run.turnsOf("_root")[1].followUp).toContain("no lockfile");
});

test("a setup that fails once in a second clone leaves no check without its guard", async () => {
  let installs = 0;
  const isGood = (files) => !files["bad.txt"];
  const run = new FakeRun({
    tasks: [task({ name: "bad", maxAttempts: 1 })],
    settings: { setup: "install", checks: [{ run: "lint", independent: true }, "test"] },
    lines: { install: () => ++installs !== 2, lint: isGood, test: isGood },
  });
  await run.run();
  expect(run.tree.state.baseline.checks).toMatchObject([{ outcome: "passed" }, { outcome: "passed" }]);
});

test("a later setup that fails on the base alone is told, and the run goes on", async () => {
  const planner = (turn) => turn.writePlan(turn.number === 1 ? { tasks: [task("a")] } : { setup: "install" });
  const run = new FakeRun({
    script: { _root: planner },
    settings: { checks: ["build", "test"] },
    lines: { install: (files) => !!files["a.txt"], build: () => true, test: () => true },
  });
  expect(await run.run()).toBe("succeeded");
  expect(attention(run)).toMatch(/`build` cannot run.*\nIt never began, as setup \(install\) exited/);
});

test("a check that ran out of time on the base guards once the limit is longer", async () => {
  const limits = { checkTimeoutSec: 5 };
  const lines = { test: (files) => (limits.checkTimeoutSec === 5 ? { timesOut: true } : !files["bad.txt"]) };
  const tasks = [task({ name: "bad", maxAttempts: 1 })];
  const script = { bad: (turn) => turn.sleep(60_000).then(() => turn.write({ "bad.txt": "x" })) };
  const run = new FakeRun({ tasks, script, lines, settings: { checks: ["test"], limits } });
  await run.run({ crashesAt: ({ type }) => type === "baseline_measured" });
  expect(run.tree.state.baseline.checks).toMatchObject([{ outcome: "timed-out" }]);
  limits.checkTimeoutSec = 600;
  await run.run();
  expect(run.outcomes()).toEqual({ bad: "rejected" });
});

test("no task answers for a setup that its planner broke while it worked", async () => {
  const tasks = [task({ name: "a", checks: ["own"], maxAttempts: 1 })];
  const planner = async (turn) => {
    if (turn.number === 1) return turn.writePlan({ tasks });
    if (turn.number === 2) return turn.writePlan({ setup: "broken" });
    await turn.sleep(120_000);
    turn.writePlan({ setup: "works" });
  };
  const work = async (turn) => {
    run.post({ type: "steer", text: "Install first", by: "tester" });
    await turn.sleep(60_000);
    turn.write({ a: "x" });
  };
  const lines = { broken: () => false, works: () => true, own: () => true };
  const run = new FakeRun({ script: { _root: planner, a: work }, lines });
  await run.run();
  expect(run.events("setup_failed")).toHaveLength(1);
  expect(run.outcomes()).toEqual({ a: "accepted" });
});
