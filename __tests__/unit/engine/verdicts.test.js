import { describe, expect, test } from "@jest/globals";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";
import { success, verdict } from "../../rig/scripted-agent.js";

const PASS = verdict("unit-test-verified");
const FAIL = verdict("verifier-failed", "It leaks.");
const verifier = (name, verifies, rest) => task({ name, verifies, ...rest });
const adds = (turn) => turn.write({ [`${turn.task}-${turn.number}`]: "more" });

describe("a void pass", () => {
  const files = { "old.js": "old", "package-lock.json": "old" };
  const runWith = (v) =>
    new FakeRun({ files, tasks: [task({ name: "a", maxAttempts: 1 }), verifier("v", "a")], script: { v } });
  const passesAfter = (changes) => (turn) => (turn.write(changes), PASS);

  test.each([
    ["mends the task's file", { "a.txt": "mended" }, "a.txt"],
    ["deletes an older one", { "old.js": null }, "old.js"],
  ])(
    "of a verifier that %s gets a new agent on the files as they were, and then is no verdict",
    async (_, changes, path) => {
      const run = runWith(passesAfter(changes));
      expect(await run.run()).toBe("failed");
      const [first, second, third] = run.turnsOf("v");
      expect([second.agentId, second.files, third]).toEqual(["v-2", first.files, undefined]);
      expect(second.prompt).toContain(`it changed the code that it was judging: ${path}`);
      expect(run.tree.row("v")).toMatchObject({ outcome: "blocked", verification: "not-verified" });
      expect(run.resultFiles()).toEqual(files);
    },
  );

  test("is not one that added a scratch test, or whose install rewrote a lockfile", async () => {
    const run = runWith(passesAfter({ "scratch.test.js": "new", "package-lock.json": "new" }));
    expect(await run.run()).toBe("succeeded");
    expect(run.turnsOf("v")).toHaveLength(1);
  });

  test("is followed by a verdict that counts, and a failure counts whatever its verifier changed", async () => {
    const run = runWith((turn) => (turn.write({ "a.txt": "mended" }), turn.number === 1 ? PASS : FAIL));
    expect(await run.run()).toBe("failed");
    expect(run.tree.row("a")).toMatchObject({ outcome: "rejected", verification: "verifier-failed" });
  });

  test.each([
    ["a mend before the reminder", (turn) => turn.write({ "a.txt": "mended" }), ["v-1", "v-1", "v-2"]],
    ["no tool call before it either", (turn) => (turn.usedTools = false), ["v-1", "v-1", "v-2"]],
    ["tool calls before it", (turn) => (turn.usedTools = true), ["v-1", "v-1"]],
  ])("is judged over all of an agent's turns: %s", async (_, first, agents) => {
    const run = runWith((turn) => {
      if (turn.number === 1) return (first(turn), "Looks fine.");
      turn.usedTools = turn.number > 2;
      return PASS;
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.turnsOf("v").map(({ agentId }) => agentId)).toEqual(agents);
  });
});

describe("work that failed a verdict", () => {
  const a = task({ name: "a", maxAttempts: 1 });
  const again = { ...a, retry: 1 };

  /** The planner's plan becomes `dodge` once `v` has failed `a`. It adds `v2` only if it is told to, and `obeys`. */
  function dodging(dodge, script, obeys) {
    let tasks = [a, verifier("v", "a")];
    const run = new FakeRun({
      settings: { audit: false },
      script: {
        _root(turn) {
          if (turn.number === 2) tasks = dodge(run);
          const [, wanted] = /add a verifier with "verifies": "(\w+)"/.exec(turn.prompt) ?? [];
          turn.writePlan({ tasks: (tasks = wanted && obeys ? [...tasks, verifier("v2", wanted)] : tasks) });
        },
        a: (turn) => (turn.number === 1 ? turn.write({ "a.txt": "leaky" }) : adds(turn)),
        v: (turn) => (turn.files["a.txt"] && turn.number === 1 ? FAIL : PASS),
        ...script(() => run),
      },
    });
    return run;
  }
  const failedCommit = (run) => run.events("turn_ended").find((event) => event.task === "a").commit;
  const none = () => ({});

  const DODGES = [
    ["its verifier is removed, and it changes a little", () => [again], none],
    ["its verifier is turned on another task", () => [again, task("b"), verifier("v", "b")], none],
    ["a new task starts from it", () => [task({ name: "b", startingRef: "orch/job/a" })], none],
    ["a new task starts from its commit", (run) => [task({ name: "b", startingRef: failedCommit(run) })], none],
    ["a new task starts from its verifier's branch", () => [task({ name: "b", startingRef: "orch/job/v" })], none],
    [
      "a draft starts from it",
      () => [
        task({ name: "b", startingRef: "orch/job/a", integrate: false }),
        task({ name: "c", startingRef: "b", dependsOn: ["b"] }),
      ],
      none,
    ],
    [
      "a worker merges it",
      () => [task("b")],
      (run) => ({
        b(turn) {
          turn.made.push((turn.commit = run().git.commit([turn.commit, failedCommit(run())], { "a.txt": "leaky!" })));
        },
      }),
    ],
    ["a worker copies its files", () => [task("b")], () => ({ b: (turn) => turn.write({ "a.txt": "leaky", b: "b" }) })],
    [
      "a subplanner starts from it",
      () => [task({ name: "b", type: "subplanner", startingRef: "orch/job/a" })],
      () => ({ b: (turn) => turn.writePlan({ tasks: [task("x")] }) }),
    ],
  ];

  test.each(DODGES)("does not land when %s", async (_, dodge, script) => {
    const run = dodging(dodge, script, false);
    expect(await run.run()).toBe("failed");
    expect(run.resultFiles()["a.txt"]).toBeUndefined();
    expect(run.tree.state.stop.message).toContain("holds work of a that v failed, and needs a new verdict");
  });

  test.each(DODGES)(
    "lands with one new pass, from a verifier who is shown the findings, when %s",
    async (_, dodge, script) => {
      const run = dodging(dodge, script, true);
      expect(await run.run()).toBe("succeeded");
      expect(run.resultFiles()["a.txt"]).toContain("leaky");
      expect(run.turnsOf("v2").map(({ prompt }) => prompt)).toEqual([
        expect.stringMatching(/From v, on a:\n.*\nIt leaks\./),
      ]);
    },
  );

  test("needs its verdict under a subplanner, and then none above", async () => {
    const x = task({ name: "x", startingRef: "orch/job/a" });
    const b = (turn) => turn.writePlan({ tasks: turn.number === 1 ? [x] : [x, verifier("v", "x")] });
    const run = dodging(
      () => [task({ name: "b", type: "subplanner" })],
      () => ({ b }),
      false,
    );
    expect(await run.run()).toBe("succeeded");
    expect(run.turnsOf("b")[1].followUp).toContain("needs a new verdict");
    expect(run.resultFiles()["a.txt"]).toBe("leaky");
  });

  test("stays failed when its verifier is run again to no verdict, and then removed", async () => {
    const plans = [[a, verifier("v", "a")], [again, verifier("v", "a", { retry: 1 })], [again]];
    const run = new FakeRun({
      script: {
        _root: (turn) => turn.writePlan({ tasks: plans[Math.min(turn.number, 3) - 1] }),
        v: (turn) => (turn.number === 1 ? FAIL : verdict("verifier-blocked")),
      },
    });
    expect(await run.run()).toBe("failed");
    expect(run.turnsOf("v")).toHaveLength(2);
    expect(run.resultFiles()).toEqual({});
  });

  test("holds back neither a task that does the work anew, nor one that builds on its mended form", async () => {
    const anew = dodging(
      () => [task("b")],
      () => ({ b: (turn) => turn.write({ "a.txt": "tight" }) }),
      false,
    );
    expect(await anew.run()).toBe("succeeded");

    const run = new FakeRun({
      tasks: [
        task({ name: "a", integrate: false }),
        verifier("v", "a"),
        task({ name: "b", startingRef: "a" }),
        task({ name: "c", dependsOn: ["b"] }),
      ],
      script: { a: adds, v: (turn) => (turn.number === 1 ? FAIL : PASS) },
    });
    expect(await run.run()).toBe("succeeded");
  });

  test("keeps its run from succeeding if it had landed already, until a verifier passes the result", async () => {
    const rest = [task("a"), task({ name: "b", dependsOn: ["a"] })];
    const plans = [[...rest, verifier("v", "a", { dependsOn: ["b"] })], rest];
    const run = new FakeRun({
      script: {
        _root(turn) {
          if (turn.prompt.includes("the result holds work of a that v failed"))
            plans[1] = [...rest, verifier("v2", "a")];
          turn.writePlan({ tasks: plans[Math.min(turn.number, 2) - 1] });
        },
        v: () => FAIL,
      },
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.turnsOf("v2")[0].prompt).toContain("It leaks.");
  });
});

describe("a repair adds to a handoff", () => {
  const FIRST = `${success("Added parse().")}\n## Notes\nIt takes bytes.\n`;
  const reports = (turn) => (
    turn.write({ a: `try ${turn.number}` }),
    turn.number === 1 ? FIRST : success("Ran prettier.")
  );
  const lint = (files) => files.a !== "try 1";

  test.each([
    ["its own check", { checks: ["lint"] }, {}, []],
    ["a check at its landing", {}, { checks: ["lint"] }, []],
    ["its verifier", {}, {}, [verifier("v", "a")]],
  ])("when %s sent it back", async (_, own, settings, more) => {
    const tasks = [task({ name: "a", ...own }), task({ name: "b", dependsOn: ["a"] }), ...more];
    const run = new FakeRun({
      settings,
      lines: { lint },
      script: { _root: (turn) => turn.writePlan({ tasks }), a: reports, v: ({ files }) => (lint(files) ? PASS : FAIL) },
    });
    expect(await run.run()).toBe("succeeded");
    for (const { prompt } of [run.turnsOf("b")[0], run.turnsOf("_root")[1]])
      expect(prompt).toMatch(/Ran prettier\.[^]*Added parse\(\)\./);
    expect(run.tree.row("a").claim).toMatchObject({
      summary: "Added parse().\n\nThen: Ran prettier.",
      risks: "It takes bytes.",
    });
    expect(run.turnsOf("a")[1].followUp).toContain("That is a good answer");
  });

  test("within bounds, however often and at whatever length", async () => {
    const run = new FakeRun({
      tasks: [task({ name: "a", checks: ["lint"], maxAttempts: 8 })],
      lines: { lint: () => false },
      script: {
        a: (turn) => (
          adds(turn),
          success(`Turn ${turn.number}.`) + "\n## Log\n" + `${"word ".repeat(200)}\n`.repeat(600)
        ),
      },
    });
    await run.run();
    const handoff = run.workspace.readHandoff("a");
    expect(handoff.match(/Turn \d/g).join()).toBe("Turn 8,Turn 7,Turn 6,Turn 5,Turn 4,Turn 1");
    expect(handoff.length).toBeLessThanOrEqual(1_000_000);
  });
});

test("a worker is told which tests it may change, and both it and its planner which paths are closed", async () => {
  const tasks = [task({ name: "a", mayChangeTests: ["test/old"] }), task("b")];
  const run = new FakeRun({
    settings: { protect: ["fixtures"] },
    script: { _root: (turn) => turn.writePlan({ tasks }) },
  });
  await run.run();
  const [planner, a, b] = ["_root", "a", "b"].map((id) => run.turnsOf(id)[0].prompt);
  expect(a).toContain("is sent back, unless that lies in these paths and the task calls for it:\n- test/old\n");
  expect(b).toContain("weakens what a check runs, is sent back.\n");
  for (const prompt of [planner, a, b]) expect(prompt).toMatch(/The user has closed these paths.*\n- fixtures\n/);
});
