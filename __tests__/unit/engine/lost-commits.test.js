import { expect, test } from "@jest/globals";
import { despiteLostCommits } from "../../../scripts/engine/lost-commits.ts";
import { GitError } from "../../../scripts/util/errors.ts";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";

const BOTH = { "a.txt": "a", "b.txt": "b" };

/** Runs `git gc --prune=now` at the first step of the engine's at which `isDue`. */
function pruneOnce(run, isDue) {
  run.on("step", function prune() {
    if (isDue() && run.git.prune() > 0) run.off("step", prune);
  });
}

test("every commit is held by the time the journal names it", async () => {
  const run = new FakeRun({
    tasks: [task("a"), task({ name: "v", verifies: "a" }), task({ name: "b", dependsOn: ["a"] })],
  });
  const lost = [];
  run.on("event", ({ type, commit }) => {
    run.git.prune();
    if (commit && !run.git.isWhole(commit)) lost.push(type);
  });
  expect(await run.run()).toBe("succeeded");
  expect([lost, run.turns.length, run.resultFiles()]).toEqual([[], 3, BOTH]);
});

test.each([
  ["fetched again from its agent", true, 1],
  ["done again, at no attempt's cost, if the backend cannot fetch it", false, 2],
])("work that is pruned before it is held is %s", async (_what, restoresWork, turns) => {
  const run = new FakeRun({ tasks: [task({ name: "a", maxAttempts: 1 })], restoresWork });
  pruneOnce(run, () => run.turns[0]?.ending && !run.turns[0].engine);
  expect(await run.run()).toBe("succeeded");
  expect([run.agents.restored.length, run.turns.length]).toEqual([Number(restoresWork), turns]);
  expect(run.resultFiles()).toEqual({ "a.txt": "a" });
});

/** As if someone had deleted the refs whose names match, and then run `git gc`. */
function loseRefs({ git }, pattern) {
  for (const refs of [git.branches, git.refs])
    for (const name of refs.keys()) if (pattern.test(name)) refs.delete(name);
  expect(git.prune()).toBeGreaterThan(0);
}

test("a result whose refs were deleted is landed again, with no task run twice", async () => {
  const run = new FakeRun({ tasks: [task("a"), task({ name: "b", dependsOn: ["a"] })] });
  await run.run({ crashesAt: ({ type }) => type === "result_moved" });
  loseRefs(run, /_result|_landing/);
  expect(await run.run()).toBe("succeeded");
  expect(run.events("commit_rebuilt").map((event) => event.task)).toEqual(["_root"]);
  expect([run.turns.length, run.resultFiles()]).toEqual([2, BOTH]);
});

test.each([
  ["fetched again", true, 1],
  ["sent back", false, 2],
])("work in the gates whose refs were deleted is %s", async (_what, restoresWork, turns) => {
  const run = new FakeRun({ tasks: [task({ name: "a", maxAttempts: 1 })], restoresWork });
  await run.run({ crashesAt: ({ type }) => type === "gates_started" });
  loseRefs(run, /\/a$/);
  expect(await run.run()).toBe("succeeded");
  expect([run.turns.length, run.resultFiles()]).toEqual([turns, { "a.txt": "a" }]);
});

test("gates that lose an object as their task is cancelled do not stop the engine", async () => {
  const run = new FakeRun({ tasks: [task("a")], latency: (kind) => (kind === "git" ? 100 : 0) });
  const patchBetween = run.git.patchBetween.bind(run.git);
  run.git.patchBetween = async (...args) => {
    run.post({ type: "cancel", task: "a", by: "tester" });
    await run.clock.sleep(50);
    run.git.prune();
    return patchBetween(...args);
  };
  expect([await run.run(), run.outcomes()]).toEqual(["failed", { a: "cancelled" }]);
});

test.each([
  ["goes on while work lands between its losses", true, "done"],
  ["gives up after twelve losses in a row", false, "loss 12"],
])("a step %s", async (_what, lands, ending) => {
  const run = { tree: { rows: [] }, commits: { incomplete: async () => new Set() } };
  let losses = 0;
  const step = async () => {
    run.tree.rows.push({ landed: lands });
    if (++losses <= 20) throw new GitError(`loss ${losses}`);
    return "done";
  };
  expect(await despiteLostCommits(run, null, step).catch(({ message }) => message)).toBe(ending);
});
