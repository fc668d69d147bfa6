// Each sentence of a prompt is true of its turn, and is said once.
import { expect, test } from "@jest/globals";
import { FakeRun } from "../rig/fakes/fake-run.js";
import { task } from "../rig/scratch.js";
import { blocked, success, verdict } from "../rig/scripted-agent.js";

const GOAL = "Let auditors download the ledger";
const tasks = [
  { name: "api", checks: ["own"] },
  { name: "study", readonly: true },
  { name: "judge", type: "verifier", verifies: "api" },
  { name: "web", type: "subplanner" },
  "stuck",
].map(task);

const missing = () => ({ code: 127, failsWith: "absent: command not found" });

async function wholeRun() {
  const run = new FakeRun({
    plan: { goal: GOAL },
    settings: { setup: "install", checks: ["suite"], requiredChecks: ["absent"] },
    lines: {
      install: () => true,
      suite: () => true,
      own: (files) => !!files.api2,
      absent: (files) => !!files.api2 || missing(),
    },
    script: {
      _root: (turn) => turn.writePlan({ tasks: turn.number === 1 ? tasks : tasks.slice(0, -1) }),
      api: (turn) => turn.write({ [`api${turn.number}`]: "code" }),
      study: () => undefined,
      web: (turn) => turn.writePlan({ tasks: [task("button")] }),
      stuck: (turn) => turn.sleep(60_000).then(() => "## Status\nblocked\n## Notes\nI need the schema.\n"),
    },
  });
  expect(await run.run()).toBe("succeeded");
  return run;
}

const timesIn = (text, part) => text.split(part).length - 1;

test("no prompt says the goal, a sentence or a task's reason twice, or leaves a hole", async () => {
  const run = await wholeRun();
  expect(run.turns.map(({ prompt }) => timesIn(prompt, GOAL))).toEqual(run.turns.map(() => 1));
  expect(timesIn(run.turnsOf("_root")[1].prompt, "I need the schema.")).toBe(1);
  for (const text of run.turns.flatMap(({ prompt, followUp }) => [prompt, followUp ?? ""])) {
    const prose = text.replaceAll(/^```[^]*?^```/gm, "").replaceAll(/^(What the|#).*/gm, "");
    const sentences = prose.split(/[.\n]\s*/).filter(({ length }) => length > 50);
    expect(sentences.filter((one, at) => sentences.indexOf(one) !== at)).toEqual([]);
    expect(prose).not.toMatch(/undefined|\[object|\{\{/);
  }
});

test("a turn is told only what holds for it", async () => {
  const run = await wholeRun();
  expect(run.turnsOf("study")[0].prompt).not.toMatch(/Commit (as you go|message)|is merged|Measurements/);
  expect(run.turnsOf("api")[1].followUp).not.toMatch(/a path that is not yours|has landed/);
  expect(run.turnsOf("_root")[1].followUp).toMatch(/`absent` cannot run[^]*command not found/);
  expect(run.turnsOf("web")[0].prompt).not.toContain("from scratch.");
  expect(run.turnsOf("_root")[1].followUp).not.toContain("answered");
});

test.each([false, true])("an answer reaches every agent with its question (solo: %s)", async (solo) => {
  const asks = (then) => (turn) => (turn.number === 1 ? blocked("Tabs or spaces?") : then(turn));
  const script = {
    _root: asks((turn) => turn.writePlan({ tasks: [task("a")] })),
    solo: asks((turn) => turn.write({ a: "a" })),
  };
  const run = new FakeRun({ solo, script, settings: { audit: true } });
  expect(await run.run()).toBe("question");
  run.post({ type: "steer", text: "The second.", by: "tester" });
  await run.answerRequests();
  expect(await run.run()).toBe("succeeded");
  expect(run.turns.length).toBeGreaterThan(2);
  expect(run.turns.slice(1).map(({ prompt }) => timesIn(prompt, "Tabs or spaces?"))).toEqual(
    run.turns.slice(1).map(() => 1),
  );
  for (const { prompt } of run.turns.slice(2))
    expect(prompt).toMatch(/The second\.\n```\nThat was in reply.*\n```text\nTabs or spaces\?\n```/);
});

test("an agent with no memory is shown the handoff that it is to add to", async () => {
  const run = new FakeRun({
    tasks: [task({ name: "a", checks: ["own"] })],
    lines: { own: (files) => !!files.a2 },
    script: { a: (turn) => (turn.write({ [`a${turn.number}`]: "code" }), success(`WORDS ${turn.number}`)) },
  });
  await run.run();
  const { prompt, followUp } = run.turnsOf("a")[1];
  expect([timesIn(prompt, "WORDS 1"), timesIn(followUp, "WORDS 1")]).toEqual([1, 0]);
});

test("a planner is told that a failed audit still stands only until the result has changed", async () => {
  const plan = (turn, ...names) => turn.writePlan({ tasks: names.map(task) });
  const run = new FakeRun({
    script: {
      _root: (turn) => (turn.number < 3 ? plan(turn, "a") : plan(turn, "a", "b")),
      _audit: (turn) => verdict(turn.number === 1 ? "verifier-failed" : "live-ui-verified"),
    },
  });
  expect(await run.run()).toBe("succeeded");
  const [failed, mended] = run.turnsOf("_root").slice(2);
  expect(failed.prompt).toContain("Saying `success` again changes nothing");
  expect(mended.prompt).toMatch(/as it was then[^]*`success` now gets a new audit/);
  expect(mended.prompt).not.toContain("changes nothing");
});

test("a planner is not asked for a `setup` if the user wants none", async () => {
  const run = new FakeRun({
    settings: { setup: "" },
    script: { _root: (turn) => turn.writePlan({ tasks: [task("a")] }) },
  });
  await run.run();
  expect(run.turns[0].prompt).toContain("has chosen to have no `setup`");
  expect(run.turns[0].prompt).not.toContain("gave no `setup`");
});

test("an agent that takes over after a crash is not given the advice that is meant for its planner", async () => {
  const run = new FakeRun({
    script: {
      _root: (turn) => turn.writePlan({ tasks: [task({ name: "a", ...(turn.number > 1 && { retry: 1 }) })] }),
      a: (turn) => (turn.number === 1 ? { failure: { class: "crash", detail: "boom" } } : turn.write({ a: "a" })),
    },
  });
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("a")[1].prompt).toContain("How it ended: crash: boom\n");
});
