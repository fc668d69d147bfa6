import { expect, test } from "@jest/globals";
import { findingsAndNotes } from "../../../scripts/proof/grade.ts";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";
import { forever, success, verdict } from "../../rig/scripted-agent.js";

const PASS = verdict("live-ui-verified");
const FAIL = verdict("verifier-failed", "There is no import.");
const plansOne = (turn) => turn.writePlan({ tasks: [task("a")] });
const planned = (script = {}, rest = {}) => new FakeRun({ script: { _root: plansOne, ...script }, ...rest });
const findingsOf = (run) => findingsAndNotes(run.tree).findings;
const order = (run) => run.turns.map((turn) => turn.task).join(" ");

test.each([
  ["a planner's plan", {}, 1],
  ["a planner's plan with --no-audit", { settings: { audit: false } }, 0],
  ["a written plan", { tasks: [task("a")] }, 0],
  ["a written plan with --audit", { tasks: [task("a")], settings: { audit: true } }, 1],
  ["a run that changed nothing", { script: { _root: plansOne, a: () => `${success()}## Branch\n(no branch)` } }, 0],
])("whether %s is audited", async (_, options, audits) => {
  const run = planned({}, options);
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("_audit")).toHaveLength(audits);
  expect(findingsOf(run)).toEqual([]);
});

test("a result that fails its final checks is not audited", async () => {
  const run = planned({}, { settings: { requiredChecks: ["test"] }, lines: { test: () => false } });
  expect(await run.run()).toBe("failed");
  expect(run.turnsOf("_audit")).toEqual([]);
});

test("the audit hears the user and the engine, and none of the run's agents", async () => {
  const run = planned(
    {
      _root(turn) {
        const tasks = [task({ name: "a", scopedGoal: "PLANNER's task" })];
        turn.writePlan({ goal: "PLANNER's goal", notes: "PLANNER's notes", checks: ["PLANNER"], tasks });
        return success("PLANNER's answer");
      },
      async a(turn) {
        turn.write({ "a.txt": "a" });
        const file = run.workspace.planFile("_root");
        const plan = JSON.parse(run.workspace.fs.readText(file));
        run.workspace.fs.write(file, JSON.stringify({ ...plan, goal: "WORKER's goal" }));
        run.post({ type: "steer", text: "Use tabs, {{please}}.", by: "someone" });
        await turn.sleep(1000);
        return success("WORKER's handoff");
      },
    },
    { settings: { checks: ["test"] }, lines: { test: () => true, PLANNER: () => true } },
  );
  const observation = { kind: "ci-changed", task: null, files: ["ci.yml"], detail: "A CI file changed." };
  const observes = { name: "observer", start: ({ record }) => record.write({ type: "observed", observation }) };
  expect(await run.run({ subscribers: [observes] })).toBe("succeeded");

  expect(run.tree.state.goal).toBe("WORKER's goal");
  const [{ prompt, plan, files, branches }] = run.turnsOf("_audit");
  for (const text of ["Do the job", "Use tabs, {{please}}.", "+++ b/a.txt", "ci-changed in ci.yml\nA CI file changed."])
    expect(prompt).toContain(text);
  expect(prompt).toContain("```sh\ntest\n```");
  expect(prompt).not.toMatch(/PLANNER|WORKER|\.orchestrate/);
  expect({ plan, files }).toEqual({ plan: null, files: { "a.txt": "a" } });
  expect(Object.keys(branches)).toEqual(["main", "orch/job/_result"]);
});

test("a planner that split half of the goal hears so, and the changed result gets a new audit", async () => {
  const run = planned({
    _root: (turn) =>
      turn.writePlan({ tasks: turn.prompt.includes("There is no import.") ? [task("a"), task("b")] : [task("a")] }),
    _audit: ({ files }) => (files["b.txt"] ? PASS : FAIL),
  });
  expect(await run.run()).toBe("succeeded");
  expect(order(run)).toBe("_root a _root _audit _root b _root _audit");
  expect(run.turnsOf("_root")[2].followUp).toMatch(/The audit failed the result[^]*There is no import\./);
  const [first, second] = run.turnsOf("_audit");
  expect(second.agentId).not.toBe(first.agentId);
  expect(second.prompt).toMatch(/The last audit failed[^]*There is no import\./);
  expect(run.outcomes()).toEqual({ a: "accepted", b: "accepted" });
});

test("an unchanged result keeps its verdict, which goes to the planner twice and then fails the run", async () => {
  const run = planned({ _audit: (turn) => (turn.number === 1 ? FAIL : PASS) });
  expect(await run.run()).toBe("failed");
  expect(order(run)).toBe("_root a _root _audit _root _root");
  expect(run.turnsOf("_root").map(({ prompt }) => prompt.includes("the run fails."))).toEqual([
    false,
    false,
    false,
    true,
  ]);
  expect(run.tree.state.stop.message).toBe("the audit failed the result. There is no import.");
});

test("a result that changes each time fails the run at its third audit", async () => {
  const tasks = [];
  const run = planned({
    _root(turn) {
      if (turn.number % 2 === 1) tasks.push(task(`t${turn.number}`));
      turn.writePlan({ tasks });
    },
    _audit: () => FAIL,
  });
  expect(await run.run()).toBe("failed");
  expect(run.turnsOf("_audit")).toHaveLength(3);
});

test("a failed audit of a written plan fails the run, until the result or the goal changes", async () => {
  const run = new FakeRun({
    tasks: [task("a")],
    settings: { audit: true, failFast: true },
    script: { _audit: ({ prompt }) => (prompt.includes("Do less") ? PASS : FAIL) },
  });
  expect(await run.run({ stopsForDecisions: true })).toBe("failed");
  expect(await run.run()).toBe("failed");
  expect(run.turnsOf("_audit")).toHaveLength(1);

  run.workspace.fs.write(run.workspace.planFile("_root"), JSON.stringify({ goal: "Do less", tasks: [task("a")] }));
  expect(await run.run()).toBe("succeeded");
});

test.each([
  ["is blocked", () => verdict("verifier-blocked", "No database."), "it said verifier-blocked. No database."],
  ["crashes", () => ({ failure: { class: "crash", detail: "It broke" } }), "crash: It broke"],
  ["says nothing, even when reminded", () => "Looks fine.", "even after a reminder"],
  ["mends the code twice", (turn) => (turn.write({ "a.txt": "mended" }), PASS), "it changed the code"],
  ["makes no tool call twice", (turn) => ((turn.usedTools = false), PASS), "no tool call"],
])("an audit that %s is a finding, and the run succeeds", async (_, _audit, why) => {
  const run = planned({ _audit });
  expect(await run.run()).toBe("succeeded");
  expect(findingsOf(run)).toEqual([{ kind: "no-audit", task: null, files: [], detail: expect.stringContaining(why) }]);
  expect(run.turnsOf("_root")).toHaveLength(2);
  expect(run.resultFiles()).toEqual({ "a.txt": "a" });
});

test("running a written plan again asks for the verdict that it lacks, which clears the finding", async () => {
  const run = new FakeRun({
    tasks: [task("a")],
    settings: { audit: true },
    script: { _audit: (turn) => (turn.number === 1 ? verdict("verifier-blocked") : PASS) },
  });
  expect(await run.run()).toBe("succeeded");
  expect(findingsOf(run)).toHaveLength(1);
  expect(await run.run()).toBe("succeeded");
  expect(findingsOf(run)).toEqual([]);
});

test("a steer during the audit stops it, and the next one hears the steer", async () => {
  const run = planned({
    _audit(turn) {
      if (turn.number > 1) return PASS;
      run.post({ type: "steer", text: "No docs.", by: "someone" });
      return forever();
    },
  });
  expect(await run.run()).toBe("succeeded");
  expect(order(run)).toBe("_root a _root _audit _root _audit");
  expect(run.turnsOf("_audit")[1].prompt).toContain("No docs.");
  expect(findingsOf(run)).toEqual([]);
});

test.each([
  [{ type: "kill", cascade: true }, "cancelled"],
  [{ type: "kill", task: "_audit", cascade: true }, "succeeded"],
  [{ type: "cancel", task: "_audit" }, "succeeded"],
])("%j stops the audit's agent", async (request, reason) => {
  const run = planned({ _audit: () => (run.post({ ...request, by: "someone" }), forever()) });
  expect(await run.run()).toBe(reason);
  expect(run.agents.live).toEqual([]);
  expect(run.agents.released).toContain("_audit-1");
  expect(findingsOf(run)).toMatchObject([{ kind: "no-audit", detail: expect.stringContaining("stopped by someone") }]);
});

test("the audit is outside --max-agents, and inside the cost limit", async () => {
  const spends = (act) => (turn) => (turn.spend(1), act(turn));
  const run = planned(
    { _root: spends(plansOne), a: spends((turn) => turn.write({ a: "a" })), _audit: spends(() => PASS) },
    { settings: { limits: { maxAgents: 2, maxCostUsd: 3.5 } } },
  );
  run.on("turn", ({ task }) => task === "_audit" && expect(run.tree.state.tasks).toHaveLength(1));
  expect(await run.run()).toBe("limit");
  expect(run.tree.state.stop.message).toContain("has spent $4.00");
  expect(findingsAndNotes(run.tree).notes).toMatchObject([{ kind: "overspend" }]);
  run.settings.limits.maxCostUsd = 10;
  expect(await run.run()).toBe("succeeded");
});

test.each(["local", "temporal"])(
  "on the %s backend, a crash after any event of the audit changes no outcome",
  async (backend) => {
    const start = () =>
      planned(
        {
          _root: (turn) =>
            turn.writePlan({
              tasks: turn.prompt.includes("There is no import.") ? [task("a"), task("b")] : [task("a")],
            }),
          _audit: ({ files }) => (files["b.txt"] ? PASS : FAIL),
        },
        { settings: { backend } },
      );
    const whole = start();
    await whole.run();
    for (const { seq } of whole.events().filter((event) => event.seq >= whole.events("scope_closed")[0].seq)) {
      const run = start();
      if ((await run.run({ crashesAt: (event) => event.seq === seq })) === "crashed" && seq < whole.events().length)
        await run.run();
      const verdicts = run.events("handed_off").filter((event) => event.task === "_audit");
      expect({ seq, verdicts: verdicts.map(({ claim }) => claim.verification), findings: findingsOf(run) }).toEqual({
        seq,
        verdicts: ["verifier-failed", "live-ui-verified"],
        findings: [],
      });
      expect(run.tree.state.stop.reason).toBe("succeeded");
    }
  },
);

test("the audit hears which of the user's checks was red on the base, and none of the planner's", async () => {
  const _root = (turn) => turn.writePlan({ checks: ["PLANNER"], tasks: [task("a")] });
  const lines = { test: () => false, PLANNER: (files) => "a.txt" in files };
  const run = planned({ _root }, { settings: { checks: ["test"] }, lines });
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("_audit")[0].prompt).toMatch(/^(?![^]*PLANNER)[^]*before the change either:\n- `test` fails/);
});
