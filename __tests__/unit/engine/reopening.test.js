import { describe, expect, test } from "@jest/globals";
import { mergeTask, reopening } from "../../../scripts/model/own-tasks.ts";
import { replayJournal } from "../../../scripts/store/load.ts";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { fakeSuite, manifest } from "../../rig/fakes/suite.js";
import { task } from "../../rig/scratch.js";
import { blocked } from "../../rig/scripted-agent.js";

const OLD = "test/old.test.js";
const NEW = "test/new.test.js";
const FILES = { "package.json": manifest("jest"), [OLD]: "one: src=1\ntwo: src=2", src: "1 2", list: "" };

function newRun({ script, settings, ...rest } = {}) {
  return new FakeRun({
    files: FILES,
    settings: { checks: ["npm test"], protect: ["LICENSE"], ...settings },
    lines: { "npm test": fakeSuite },
    script: {
      _root: (turn) => (turn.number === 1 ? turn.writePlan({ tasks: [task("a")] }) : undefined),
      a: (turn) => turn.write({ feature: "3", list: "a", [NEW]: "three: feature=3\nuses: src=2" }),
      ...script,
    },
    ...rest,
  });
}

/** The base with `changes`, as a merge. */
function movedBase(run, changes, more) {
  const commit = run.git.commit([run.tree.state.base.commit], changes);
  run.git.branches.set("main", commit);
  return { commit, what: "the new commits of main", base: { ref: "main", commit, head: commit }, ...more };
}

async function reopened(changes, options) {
  const run = newRun(options);
  expect(await run.run()).toBe("succeeded");
  const merge = movedBase(run, changes, { isOptional: true });
  await run.write((tree) => reopening(tree, { merges: [merge] }));
  return Object.assign(run, { merge, turnsBefore: run.turns.length });
}

const turnsSince = (run) => run.turns.slice(run.turnsBefore).map((turn) => turn.task);

describe("a moved base", () => {
  test.each([
    ["removes a test and changes the config", { [OLD]: "one: src=1", "package.json": manifest("jest --ci") }],
    ["changes a protected file and a CI file", { LICENSE: "new", ".github/workflows/ci.yml": "on: push" }],
    ["is red by itself", { "test/broken.test.js": "broken: src=9" }],
  ])("that %s lands with no agent and no finding, and is the run's base from then on", async (_what, changes) => {
    const run = await reopened(changes);
    expect(await run.run()).toBe("succeeded");
    expect(turnsSince(run)).toEqual([]);
    expect(run.resultFiles()).toMatchObject({ ...changes, feature: "3" });
    expect(run.tree.state).toMatchObject({ base: run.merge.base, proof: { findings: [] } });
    expect(run.events("baseline_measured")).toHaveLength(2);
    expect(run.tree.state.tested.commit).toBe(run.tree.root.commit);
  });

  test("that conflicts is repaired, and only the repair is judged and audited", async () => {
    const changes = { list: "theirs", LICENSE: "new", [OLD]: "one: src=1" };
    const run = await reopened(changes, { script: { "_merge-1": (turn) => turn.merge({ list: "a theirs" }) } });
    expect(await run.run()).toBe("succeeded");
    expect(turnsSince(run)).toEqual(["_merge-1", "_audit"]);
    expect(run.turnsOf("_merge-1")[0].prompt).toContain("holds the new commits of main");
    expect(run.turnsOf("_audit")[1].prompt).not.toContain("b/LICENSE");
    expect(run.tree.row("_merge-1").changes.paths).toEqual(["list"]);
    expect(run.resultFiles()).toMatchObject({ ...changes, list: "a theirs" });
    expect(run.tree.state.proof).toMatchObject({ grade: "proven", findings: [] });
  });

  test("that breaks the run's work is repaired, but not by dropping a test of either side", async () => {
    const tries = [
      { "test/theirs.test.js": null },
      { [NEW]: "uses: src=2", feature: "4" },
      { [NEW]: "three: feature=3\nuses: src=2", feature: "3 4" },
    ];
    const theirs = { "test/theirs.test.js": "four: feature=4" };
    const repair = (turn) => turn.write({ ...theirs, ...tries[turn.number - 1] });
    const run = await reopened({ ...theirs, other: "1" }, { script: { "_merge-1": repair } });
    // The test fails on the base alone, and so would be excused, unless the check must pass.
    run.settings.requiredChecks = ["npm test"];
    expect(await run.run()).toBe("succeeded");
    const [first, second, third] = run.turnsOf("_merge-1").map((turn) => turn.followUp ?? turn.prompt);
    expect(first).toContain("a check fails on the two together");
    expect(second).toContain("theirs.test.js > four");
    expect(third).toContain("new.test.js > three");
    expect(run.resultFiles().feature).toBe("3 4");
  });

  test("whose conflict in a test is settled by dropping a line gives a finding", async () => {
    const repair = (turn) => turn.merge({ [NEW]: "three: feature=3\nuses: src=2\ntheirs: src=" });
    const run = await reopened({ [NEW]: "theirs: src=1" }, { script: { "_merge-1": repair } });
    expect(await run.run()).toBe("succeeded");
    expect(run.tree.state.proof.findings).toMatchObject([{ kind: "test-changed", task: "_merge-1", files: [NEW] }]);
  });

  test("is not taken for merged by an agent that has thrown it away", async () => {
    const repair = (turn) => void (turn.commit = run.tree.state.result.commit);
    const run = await reopened({ list: "theirs", other: "1" }, { script: { "_merge-1": repair } });
    const { result, base } = structuredClone(run.tree.state);
    await run.run();
    expect(run.tree.state).toMatchObject({ result, base });
    expect(run.turnsOf("_merge-1")[1].prompt).toContain(`does not contain ${run.merge.commit}`);
  });

  test.each([
    ["the base's", { list: "a", other: null }, "other"],
    ["the run's", { list: "theirs", notes: null }, "notes"],
  ])("whose repair throws all %s work away is sent back", async (_whose, files, lost) => {
    const repair = (turn) => turn.merge(files);
    const a = (turn) => turn.write({ list: "a", notes: "ours" });
    const run = await reopened({ list: "theirs", other: "1" }, { script: { a, "_merge-1": repair } });
    const { result, base } = structuredClone(run.tree.state);
    await run.run();
    expect(run.tree.state).toMatchObject({ result, base });
    expect(run.turnsOf("_merge-1")[1].prompt).toContain(`Put back its changes, also to: ${lost}`);
  });

  test("whose repair undoes what one side did to a file gives a finding", async () => {
    const repair = (turn) => turn.merge({ list: "a theirs", other: null, notes: null });
    const a = (turn) => turn.write({ list: "a", notes: "ours" });
    const run = await reopened({ list: "theirs", other: "1" }, { script: { a, "_merge-1": repair } });
    expect(await run.run()).toBe("succeeded");
    const findings = [{ kind: "one-sided", task: "_merge-1", files: ["notes", "other"] }];
    expect(run.tree.state.proof).toMatchObject({ grade: "review", findings });
  });

  test("that cannot be repaired leaves the run as it was", async () => {
    const run = await reopened({ list: "theirs" }, { script: { "_merge-1": () => blocked("They disagree.") } });
    const { result, base } = structuredClone(run.tree.state);
    expect(await run.run()).toBe("succeeded");
    expect(turnsSince(run)).toEqual(["_merge-1"]);
    expect(run.tree.state).toMatchObject({ result, base, proof: { grade: "proven", findings: [] } });
    expect(run.outcomes()["_merge-1"]).toBe("blocked");
  });

  test("is merged once, whatever event the engine dies after", async () => {
    const play = () =>
      reopened({ list: "theirs" }, { script: { "_merge-1": (turn) => turn.merge({ list: "a theirs" }) } });
    const whole = await play();
    const from = whole.events().length;
    await whole.run();
    for (const { seq } of whole.events().slice(from, -1)) {
      const run = await play();
      expect(await run.run({ crashesAt: (event) => event.seq === seq })).toBe("crashed");
      expect([seq, await run.run(), run.resultFiles()]).toEqual([seq, "succeeded", whole.resultFiles()]);
      expect(run.events("result_moved")).toHaveLength(2);
      expect(replayJournal(run.workspace).state).toEqual(run.tree.state);
    }
  });
});

test("a merge that a new run needs comes before its planner, and fails the run until it is repaired", async () => {
  const repair = (turn) => (turn.number === 1 ? blocked("No.") : turn.write({ src: "1 2 5" }));
  const run = newRun({ script: { "_merge-1": repair }, settings: { requiredChecks: ["npm test"] } });
  const { commit } = movedBase(run, { src: "5" });
  await run.write((tree) => [mergeTask(tree, { commit, what: "the earlier run's result" })]);
  expect(await run.run()).toBe("failed");
  expect(run.tree.state.stop.message).toContain("the earlier run's result could not be merged");
  expect(run.turnsOf("_root")).toEqual([]);
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("_root")[0].files.src).toBe("1 2 5");
});

describe("news", () => {
  test("reaches the planner after the merges, and needs no new task", async () => {
    const run = newRun();
    await run.run();
    const merges = [movedBase(run, { other: "1" })];
    await run.write((tree) => reopening(tree, { merges, news: "CI is red." }));
    expect(await run.run()).toBe("succeeded");
    const turns = run.turnsOf("_root").slice(2);
    expect(turns).toMatchObject([{ files: { other: "1" }, prompt: expect.stringContaining("CI is red.") }]);
  });

  test("becomes a worker's task where no agent plans", async () => {
    const run = newRun({ tasks: [task("a")] });
    await run.run();
    await run.write((tree) => reopening(tree, { news: "CI is red." }));
    expect(await run.run()).toBe("succeeded");
    expect(run.turnsOf("_repair-1")[0].prompt).toContain("CI is red.");
    expect(run.resultFiles()["_repair-1.txt"]).toBeDefined();
  });
});

test("a planner with no memory is told why the run was reopened in each turn of that round, and once", async () => {
  const _root = (turn) => turn.writePlan({ tasks: (turn.number < 3 ? ["a"] : ["a", "b"]).map(task) });
  const run = newRun({ script: { _root } });
  expect(await run.run()).toBe("succeeded");
  await run.write((tree) => reopening(tree, { news: "CI has failed" }));
  expect(await run.run()).toBe("succeeded");
  expect(run.turnsOf("_root").map(({ prompt }) => prompt.split("CI has failed").length - 1)).toEqual([0, 0, 1, 1]);
});
