import { expect, test } from "@jest/globals";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";
import { blocked, success, verdict } from "../../rig/scripted-agent.js";

const order = (run) => run.turns.map((turn) => turn.task).join(" ");
const answered = "## Status\nanswered\n\n## Summary\nIt is in cli.ts.\n";
const FAIL = verdict("verifier-failed", "There is no import.");

test("a solo run is one turn through the gates, and the worker's words are its answer", async () => {
  const run = new FakeRun({
    solo: true,
    settings: { checks: ["test"] },
    lines: { test: (files) => files["a.txt"] !== "bad" },
    script: {
      solo(turn) {
        turn.write({ "a.txt": turn.number === 1 ? "bad" : "good" });
        return `${success("Wrote a.")}\n## Branch\norch/job/solo\n\n## Notes\n(none)\n\n## Suggested follow-ups\n`;
      },
    },
  });
  expect(await run.run()).toBe("succeeded");
  expect(order(run)).toBe("solo solo");
  expect(run.resultFiles()).toEqual({ "a.txt": "good" });
  expect(run.workspace.readHandoff("_root")).toBe("## Status\nsuccess\n\n## What I did\nWrote a.");
  expect(run.turns[0].prompt.match(/Do the job/g)).toHaveLength(1);
  expect(run.turns[0].prompt).not.toContain("larger plan");
});

test("a failed audit goes to the solo worker, twice at most", async () => {
  const mended = new FakeRun({
    solo: true,
    settings: { audit: true },
    script: { _audit: ({ files }) => (files["solo-2.txt"] ? verdict("live-ui-verified") : FAIL) },
  });
  expect(await mended.run({ crashesAt: ({ type }) => type === "sent_back" })).toBe("crashed");
  expect(await mended.run()).toBe("succeeded");
  expect(order(mended)).toBe("solo _audit solo-2 _audit");
  expect(mended.turnsOf("solo-2")[0].prompt).toMatch(/Do the job[^]*Mend what the audit[^]*There is no import\./);

  const stuck = new FakeRun({ solo: true, settings: { audit: true }, script: { _audit: () => FAIL } });
  expect(await stuck.run()).toBe("failed");
  expect(order(stuck)).toBe("solo _audit solo-2 _audit solo-3 _audit");
});

test.each([
  ["solo-2.txt", "succeeded"],
  ["never.txt", "failed"],
])("a --check that is still red at the end goes to the solo worker once: %s", async (needed, end) => {
  const run = new FakeRun({
    solo: true,
    settings: { requiredChecks: ["wanted"] },
    lines: { wanted: (files) => needed in files },
  });
  expect(await run.run()).toBe(end);
  expect(order(run)).toBe("solo solo-2");
  expect(run.turns[0].prompt).toMatch(/making these pass[^`]*```sh\nwanted/);
  expect(run.turns[1].prompt).toMatch(/Make the final checks pass[^]*wanted/);
});

test("a solo worker that is blocked asks the user, and one that gives up fails the run", async () => {
  const asking = new FakeRun({ solo: true, script: { solo: () => blocked("Which database?") } });
  expect(await asking.run()).toBe("question");
  expect(asking.workspace.readHandoff("_root")).toContain("Which database?");
  expect(await asking.run()).toBe("question");

  const partial = new FakeRun({ solo: true, script: { solo: () => "## Status\npartial\n" } });
  expect(await partial.run()).toBe("failed");
  expect(order(partial)).toBe("solo");
});

test("a root planner's answer succeeds in one turn, with nothing changed", async () => {
  const run = new FakeRun({ script: { _root: () => answered } });
  expect(await run.run()).toBe("succeeded");
  expect(order(run)).toBe("_root");
  expect(run.tree.state.result.commit).toBe(run.tree.state.base.commit);
  expect(run.turns[0].prompt).toContain("One task is often the right plan");
});

test.each([
  [true, "succeeded"],
  [false, "failed"],
])("an answer needs every --check to pass: %s", async (passes, end) => {
  const settings = { requiredChecks: ["wanted"] };
  const run = new FakeRun({ settings, lines: { wanted: () => passes }, script: { _root: () => answered } });
  expect(await run.run()).toBe(end);
});

test.each([
  ["keeps", [task("a")]],
  ["drops", []],
])("a planner that %s a failed task cannot pass that off as an answer", async (_, tasks) => {
  const run = new FakeRun({
    script: {
      _root(turn) {
        turn.writePlan({ tasks: turn.number === 1 ? [task("a")] : tasks });
        return answered;
      },
      a: () => blocked("Too hard."),
    },
  });
  expect(await run.run()).toBe("failed");
});

test("only the root may say answered", async () => {
  const run = new FakeRun({ tasks: [task("a")], script: { a: () => answered } });
  expect(await run.run()).toBe("failed");
  expect(run.turnsOf("a")[1].followUp).toContain("held no handoff");
});

test("a steer reaches the solo worker when it is blocked, and when its work has landed", async () => {
  const steer = (text) => run.post({ type: "steer", text, by: "someone" });
  const run = new FakeRun({
    solo: true,
    settings: { audit: true },
    script: {
      solo(turn) {
        if (!turn.prompt.includes("Use Postgres")) return blocked("Which database?");
        turn.write({ "db.txt": "postgres" });
      },
      async _audit(turn) {
        if (turn.number === 1) steer("Add an index");
        await turn.sleep(5000);
        return verdict("live-ui-verified");
      },
    },
  });
  expect(await run.run()).toBe("question");
  steer("Use Postgres");
  await run.answerRequests();
  expect(await run.run()).toBe("succeeded");
  expect(order(run)).toBe("solo solo _audit solo-2 _audit");
  expect(run.turnsOf("solo-2")[0].prompt).toMatch(/Use Postgres[^]*Add an index/);
  expect(Object.keys(run.resultFiles())).toEqual(["db.txt", "solo-2.txt"]);
});
