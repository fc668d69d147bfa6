import { expect, test } from "@jest/globals";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";
import { forever } from "../../rig/scripted-agent.js";

const MINUTE = 60_000;
const minutesIn = (run, { at }) => (Date.parse(at) - run.turns[0].at) / MINUTE;

test("a passing fault is retried after waits that double, and the sixth pauses the run", async () => {
  const failure = { class: "rate-limit", detail: "429" };
  const run = new FakeRun({ tasks: [task("a")], script: { a: () => ({ failure }) } });
  expect(await run.run()).toBe("backend");
  const stretches = run.turns.slice(1).map(({ at }, index) => (at - run.turns[index].at) / (2000 * 2 ** index));
  expect(stretches).toHaveLength(5);
  for (const stretch of stretches) expect(Math.abs(stretch - 1.125)).toBeLessThan(0.126);
  expect(new Set(stretches.map((stretch) => stretch.toFixed(2))).size).toBeGreaterThan(1);
  expect(run.tree.row("a").attempts).toBe(1);
});

test("a longer wait that the service asks for is kept, also across a crash", async () => {
  const failure = { class: "rate-limit", detail: "429", retryAfterMs: MINUTE };
  const run = new FakeRun({
    tasks: [task("a")],
    script: { a: (turn) => (turn.number === 1 ? { failure } : turn.write({ a: "a" })) },
  });
  expect(await run.run({ crashesAt: ({ type }) => type === "turn_requeued" })).toBe("crashed");
  expect(await run.run()).toBe("succeeded");
  expect(run.turns[1].at - run.turns[0].at).toBe(MINUTE + 1);
});

test("a turn ends at its time limit, and its work is kept on its branch", async () => {
  const run = new FakeRun({
    tasks: [task({ name: "a", timeoutSec: 600 })],
    script: { a: (turn) => forever(turn.write({ a: "half" })) },
  });
  expect(await run.run()).toBe("failed");
  const [ended] = run.events("task_ended");
  expect([ended.task, ended.failureMode, minutesIn(run, ended)]).toEqual(["a", "cap-hit", 10]);
  expect(run.git.files(run.git.branches.get("orch/job/a"))).toEqual({ a: "half" });
  expect(run.resultFiles()).toEqual({});
});

test("an agent is stuck after each half hour of silence, until it speaks", async () => {
  async function a(turn) {
    for (const minutes of [20, 40, 35]) {
      await turn.sleep(minutes * MINUTE);
      turn.say("Still here.\n");
    }
    turn.write({ a: "a" });
  }
  const run = new FakeRun({ tasks: [task("a")], script: { a } });
  expect(await run.run()).toBe("succeeded");
  const changes = run.events("turn_stuck").map((event) => `${event.stuck} at ${minutesIn(run, event)}`);
  expect(changes).toEqual(["true at 50", "false at 60", "true at 90", "false at 95"]);
});

test("no more turns run at once than maxParallel", async () => {
  const run = new FakeRun({
    tasks: ["a", "b", "c", "d", "e"].map(task),
    settings: { limits: { maxParallel: 2 } },
    script: { "*": (turn) => turn.sleep(MINUTE).then(() => turn.write({ [turn.task]: "done" })) },
  });
  expect(await run.run()).toBe("succeeded");
  expect(run.events("turn_started").map((event) => minutesIn(run, event))).toEqual([0, 0, 1, 1, 2]);
});

test("maxAgents pauses the run, and a higher limit lets it finish", async () => {
  const run = new FakeRun({ tasks: ["a", "b", "c"].map(task), settings: { limits: { maxAgents: 2 } } });
  expect(await run.run()).toBe("limit");
  expect(run.outcomes()).toEqual({ a: "accepted", b: "accepted", c: "pending" });
  run.settings.limits.maxAgents = 3;
  expect(await run.run()).toBe("succeeded");
  expect(run.turns).toHaveLength(3);
});

test.each([
  ["the run's cost limit", {}, { maxCostUsd: 3 }, "limit"],
  ["a task's budget", { budgetUsd: 3 }, {}, "failed"],
])("%s stops an agent in the middle of its turn", async (_what, spec, limits, reason) => {
  async function a(turn) {
    for (let dollars = 1; dollars < 10; dollars++) await turn.sleep(MINUTE).then(() => turn.spend(dollars));
  }
  const run = new FakeRun({ tasks: [task({ name: "a", ...spec })], settings: { limits }, script: { a } });
  expect(await run.run()).toBe(reason);
  expect(run.tree.row("a").usage.costUsd).toBe(3);
});
