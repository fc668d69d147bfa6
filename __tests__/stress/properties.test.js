// Random trees, faults and edits through the real CLI. PROPERTY_RUNS and PROPERTY_SEED widen the search.
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { Scratch } from "../rig/scratch.js";
import { blocked, kickoff, success, verdict } from "../rig/scripted-agent.js";

const numRuns = Number(process.env.PROPERTY_RUNS ?? 4);
const seed = Number(process.env.PROPERTY_SEED ?? 1);

const fault = fc.constantFrom("none", "none", "none", "check", "crash", "blocked", "mute", "conflict", "rate-limit");
const scope = (depth) =>
  fc.record({
    edit: fc.constantFrom("none", "retry", "remove", "add"),
    tasks: fc.array(
      fc.record({
        needs: fc.subarray([0, 1, 2]),
        verifies: fc.option(fc.nat(2), { freq: 2 }),
        isVerifier: fc.boolean(),
        integrate: fc.constantFrom(true, true, true, false),
        faults: fc.array(fault, { maxLength: 2 }),
        sub: depth > 0 ? fc.option(scope(depth - 1), { freq: 2 }) : fc.constant(null),
      }),
      { minLength: 1, maxLength: depth > 1 ? 4 : 2 },
    ),
  });
const limits = fc.record({
  parallel: fc.integer({ min: 1, max: 4 }),
  agents: fc.constantFrom(6, 200, 200),
  turns: fc.constantFrom(2, 20, 20),
});

function specOf(node, index) {
  const dependsOn = node.needs.filter((other) => other < index).map((other) => `t${other}`);
  const common = { name: `t${index}`, dependsOn, maxAttempts: 2 };
  if (node.isVerifier && node.verifies !== null && node.verifies < index)
    return { ...common, verifies: `t${node.verifies}` };
  return {
    ...common,
    integrate: node.integrate,
    ...(node.sub ? { type: "subplanner" } : { checks: ["! test -e broken"] }),
  };
}

function scriptFor(root) {
  const nodeOf = (id) =>
    (id === "_root" ? [] : id.split(".")).reduce((node, name) => node?.sub.tasks[name.slice(1)], {
      sub: root,
      faults: [],
    });
  return (turn) => {
    const node = nodeOf(turn.task);
    const now = node?.faults[turn.number - 1];
    if (now === "crash") return { code: 1 };
    if (now === "rate-limit") return { code: 1, stderr: "429 Too Many Requests" };
    if (now === "mute") return "Hm.";
    if (turn.type === "verifier")
      return verdict({ check: "verifier-failed", blocked: "verifier-blocked" }[now] ?? "unit-test-verified");
    if (now === "blocked") return blocked("No.");
    if (turn.type !== "worker") {
      const { tasks } = turn.readPlan();
      const edits = {
        none: tasks,
        retry: tasks.map((task) => ({ ...task, retry: 1 })),
        remove: tasks.length === node.sub.tasks.length && tasks.length > 1 ? tasks.slice(0, -1) : tasks,
        add: [...tasks.filter(({ name }) => name !== "t9"), { name: "t9" }],
      };
      turn.writePlan(tasks.length === 0 ? node.sub.tasks.map(specOf) : edits[node.sub.edit]);
      return success();
    }
    if (turn.mergeRef) turn.sh(`git merge ${turn.mergeRef} || echo ${turn.task} merged > shared`);
    turn.sh(`echo ${turn.number} > ${turn.task}.txt; ${now === "check" ? "touch" : "rm -f"} broken`);
    if (now === "conflict") turn.write({ shared: turn.task });
    return success();
  };
}

function expectRules(box, { parallel, agents, turns }) {
  const { root, tasks, status } = box.state();
  const rows = new Map([root, ...tasks].map((row) => [row.name, row]));
  const accepted = new Set();
  const running = new Set();
  for (const { type, task } of box.events()) {
    if (type === "task_accepted") accepted.add(task);
    if (type === "turn_ended") running.delete(task);
    if (type !== "turn_started" || task === "_audit") continue;
    const row = rows.get(task);
    const target = row.spec.verifies && row.dependsOn[0];
    expect(row.dependsOn.filter((id) => id !== target && !accepted.has(id))).toEqual([]);
    expect([accepted.has(task), running.has(task)]).toEqual([false, false]);
    expect(running.add(task).size).toBeLessThanOrEqual(parallel);
  }
  expect(running.size).toBe(0);
  expect([...rows.values()].reduce((sum, row) => sum + row.agents, 0)).toBeLessThanOrEqual(agents);
  for (const { scope } of rows.values()) expect(scope?.plannerTurns ?? 0).toBeLessThanOrEqual(turns);

  for (const file of box.resultFiles().filter((name) => name.endsWith(".txt")))
    expect(accepted).toContain(file.slice(0, -4));
  expect(box.resultFiles()).not.toContain("broken");
  if (status === "succeeded")
    expect(tasks.filter((row) => row.parent === "_root" && row.listed && !accepted.has(row.name))).toEqual([]);
}

test(
  "no task starts before its dependencies are accepted, no limit is passed, and the engine always ends or pauses",
  () =>
    fc.assert(
      fc.asyncProperty(scope(2), limits, async (root, limit) => {
        const box = new Scratch();
        const flags = [
          "--max-parallel",
          limit.parallel,
          "--max-agents",
          limit.agents,
          "--max-planner-turns",
          limit.turns,
        ].map(String);
        const { code, stderr } = await kickoff(box, { "*": scriptFor(root) }, flags, {
          env: { ORCHESTRATE_BACKOFF_MS: "1" },
        });
        expect(stderr).not.toMatch(/unexpected error|internal error/);
        expect({ succeeded: 0, failed: 1, paused: 3 }[box.state().status]).toBe(code);
        expectRules(box, limit);
      }),
      { seed, numRuns, endOnFailure: true },
    ),
  numRuns * 60_000,
);
