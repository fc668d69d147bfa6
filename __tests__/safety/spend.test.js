import { expect, test } from "@jest/globals";
import { acpAgent } from "../backends/acp-agent.js";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { Scratch } from "../rig/scratch.js";
import { forever, runPlan, scriptedAgent } from "../rig/scripted-agent.js";

const EIGHT = "a b c d e f g h".split(" ");
const spends = (usage) => (turn) => (turn.spend(usage), turn.write({ [`${turn.task}.txt`]: "" }));
const goesOn = ({ stdout }) => /^To go on: orchestrate (.*)$/m.exec(stdout)[1].split(" ");
const inARow = ["a", { name: "b", dependsOn: ["a"] }];

test("eight parallel agents that report as they work end within 1.25 times --max-cost-usd", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, { "*": forever });
  box.writePlan(EIGHT);
  const running = box.start(["run", "job", ...agent.flags, "--max-parallel", "8", "--max-cost-usd", "16"]);
  const turns = await Promise.all(EIGHT.map((task) => agent.reaches(task)));
  const isStopping = () => box.events().some(({ type }) => type === "run_stopping");

  // Their pace is a request that the engine must answer, if only to refuse it, so an engine that is held up holds them too.
  let spent = 0;
  for (let step = 1; !isStopping() && spent < 24; step++) {
    for (const turn of turns) turn.spend({ costUsd: step * 0.25 });
    spent += turns.length * 0.25;
    await box.cli(["cancel", "job", "_root"]);
  }
  expect(spent).toBeLessThanOrEqual(16 * 1.25);
  expect(spent).toBeGreaterThanOrEqual(16);
  const stdout = expect.stringMatching(/Cost: \$(1[6-9]\.\d\d|20\.00)/);
  expect(await running.done).toMatchObject({ code: 3, stdout });
});

test("a small limit starts one turn and not eight, and the pause gives a command that goes on", async () => {
  const box = new Scratch();
  box.writePlan(EIGHT);
  const flags = ["--max-parallel", "8", "--max-cost-usd", "1"];
  const paused = await runPlan(box, { "*": spends({ costUsd: 5 }) }, flags);
  expect([paused.code, paused.agent.turns.length]).toEqual([3, 1]);
  expect(await box.cli(goesOn(paused))).toMatchObject({ code: 0 });
});

test("with no flag, tokens are priced as an estimate and held at $100, until the limit is none", async () => {
  const box = new Scratch();
  box.writePlan(inARow);
  const usage = { inputTokens: 60e6, outputTokens: 6e6, model: "claude-sonnet-4-5" };
  const paused = await runPlan(box, { "*": spends(usage) });
  expect(paused).toMatchObject({ code: 3, stdout: expect.stringContaining("$270.00 (estimate) of its $100.00") });
  expect(paused.agent.of("b")).toEqual([]);
  expect(box.row("a").usage).toEqual({ costUsd: null, inputTokens: 60e6, outputTokens: 6e6, estimatedUsd: 270 });
  for (const view of await Promise.all([box.cli(["status", "job"]), box.cli(["tree", "job"])]))
    expect(view.stdout).toContain("$270.00 (estimate)");
  expect(await box.cli(["resume", "job", "--max-cost-usd", "none"])).toMatchObject({ code: 0 });
});

test("an agent that reports nothing pauses a run whose limit the user set", async () => {
  const box = new Scratch();
  box.writePlan(inARow);
  box.write({ "orchestrate.json": { limits: { maxCostUsd: 100 } } });
  const paused = await runPlan(box);
  expect(paused).toMatchObject({ code: 3, stdout: expect.stringContaining("neither its cost nor its tokens") });
  expect(paused.agent.of("b")).toEqual([]);
  expect(await box.cli(goesOn(paused))).toMatchObject({ code: 0 });
});

test("a cloud agent whose cost is not known yet is stopped by its tokens", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, { a: (turn) => (turn.spend({ inputTokens: 66e6 }), forever()) });
  box.writePlan(["a"]);
  const flags = ["--max-runtime-sec", "30"];
  const paused = await cloud.cli(["run", "job", ...flags], { env: { ORCHESTRATE_CURSOR_POLL_MS: "100" } });
  expect(paused).toMatchObject({ code: 3, stdout: expect.stringContaining("(estimate) of its $100.00") });
  expect(cloud.of("a")[0].run.status).toBe("CANCELLED");
});

test("an ACP agent's tokens are priced, and those from its cache at less", async () => {
  const box = new Scratch();
  const uses = (usage) => async (turn) => (
    await turn.finish(),
    { usage: { totalTokens: 1e6, outputTokens: 0, ...usage } }
  );
  await acpAgent(box, "codex-acp", {
    a: uses({ inputTokens: 1e6 }),
    b: uses({ inputTokens: 0, cachedReadTokens: 1e6 }),
  });
  box.writePlan(["a", "b"]);
  expect(await box.cli(["run", "job"])).toMatchObject({ code: 0, stdout: expect.stringContaining("(estimate)") });
  const [fresh, cached] = ["a", "b"].map((task) => box.row(task).usage.estimatedUsd);
  expect(cached).toBeGreaterThan(0);
  expect(cached).toBeLessThan(fresh);
});
