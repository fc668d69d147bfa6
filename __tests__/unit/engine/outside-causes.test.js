// A check can be red for a cause that lies outside the files, such as a database that is down.
import { expect, test } from "@jest/globals";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";

const outcome = (passes) => (passes ? "passed" : "failed");

/** One test needs the database, and the task `bad` breaks it. `others` are the suite's other tests. */
function withDatabase(name, { isUp = false, others = { "test/a.js > plain": "passed" }, flipsAt, hasReport = true }) {
  const passes = (files) => isUp && !files["bad.txt"];
  const suite = (files) => ({ tests: { ...others, "test/a.js > query": outcome(passes(files)) } });
  const run = new FakeRun({
    tasks: [task({ name, maxAttempts: 1 })],
    settings: { checks: ["suite", "lint"] },
    lines: { suite: hasReport ? suite : passes, lint: () => true },
  });
  const flipped = !isUp;
  run.on("event", ({ type }) => type === flipsAt && (isUp = flipped));
  return run;
}

test.each([true, false])(
  "a base that was red excuses nothing once the cause is gone (report: %s)",
  async (hasReport) => {
    const run = withDatabase("bad", { flipsAt: "baseline_measured", hasReport });
    expect(await run.run()).toBe("failed");
    expect(run.tree.state.stop.message).toContain("suite");
  },
);

test("a test that turned green because its database came up proves nothing", async () => {
  const run = withDatabase("good", { flipsAt: "baseline_measured" });
  expect(await run.run()).toBe("succeeded");
  expect(run.tree.state.proof.grade).toBe("guarded");
});

test("after `resume` a red base is measured again, and its check guards each landing", async () => {
  const run = withDatabase("bad", { flipsAt: "baseline_measured" });
  await run.run({ crashesAt: ({ type }) => type === "baseline_measured" });
  await run.run();
  expect(run.tree.state.baseline.checks).toMatchObject([{ outcome: "passed" }, { outcome: "passed" }]);
  expect(run.outcomes()).toEqual({ bad: "rejected" });
  const onBase = run.ran.filter(({ line, purpose, variant }) => line === "lint" && purpose === "baseline" && !variant);
  expect(onBase).toHaveLength(1);
});

test("a test that has once passed on the base is not excused when the database goes down", async () => {
  const others = { "test/a.js > old": "failed" };
  const run = withDatabase("good", { isUp: true, others, flipsAt: "result_moved" });
  expect(await run.run()).toBe("setup");
});

const REFUSED = { failsWith: "Error: connect ECONNREFUSED 127.0.0.1:5432" };

const UNTOLD = { failsWith: "expected 200, and got 503" };

const STAGES = [
  ["a landing", "baseline_measured", { checks: ["suite"] }, {}],
  ["a task's own check", "baseline_measured", { checks: ["suite"] }, { checks: ["own"] }],
  ["the setup of a task's check", "baseline_measured", { setup: "suite" }, { checks: ["own"] }],
  ["the final checks", "result_moved", { checks: ["suite"] }, {}],
];

/** The task `a` is good, but every line prints `failure` from the event `downAt` until the run has stopped. */
async function throughOutage({ downAt, settings, fields, failure }) {
  let isUp = true;
  const line = () => isUp || failure;
  const run = new FakeRun({
    tasks: [task({ name: "a", maxAttempts: 2, ...fields })],
    script: { a: (turn) => turn.sleep(60_000).then(() => turn.write({ "a.txt": "a" })) },
    settings,
    lines: { suite: line, own: line },
  });
  const goesDown = ({ type }) => type === downAt && (isUp = false);
  run.on("event", goesDown);
  expect(await run.run()).toBe("setup");
  expect(run.tree.state.stop.message).toMatch(/^`suite` now fails on the base/);
  expect(run.tree.state.stop.message).toContain(failure.failsWith);

  run.off("event", goesDown);
  isUp = true;
  expect(await run.run()).toBe("succeeded");
  return run;
}

test.each(STAGES)("nobody is blamed for a service that goes down before %s", async (_, downAt, settings, fields) => {
  const run = await throughOutage({ downAt, settings, fields, failure: REFUSED });
  expect(run.turnsOf("a")).toHaveLength(1);
});

test.each(STAGES)(
  "no work is given up for an outage in unknown words before %s",
  async (_, downAt, settings, fields) => {
    const run = await throughOutage({ downAt, settings, fields, failure: UNTOLD });
    expect(run.outcomes()).toEqual({ a: "accepted" });
  },
);

test("an ordinary failure costs a new run on the base only at the task's last attempt", async () => {
  const run = new FakeRun({
    tasks: [task({ name: "bad", maxAttempts: 3 })],
    settings: { checks: ["suite"] },
    lines: { suite: (files) => !files["bad.txt"] || UNTOLD },
  });
  expect([await run.run(), run.outcomes()]).toEqual(["failed", { bad: "rejected" }]);
  expect(run.ran.filter(({ purpose }) => purpose === "baseline")).toHaveLength(2);
});

test("a task that itself loses the way to a service is sent back", async () => {
  const run = new FakeRun({
    tasks: [task({ name: "bad", maxAttempts: 1 })],
    settings: { checks: ["suite"] },
    lines: { suite: (files) => !files["bad.txt"] || REFUSED },
  });
  expect([await run.run(), run.outcomes()]).toEqual(["failed", { bad: "rejected" }]);
});
