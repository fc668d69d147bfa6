import { expect, test } from "@jest/globals";
import { replyIn } from "../../../scripts/model/handoff.ts";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";

const MINUTE = 60_000;
const steer = (text, to) => ({ type: "steer", text, by: "tester", ...(to && { task: to }) });
const tasksOf = (turn) => JSON.parse(turn.plan).tasks;
const edit = (turn, name, fields) =>
  turn.writePlan({ tasks: tasksOf(turn).map((one) => (one.name === name ? { ...one, ...fields } : one)) });
const drop = (turn, name) => turn.writePlan({ tasks: tasksOf(turn).filter((one) => one.name !== name) });
/** A planner whose first turn lists `tasks`, and whose later ones are `later`, in order. */
const planner =
  (tasks, ...later) =>
  (turn) =>
    turn.number === 1 ? turn.writePlan({ tasks: tasks.map(task) }) : later[turn.number - 2]?.(turn);
const slow = (minutes) => async (turn) => {
  turn.write({ [`${turn.task}.txt`]: `turn ${turn.number}` });
  await turn.sleep(minutes * MINUTE);
};
const after = (minutes, run, request) => run.clock.after(minutes * MINUTE, () => run.post(request));

test("with every slot busy a steer starts its planner at once, and what it drops neither starts nor lands", async () => {
  const run = new FakeRun({
    settings: { limits: { maxParallel: 1 } },
    script: {
      _root: planner(["code", "docs", "more"], async (turn) => {
        await turn.sleep(20 * MINUTE);
        turn.writePlan({ tasks: [task("more")] });
        return "## Reply\nI dropped both.\n";
      }),
      code: slow(10),
    },
  });
  const steeredAt = run.clock.now() + MINUTE;
  after(1, run, steer("Only do more."));

  expect(await run.run()).toBe("succeeded");

  expect(run.turnsOf("_root")[1].at - steeredAt).toBeLessThan(1000);
  expect(run.turnsOf("docs")).toEqual([]);
  expect(run.resultFiles()).toEqual({ "more.txt": "more" });
  expect(run.tree.state.steers).toMatchObject([{ id: 1, by: "tester", task: "_root", answer: "I dropped both." }]);
  expect(run.turnsOf("more")[0].prompt).toContain("Only do more.");
  expect(run.turnsOf("_audit")[0].prompt).toContain("Only do more.");
});

test("a steer during the planner's turn holds back the plan of that turn", async () => {
  const first = async (turn) => (await turn.sleep(2 * MINUTE), turn.writePlan({ tasks: ["a", "docs"].map(task) }));
  const run = new FakeRun({
    script: { _root: (turn) => (turn.number === 1 ? first(turn) : turn.number === 2 ? drop(turn, "docs") : undefined) },
  });
  after(1, run, steer("No docs."));
  expect(await run.run()).toBe("succeeded");
  expect([run.turnsOf("docs"), run.resultFiles()]).toEqual([[], { "a.txt": "a" }]);
});

test.each([
  [true, { findings: [], notes: [{ kind: "task-withdrawn", task: "docs" }] }],
  [false, { findings: [{ kind: "task-dropped", task: "docs" }], notes: [] }],
])("a task that is dropped for a steer is no finding if an audit bears that out: %s", async (audit, proof) => {
  const run = new FakeRun({
    settings: { audit },
    script: { _root: planner(["code", "docs"], (turn) => drop(turn, "docs")), code: slow(10), docs: slow(10) },
  });
  after(1, run, steer("No docs."));
  expect(await run.run()).toBe("succeeded");
  expect(run.tree.state.proof).toMatchObject(proof);
});

test("a steer does not wait for the final checks", async () => {
  const run = new FakeRun({
    settings: { checks: ["suite"] },
    lines: { suite: () => run.clock.sleep(10 * MINUTE).then(() => true) },
    script: { _root: planner(["a"]) },
  });
  let steeredAt;
  run.on("event", ({ type }) => {
    if (type !== "planner_answered" || run.turnsOf("_root").length !== 2 || steeredAt) return;
    steeredAt = run.clock.now() + MINUTE;
    after(1, run, steer("One more thing."));
  });
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("_root")[2].at - steeredAt).toBeLessThan(1000);
});

test("the root sees a subplanner's tasks, and its edit of the subplanner reaches them before they go on", async () => {
  const run = new FakeRun({
    settings: { limits: { maxParallel: 1 } },
    script: {
      _root: planner([{ name: "sub", type: "subplanner" }], (turn) =>
        edit(turn, "sub", { pathsForbidden: ["*docs*"] }),
      ),
      sub: planner(["code", { name: "docs", scopedGoal: "Write the manual" }], async (turn) => {
        await turn.sleep(20 * MINUTE);
        drop(turn, "docs");
      }),
      "sub.code": slow(10),
    },
  });
  after(1, run, steer("No docs."));

  expect(await run.run()).toBe("succeeded");

  expect(run.turnsOf("_root")[1].followUp).toMatch(/its task docs has not started. Assignment: Write the manual/);
  expect(run.turnsOf("sub")[1].followUp).toMatch(/Your assignment has changed[^]*\*docs\*[^]*No docs\./);
  expect([run.turnsOf("sub.docs"), Object.keys(run.resultFiles())]).toEqual([[], ["sub.code.txt"]]);
});

test.each([
  ["local", {}],
  ["remote", { backend: "cursor" }],
])("a %s worker that is steered keeps its agent, its files and its attempts", async (_, settings) => {
  const run = new FakeRun({
    settings,
    tasks: [task({ name: "a", maxAttempts: 1 })],
    script: { a: (turn) => (turn.number === 1 ? slow(60)(turn) : "## Reply\nTabs now.\n## Status\nsuccess\n") },
  });
  after(1, run, steer("Use {{tabs}}.", "a"));

  expect(await run.run()).toBe("succeeded");

  const [first, second] = run.turnsOf("a");
  expect(second).toMatchObject({ agentId: first.agentId, files: { "a.txt": "turn 1" }, at: first.at + MINUTE });
  expect(second.prompt).toMatch(/tester, to you \(not yet answered\):\n.*\nUse \{\{tabs\}\}\./);
  expect([run.tree.row("a").attempts, run.tree.state.steers[0].answer]).toEqual([1, "Tabs now."]);
});

test.each(["news_added", "task_redirected", "turn_ended", "steers_answered"])(
  "a worker's steer counts once after a crash at %s",
  async (crash) => {
    const run = new FakeRun({
      tasks: [task("a")],
      script: { a: (turn) => (turn.number === 1 ? slow(60)(turn) : "## Reply\nDone.\n## Status\nsuccess\n") },
    });
    after(1, run, steer("Use tabs.", "a"));
    expect(await run.run({ crashesAt: ({ type }) => type === crash })).toBe("crashed");
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.steers).toMatchObject([{ text: "Use tabs.", answer: "Done." }]);
    expect([run.tree.row("a").agents, run.resultFiles()]).toEqual([1, { "a.txt": "turn 1" }]);
  },
);

test("an edit of a task that a verifier has passed sends it to its agent, and then to the verifier again", async () => {
  const run = new FakeRun({
    script: {
      _root: planner(["a", { name: "v", type: "verifier", verifies: "a" }], async (turn) => {
        await turn.sleep(20 * MINUTE);
        edit(turn, "a", { scopedGoal: "Do it the other way" });
      }),
      a: (turn) => (turn.number === 1 ? slow(0)(turn) : undefined),
      v: (turn) => turn.sleep(5 * MINUTE).then(() => "## Verification\nunit-test-verified\n"),
    },
  });
  after(1, run, steer("The other way."));

  expect(await run.run()).toBe("succeeded");

  expect(run.turnsOf("a")[1].followUp).toMatch(/Your assignment has changed[^]*Do it the other way/);
  expect(run.turnsOf("v")[1].prompt).toContain("Do it the other way");
  expect(run.tree.row("a")).toMatchObject({ attempts: 1, agents: 1 });
});

test.each([
  ["a", { scopedGoal: "Other" }, "Your change to a cannot act, as it has landed"],
  ["b", { startingRef: "main" }, 'it has begun, so its "startingRef" is fixed'],
  ["b", { dependsOn: ["a"] }, 'its "dependsOn" is fixed'],
])("an edit that cannot act is refused before the planner's answer is believed: %s %j", async (name, fields, why) => {
  const claim = (turn) => (edit(turn, name, fields), "Changed it.");
  const giveIn = (turn) => (turn.writePlan({ tasks: ["a", "b"].map(task) }), "I could not.");
  const run = new FakeRun({ script: { _root: planner(["a", "b"], claim, giveIn), b: slow(60) } });
  after(1, run, steer("Change it."));
  expect(await run.run()).toBe("succeeded");
  const [, refused, told] = run.turnsOf("_root");
  expect(told).toMatchObject({ at: refused.at, followUp: expect.stringContaining(why) });
  expect(run.tree.state.steers[0].answer).toBe("I could not.");
});

test("a task can be dropped though one that has landed started from it", async () => {
  const run = new FakeRun({
    script: {
      _root: planner(
        [
          { name: "a", maxAttempts: 1 },
          { name: "b", startingRef: "a" },
        ],
        () => "Waiting.",
        (turn) => turn.writePlan({ tasks: [task("b")] }),
      ),
      a: () => "## Status\nblocked\n",
    },
  });
  expect([await run.run(), run.events("sent_back")]).toEqual(["succeeded", []]);
});

test("a worker that changed its agent's settings stops the run, though it was being redirected", async () => {
  const failed = { kind: "failed", failure: { class: "sandbox", detail: "its settings changed" } };
  const run = new FakeRun({ tasks: [task("a")], script: { a: slow(60) } });
  run.on("event", ({ type }) => type === "task_redirected" && run.turnsOf("a")[0].end(failed));
  after(1, run, steer("Use tabs.", "a"));
  expect([await run.run(), run.turnsOf("a").length]).toEqual(["backend", 1]);
});

test("a task whose subplanner has given up cannot be steered back to work", async () => {
  const below = ["stuck", { name: "late", dependsOn: ["stuck"] }];
  const blocked = () => "## Status\nblocked\n";
  const run = new FakeRun({
    tasks: [task({ name: "sub", type: "subplanner" }), task("other")],
    script: { sub: planner(below, blocked, blocked), "sub.stuck": blocked, other: slow(10) },
  });
  after(1, run, steer("Go on.", "sub.late"));
  expect([await run.run(), run.tree.row("sub").outcome, run.tree.state.steers]).toEqual([
    "failed",
    "blocked",
    undefined,
  ]);
});

test("an edit of a running task's limits stops nobody", async () => {
  const run = new FakeRun({
    script: { _root: planner(["a"], (turn) => edit(turn, "a", { maxAttempts: 5 })), a: slow(10) },
  });
  after(1, run, steer("Let it try more often."));
  expect(await run.run()).toBe("succeeded");
  expect(run.tree.row("a")).toMatchObject({ turns: 1, attemptsLeft: 4 });
});

test("the last reason for a cord, and the note that cleared it, reach later turns but not the audit", async () => {
  const run = new FakeRun({ script: { _root: planner(["a", { name: "b", dependsOn: ["a"] }]), a: slow(2) } });
  const cord = { cord: "c", by: "teammate" };
  after(1, run, { type: "andon_raise", ...cord, reason: "A first thought" });
  after(2, run, { type: "andon_raise", ...cord, reason: "Billing is frozen" });
  after(3, run, { type: "andon_clear", by: "tester", note: "Stay out of it" });
  expect(await run.run({ isUnattended: false })).toBe("succeeded");
  for (const { prompt } of [run.turnsOf("b")[0], run.turnsOf("_root")[1]]) {
    expect(prompt).toMatch(/teammate stopped all agents:[^]*Billing is frozen[^]*Stay out of it/);
    expect(prompt).not.toContain("A first thought");
  }
  expect(run.turnsOf("_audit")[0].prompt).not.toContain("Billing");
});

test.each([
  ["## Reply\nDropped it.\n\n## Status\nsuccess\n\n## Summary\nAll done.", "Dropped it."],
  ["## Status\nsuccess\n\n## Summary\nAll done.", "All done."],
  ["I will NOT rename it.", "I will NOT rename it."],
  ['## Reply\nDropped it.\n\n```json\n{ "tasks": [] }\n```\n', "Dropped it."],
])("the answer in %j", (message, answer) => expect(replyIn(message)).toBe(answer));

const editFile = (run, change) => {
  const file = run.workspace.planFile("_root");
  const plan = JSON.parse(run.workspace.fs.readText(file));
  run.workspace.fs.write(file, JSON.stringify({ ...plan, ...change(plan) }));
};

test("notes that answer a steer reach the workers that have begun, though no audit runs", async () => {
  const run = new FakeRun({
    tasks: [task({ name: "sub", type: "subplanner" })],
    script: {
      sub: planner(["a", { name: "b", dependsOn: ["a"] }], (turn) => turn.writePlan({ notes: "Indent with tabs." })),
      "sub.a": async (turn) => (
        await slow(10)(turn),
        turn.write({ "a.txt": /with tabs/.test(turn.prompt) ? "\t" : " " })
      ),
    },
  });
  after(1, run, steer("Tabs, please.", "sub"));
  expect(await run.run()).toBe("succeeded");
  expect(run.resultFiles()["a.txt"]).toBe("\t");
  expect(run.tree.row("sub.a")).toMatchObject({ attempts: 1, agents: 1 });
});

test("a person's change of the notes reaches the workers at every depth", async () => {
  const run = new FakeRun({
    tasks: [task("a"), task({ name: "sub", type: "subplanner" })],
    script: { sub: planner(["b"]), a: slow(10), "sub.b": slow(10) },
  });
  run.clock.after(MINUTE, () => editFile(run, () => ({ notes: "Indent with tabs." })));
  expect(await run.run()).toBe("succeeded");
  for (const name of ["a", "sub.b"]) expect(run.turnsOf(name)[1]?.prompt).toContain("Indent with tabs.");
});

test("notes that a planner adds by itself stop nobody", async () => {
  const more = (turn) => turn.writePlan({ notes: "b was not needed.", tasks: [task("a")] });
  const run = new FakeRun({
    script: { _root: planner(["a", "b"], more), a: slow(10), b: () => "## Status\nblocked\n" },
  });
  expect([await run.run(), run.turnsOf("a").length]).toEqual(["succeeded", 1]);
});

test("what a person strikes from the plan under review, the audit does not demand", async () => {
  const run = new FakeRun({ review: true, script: { _root: planner(["code", "docs"]) } });
  expect(await run.run()).toBe("review");
  editFile(run, () => ({ goal: "Do half of the job", tasks: [task("code")] }));
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("_audit")[0].prompt).toMatch(/Do half of the job[^]*removed the task docs[^]*Do docs/);
  expect(run.turnsOf("_root")).toHaveLength(2);
});

test.each([
  ["an edit", [task({ name: "code", scopedGoal: "Something else" })]],
  ["the removal", []],
])("%s of a task that has landed is not said to be in force", async (_what, tasks) => {
  const asks = (turn) => (turn.number === 1 ? turn.writePlan({ tasks: [task("code")] }) : "## Status\nblocked\n");
  const run = new FakeRun({ script: { _root: asks } });
  expect(await run.run()).toBe("question");
  editFile(run, () => ({ tasks }));
  await run.run();
  expect(run.tree.state.steers[0].answer).toMatch(/^The edit has no effect on the work of code\./);
});

test("the audit hears what a person writes into a task or the notes, and not the planner's words beside it", async () => {
  const planned = task({ name: "code", acceptance: ["PLANNER kept", "In red"] });
  const run = new FakeRun({ review: true, script: { _root: planner([planned]) } });
  expect(await run.run()).toBe("review");
  editFile(run, () => ({ notes: "Use tabs", tasks: [{ ...planned, acceptance: ["PLANNER kept", "In blue"] }] }));
  expect(await run.run()).toBe("succeeded");
  const { prompt } = run.turnsOf("_audit")[0];
  expect(prompt).toMatch(
    /put this in the plan's "notes": Use tabs\n.*out of "acceptance".*In red\n.*put this.*In blue/,
  );
  expect(prompt).not.toContain("PLANNER");
});

test.each([
  ["fails", () => ({ failure: { class: "crash", detail: "No" } }), "planner"],
  ["asks what it means", () => "## Status\nblocked\n\n## Summary\nWhich docs?", "question"],
])("nothing lands while the run stops because the planner of a steer %s", async (_, answer, reason) => {
  let isMended = false;
  const later = (turn) => (isMended ? drop(turn, "docs") : answer());
  const _root = (turn) => (turn.number === 1 ? turn.writePlan({ tasks: ["a", "docs"].map(task) }) : later(turn));
  const run = new FakeRun({ script: { _root, docs: slow(10) } });
  after(1, run, steer("No docs."));
  expect([await run.run(), run.resultFiles()]).toEqual([reason, { "a.txt": "a" }]);
  isMended = true;
  run.post(steer("None of them."));
  await run.answerRequests();
  expect([await run.run(), run.resultFiles()]).toEqual(["succeeded", { "a.txt": "a" }]);
});

test("a worker that was once a subplanner is stopped for a steer and for an edit", async () => {
  const run = new FakeRun({
    script: {
      _root: planner(
        [{ name: "a", type: "subplanner" }],
        (turn) => edit(turn, "a", { type: "worker" }),
        (turn) => edit(turn, "a", { scopedGoal: "Do it the other way" }),
      ),
      a: (turn) => (turn.number === 1 ? "## Status\nblocked\n" : slow(10)(turn)),
    },
  });
  const start = run.clock.now();
  after(1, run, steer("Use tabs.", "a"));
  after(2, run, steer("The other way."));
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("a").map(({ at }) => Math.round((at - start) / MINUTE))).toEqual([0, 0, 1, 2]);
  expect(run.turnsOf("a")[3].prompt).toContain("Your assignment has changed");
});
