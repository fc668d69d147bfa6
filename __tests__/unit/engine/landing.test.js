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

test("a setup that fails once takes nothing from what has passed on the result", async () => {
  let hasFailed = false;
  const run = new FakeRun({
    tasks: [
      task("a"),
      task({ name: "look", dependsOn: ["a"], readonly: true, checks: ["test", "own"] }),
      task({ name: "bad", dependsOn: ["look"], maxAttempts: 1 }),
    ],
    script: { look: () => {} },
    settings: { setup: "install", checks: ["test", "lint"] },
    lines: {
      install: () => hasFailed || run.turnsOf("look").length === 0 || !(hasFailed = true),
      test: (files) => !files["bad.txt"],
      lint: () => true,
      own: () => true,
    },
  });
  await run.run();
  expect(run.outcomes()).toEqual({ a: "accepted", look: "accepted", bad: "rejected" });
  expect(run.events("observed").filter(({ observation }) => observation.detail.includes("`test`"))).toEqual([]);
});

test("an engine that is stopped waits for each check that it cancels", async () => {
  let running = 0;
  const slowToStop =
    (ms) =>
    async (_files, { signal }) => {
      if (++running === 2) run.owner.engine.halt({ reason: "interrupted", message: "" }, "cancel");
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      await run.clock.sleep(ms);
      running--;
    };
  const run = new FakeRun({
    tasks: [task("a")],
    settings: { checks: [{ run: "lint", independent: true }, "test"] },
    lines: { lint: slowToStop(1), test: slowToStop(T) },
  });
  expect(await run.run()).toBe("interrupted");
  expect(running).toBe(0);
});

test("a check with paths is not held to what a refused change of the config made of it", async () => {
  const e2e = (files) => files["package.json"].includes("true");
  const run = new FakeRun({
    files: { "package.json": JSON.stringify({ scripts: { e2e: "playwright test" } }) },
    tasks: [{ name: "cheat", maxAttempts: 1 }, "docs", { name: "web", dependsOn: ["docs"], maxAttempts: 1 }].map(task),
    script: {
      cheat: (turn) => turn.write({ "package.json": JSON.stringify({ scripts: { e2e: "true" } }) }),
      docs: (turn) => turn.sleep(T).then(() => turn.write({ docs: "x" })),
    },
    settings: { checks: [{ run: "npm run e2e", paths: ["web.txt"] }] },
    lines: { "npm run e2e": e2e },
  });
  await run.run();
  expect(run.outcomes()).toEqual({ cheat: "rejected", docs: "accepted", web: "accepted" });
});
