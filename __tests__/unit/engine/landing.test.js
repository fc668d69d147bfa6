import { describe, expect, test } from "@jest/globals";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";

const T = 60_000;
const names = (count) => Array.from({ length: count }, (_, n) => `t${n}`);

/** Each check takes T, and the agents end together once the baseline is known. */
function slowRun({ tasks, settings, script, limits, ...rest }) {
  const work = async (turn) => {
    if (turn.number === 1) await turn.sleep(5 * T);
    turn.write({ [turn.task]: `try ${turn.number}` });
  };
  return new FakeRun({
    tasks: tasks.map(task),
    script: { "*": work, ...script },
    settings: { checks: ["test"], limits: { maxParallel: 12, maxChecks: 6, ...limits }, ...settings },
    lines: { test: () => true },
    latency: (kind) => (kind === "check" ? T : 5),
    ...rest,
  });
}

/** Each check's line, for the steps of one purpose. */
const stepsFor = (run, purpose) =>
  run
    .events("step_started")
    .flatMap(({ step }) => (step.purpose === purpose ? step.run + (step.isRerun ? " again" : "") : []));

/** The most steps that ran at once, among those that ran beside `line`. */
function companyOf(run, line) {
  const running = new Map();
  let most = 0;
  for (const event of run.events()) {
    if (event.type === "step_started") running.set(event.step.id, event.step.run);
    if (event.type === "step_ended") running.delete(event.id);
    if ([...running.values()].includes(line)) most = Math.max(most, running.size);
  }
  return most;
}

describe("the queue", () => {
  test("lands tasks that end together on one run of the checks", async () => {
    const run = slowRun({ tasks: names(12) });
    expect(await run.run()).toBe("succeeded");
    expect(stepsFor(run, "landing")).toEqual(["test"]);
    expect(run.ran).toHaveLength(3);
  });

  test.each([1, 2, 6].flatMap((slots) => [0, 6, 11].map((bad) => [slots, bad])))(
    "with %i slots, finds that task %i of 12 is bad, and lands the others before it is blamed",
    async (maxChecks, bad) => {
      const lines = { test: (files) => files[`t${bad}`] !== "try 1" };
      const run = slowRun({ tasks: names(12), lines, limits: { maxChecks } });
      expect(await run.run()).toBe("succeeded");
      expect(run.events("sent_back").map((event) => event.task)).toEqual([`t${bad}`]);
      for (const { commit } of run.events("result_moved")) expect(lines.test(run.git.files(commit))).toBe(true);
      expect(stepsFor(run, "landing").filter((line) => line.endsWith("again"))).toHaveLength(1);
      expect(companyOf(run, "test")).toBeLessThanOrEqual(maxChecks);
    },
  );

  test("runs only the check that failed again, in the same clone", async () => {
    const lines = { build: () => true, test: (files) => files.a !== "try 1" };
    const run = slowRun({ tasks: ["a"], lines, settings: { checks: ["build", "test"] } });
    await run.run();
    expect(stepsFor(run, "landing")).toEqual(["build", "test", "test again", "build", "test"]);
    expect(new Set(run.ran.slice(2, 5).map(({ clone }) => clone)).size).toBe(1);
  });

  test("does not check a subplanner's result again on a parent that has not moved", async () => {
    const plan = (turn) => turn.writePlan({ tasks: [task("kid")], checks: ["own"] });
    const run = slowRun({
      tasks: [{ name: "sub", type: "subplanner" }],
      script: { sub: plan, "sub.kid": (turn) => turn.write({ "test/a.test.js": "new" }) },
      lines: { test: () => true, own: () => true },
    });
    expect(await run.run()).toBe("succeeded");
    expect(run.events("step_started").filter(({ step }) => step.task === "sub")).toEqual([]);
  });

  test("tries a lone task's landing beside its own checks, and gives those a second try", async () => {
    let tries = 0;
    const run = slowRun({
      tasks: [{ name: "a", checks: ["own"] }],
      lines: { test: () => true, own: () => ++tries > 1 },
    });
    expect(await run.run()).toBe("succeeded");
    expect(stepsFor(run, "gates")).toEqual(["own", "own again"]);
    expect(stepsFor(run, "landing")).toEqual(["test"]);
    expect(run.turnsOf("a")).toHaveLength(1);
    expect(run.tree.state.proof.notes).toMatchObject([{ kind: "flaky" }]);
  });

  test("sends back the second of two tasks whose files differ only by case", async () => {
    const write = (path) => (turn) => turn.write(turn.number === 1 ? { [path]: "x" } : { [path]: null, other: "x" });
    const run = slowRun({ tasks: ["a", "b"], script: { a: write("Modal.js"), b: write("modal.js") } });
    expect(await run.run()).toBe("succeeded");
    expect(Object.keys(run.resultFiles())).toEqual(["Modal.js", "other"]);
  });
});

describe("a check as an object", () => {
  test("with paths runs at a landing only if they changed, and always at the end", async () => {
    const tasks = ["docs", { name: "src", dependsOn: ["docs"] }, { name: "more", dependsOn: ["src"] }];
    const run = slowRun({ tasks, settings: { checks: [{ run: "test", paths: ["src"] }] } });
    expect(await run.run()).toBe("succeeded");
    expect(run.events("step_started").map(({ step }) => `${step.purpose} ${step.task}`)).toEqual([
      "baseline _root",
      "landing src",
      "final _root",
    ]);
  });

  test("runs beside the others if it is independent, and beside none if it is exclusive", async () => {
    const company = async (keys) => {
      const checks = ["build", { run: "test", ...keys }];
      const run = slowRun({ tasks: ["a"], lines: { build: () => true, test: () => true }, settings: { checks } });
      expect(await run.run()).toBe("succeeded");
      return companyOf(run, "test");
    };
    expect(await company({ independent: true })).toBe(2);
    expect(await company({ independent: true, exclusive: true })).toBe(1);
  });
});

test("checks that lock one database blame nobody, and come to run alone", async () => {
  let holder = null;
  const run = slowRun({
    tasks: names(5).map((name) => ({ name, maxAttempts: 1 })),
    script: { "*": (turn) => turn.write({ [`test/${turn.task}.test.js`]: "new" }) },
    latency: () => 5,
    lines: {
      async test(_files, { clone, signal }) {
        if (holder) return { failsWith: "the database is locked" };
        holder = clone;
        await run.clock.sleep(T, signal);
        holder = null;
        return true;
      },
    },
  });
  expect(await run.run()).toBe("succeeded");
  expect(run.tree.state.baseline.checks).toMatchObject([{ outcome: "passed" }]);
  expect(run.tree.state.proof.grade).toBe("guarded");
  expect(run.tree.state.proof.notes.at(-1).detail).toContain("now runs by itself");
});

test("after a kill at any step, no finished check runs again", async () => {
  const start = () =>
    slowRun({ tasks: ["a"], lines: { build: () => true, test: () => true }, settings: { checks: ["build", "test"] } });
  const whole = start();
  await whole.run();
  for (const { seq } of whole.events("step_started")) {
    const run = start();
    expect(await run.run({ crashesAt: (event) => event.seq === seq })).toBe("crashed");
    expect(await run.run()).toBe("succeeded");
    expect(run.ran).toHaveLength(whole.ran.length);
  }
});

test("a failure is tried anew after the task's next turn, and after a failed run is resumed", async () => {
  let isUp = false;
  const run = new FakeRun({
    tasks: [task({ name: "a", checks: ["own"] })],
    plan: { checks: ["db"] },
    script: { a: (turn) => turn.write({ a: "same" }) },
    lines: { own: () => run.turns.length > 1, db: () => isUp },
  });
  expect(await run.run()).toBe("failed");
  expect(run.outcomes()).toEqual({ a: "accepted" });
  isUp = true;
  expect(await run.run()).toBe("succeeded");
});
