import { expect, test } from "@jest/globals";
import { priced } from "../../scripts/backends/prices.ts";
import { addUsage, formatSpend, NO_USAGE, spendOf, usageSince } from "../../scripts/model/usage.ts";
import { FakeRun } from "../rig/fakes/fake-run.js";
import { task } from "../rig/scratch.js";

const MINUTE = 60_000;
const tokens = { costUsd: null, inputTokens: 2e6, outputTokens: 1e6 };
const estimate = (model, more) => priced({ ...tokens, ...more }, model).estimatedUsd;

test("tokens are priced by their model, however an agent spells it, and cached ones at their own rates", () => {
  for (const name of [
    "claude-opus-4-5",
    "anthropic/claude-opus-4-5",
    "claude-opus-4-5[effort=high]",
    "claude-opus-4-5/high",
  ])
    expect(estimate(name)).toBe(2 * 5 + 25);
  expect(estimate("claude-opus-4-5", { cacheReadTokens: 1e6, cacheWriteTokens: 1e6 })).toBe(0.5 + 6.25 + 25);
});

test("an unknown model costs at least as much as those that agents run on", () => {
  const known = ["claude-opus-4-1", "claude-opus-4-5", "gpt-5.5", "gemini-2.5-pro"].map((name) => estimate(name));
  expect(estimate("no-such-model")).toBeGreaterThanOrEqual(Math.max(...known));
  expect(estimate(undefined)).toBe(estimate("no-such-model"));
});

test("a reported cost, even of nothing, is never second-guessed, and no tokens give no estimate", () => {
  expect(estimate("gpt-5.5", { costUsd: 0 })).toBeUndefined();
  expect(spendOf(priced({ ...NO_USAGE, inputTokens: 0 }, "gpt-5.5"))).toBeNull();
});

test("a cost that comes late replaces its estimate, and a failed reading does not", () => {
  const counted = { ...tokens, estimatedUsd: 35 };
  const after = (total) => formatSpend(addUsage(counted, usageSince(counted, total)));
  expect([after({ ...tokens, costUsd: 3 }), after(NO_USAGE), after(tokens)]).toEqual([
    "$3.00",
    "$35.00 (estimate)",
    "$35.00 (estimate)",
  ]);
});

/** Twelve tasks whose turns take a minute, and say what they cost only as they end. */
function runAt(turnUsd, limits, { budgetUsd } = {}) {
  const tasks = Array.from({ length: 12 }, (_, index) => task(`t${index}`));
  async function work(turn) {
    await turn.sleep(MINUTE);
    turn.write({ [turn.task]: "done" });
    if (turnUsd !== null) turn.spend(turnUsd);
  }
  function sub(turn) {
    turn.spend(0);
    if (turn.number === 1) turn.writePlan({ tasks });
  }
  return new FakeRun({
    tasks: budgetUsd ? [task({ name: "sub", type: "subplanner", budgetUsd })] : tasks,
    settings: { limits: { maxParallel: 8, ...limits } },
    script: { sub, "*": work },
  });
}

const waves = ({ turns }) => {
  const starts = turns.filter(({ type }) => type === "worker").map(({ at }) => at);
  return [...new Set(starts)].map((at) => starts.filter((one) => one === at).length);
};

test.each([
  ["far from the default limit, every slot is used", 1, {}, "succeeded", [8, 4]],
  ["an agent that reports nothing does not pause a run under the default", null, {}, "succeeded", [8, 4]],
  ["with none, nothing is held", 500, { maxCostUsd: "none" }, "succeeded", [8, 4]],
  ["a small limit learns from one turn, and then fills the slots", 0.05, { maxCostUsd: 1 }, "succeeded", [1, 8, 3]],
  ["only the turns that fit are started", 0.3, { maxCostUsd: 1 }, "limit", [1, 2]],
  ["ten dimes fit in a dollar", 0.1, { maxCostUsd: 1 }, "limit", [1, 8, 1]],
])("%s", async (_what, turnUsd, limits, reason, expected) => {
  const run = runAt(turnUsd, limits);
  expect([await run.run(), waves(run)]).toEqual([reason, expected]);
});

test("a task's budget leaves room for the turns in progress below it", async () => {
  const run = runAt(5, {}, { budgetUsd: 1 });
  expect([await run.run(), waves(run)]).toEqual(["failed", [1]]);
});

test("under a task's budget, an agent that reports nothing pauses the run, until the limit is none", async () => {
  const run = runAt(null, {}, { budgetUsd: 1 });
  expect([await run.run(), waves(run)]).toEqual(["limit", [1]]);
  run.settings.limits.maxCostUsd = "none";
  expect(await run.run()).toBe("succeeded");
});
