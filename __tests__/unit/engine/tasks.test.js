import { expect, test } from "@jest/globals";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";
import { blocked, verdict } from "../../rig/scripted-agent.js";

test("a task goes from a planner's plan to the result", async () => {
  const tasks = [task("a"), task({ name: "b", dependsOn: ["a"] })];
  const run = new FakeRun({
    script: { _root: (turn) => turn.writePlan({ tasks }) },
    settings: { checks: ["test"] },
    lines: { test: () => true },
  });
  expect(await run.run()).toBe("succeeded");

  expect(run.turns.map((turn) => turn.task)).toEqual(["_root", "a", "b", "_root", "_audit"]);
  const life = run.events().filter((event) => event.task === "a" && event.type !== "agent_released");
  expect(life.map(({ type }) => type).join(" ")).toBe(
    "turn_started turn_based agent_started turn_ended handed_off gates_started gates_judged verifiers_called landing_queued landing_judged task_accepted",
  );
  expect(run.turnsOf("b")[0].files).toEqual({ "a.txt": "a" });
  expect(run.resultFiles()).toEqual({ "a.txt": "a", "b.txt": "b" });
  const landed = run.events("result_moved").map(({ commit }) => commit);
  expect(run.ran.map(({ commit }) => commit)).toEqual([run.tree.state.base.commit, ...landed, landed[1]]);
  expect(run.workspace.readHandoff("a")).toContain("success");
});

test("a task that fails a gate is sent back with the evidence, until its attempts are spent", async () => {
  const run = new FakeRun({
    tasks: [task({ name: "a", checks: ["test"] }), task({ name: "b", pathsAllowed: ["src"], maxAttempts: 2 })],
    script: { a: (turn) => turn.write({ a: turn.number === 1 ? "wrong" : "right" }) },
    lines: { test: (files) => files.a === "right" },
  });
  expect(await run.run()).toBe("failed");
  expect(run.outcomes()).toEqual({ a: "accepted", b: "rejected" });
  expect(run.turnsOf("a")[1].followUp).toContain("exited with 1");
  expect(run.turnsOf("b").map(({ followUp }) => followUp)).toEqual([
    null,
    expect.stringContaining("outside pathsAllowed: b.txt"),
  ]);
  expect(run.resultFiles()).toEqual({ a: "right" });
});

test("a verifier's findings go back to the worker, and only the commit that it passed lands", async () => {
  const run = new FakeRun({
    tasks: [task("a"), task({ name: "v", verifies: "a" })],
    script: {
      a: (turn) => turn.write({ a: `try ${turn.number}` }),
      v: ({ files }) =>
        files.a === "try 1" ? verdict("verifier-failed", "Off by one.") : verdict("unit-test-verified"),
    },
  });
  expect(await run.run()).toBe("succeeded");
  expect(run.turns.map((turn) => turn.task)).toEqual(["a", "v", "a", "v"]);
  expect(run.turnsOf("a")[1].followUp).toContain("Off by one.");
  expect(run.events("result_moved").map(({ commit }) => run.git.files(commit))).toEqual([{ a: "try 2" }]);
});

test("a blocked task holds back its dependents, and nothing else", async () => {
  const tasks = [task("a"), task({ name: "b", dependsOn: ["a"] }), task("c")];
  const run = new FakeRun({ tasks, script: { a: () => blocked("No key.") } });
  expect(await run.run()).toBe("failed");
  expect(run.outcomes()).toEqual({ a: "blocked", b: "pending", c: "accepted" });
});

test("a conflict is repaired by its task, which is sent back until it has merged and left no markers", async () => {
  const tries = [
    (turn) => turn.write({ list: "b" }),
    (turn) => turn.write({ list: "a and b" }),
    (turn) => turn.merge({}),
    (turn) => turn.write({ list: "a and b" }),
  ];
  const run = new FakeRun({
    tasks: [task("a"), task("b")],
    files: { list: "empty" },
    script: { a: (turn) => turn.write({ list: "a" }), b: (turn) => tries[turn.number - 1](turn) },
  });
  expect(await run.run()).toBe("succeeded");
  expect(run.events("repair_started")).toMatchObject([{ task: "b", repair: { paths: ["list"], others: ["a"] } }]);
  expect(run.events("sent_back").map(({ note }) => note)).toEqual([
    expect.stringContaining("use `git merge`"),
    "conflict markers are left in: list:1",
  ]);
  expect(run.resultFiles()).toEqual({ list: "a and b" });
});

test("a repair that keeps one side alone is asked about it once", async () => {
  const run = new FakeRun({
    tasks: [task("a"), task("b")],
    script: { "*": (turn) => (turn.number === 2 ? turn.merge({ list: "b" }) : turn.write({ list: turn.task })) },
  });
  expect(await run.run()).toBe("succeeded");
  expect(run.events("sent_back")).toMatchObject([{ task: "b", next: { reason: "one-sided" }, usesAttempt: false }]);
});

test.each([
  ["has the other's lines too", { a: "one\nend\n", b: "one\ntwo\nend\n" }, []],
  ["has the other's line in another place", { a: "guard\ndelete\nread\n", b: "delete\nguard\nread\n" }, ["one-sided"]],
])("a repair that equals one side, which %s", async (_how, lists, reasons) => {
  const run = new FakeRun({
    tasks: [task("a"), task("b")],
    script: { "*": (turn) => turn[turn.number === 2 ? "merge" : "write"]({ list: lists[turn.task] }) },
  });
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("b")).toHaveLength(2 + reasons.length);
  expect(run.events("sent_back").map(({ next }) => next.reason)).toEqual(reasons);
});

test.each([
  ["checks", "succeeded"],
  ["requiredChecks", "failed"],
])("one of the %s that was red on the base blames no task, and the run has %s", async (key, reason) => {
  const run = new FakeRun({ tasks: [task("a")], settings: { [key]: ["test"] }, lines: { test: () => false } });
  expect(await run.run()).toBe(reason);
  expect(run.outcomes()).toEqual({ a: "accepted" });
});

test("a setup that fails stops the run before any worker starts", async () => {
  const run = new FakeRun({ tasks: [task("a")], settings: { setup: "install" }, lines: { install: () => false } });
  expect(await run.run()).toBe("setup");
  expect(run.turns).toEqual([]);
});

test("a request and an edit of the plan file reach an engine in the middle of a turn", async () => {
  const run = new FakeRun({ tasks: [task("a")], script: { a: (turn) => turn.sleep(60_000) } });
  const edited = { goal: "Do the job", tasks: [task("a"), task("b")] };
  run.clock.after(1000, () => run.workspace.fs.write(run.workspace.planFile("_root"), JSON.stringify(edited)));
  run.clock.after(5000, () => run.post({ type: "cancel", task: "a", by: "tester" }));
  await run.run();
  expect(run.outcomes()).toEqual({ a: "cancelled", b: "accepted" });
  expect(run.turnsOf("b")[0].at - run.turnsOf("a")[0].at).toBe(1100);
});
