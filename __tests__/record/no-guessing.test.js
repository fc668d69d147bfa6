// A command that changes a run never guesses which run or task is meant, and drops nothing in silence.
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";

/** Runs that pause with `a` accepted and `docs` pending. */
async function pausedRuns(...slugs) {
  const box = new Scratch();
  const agent = await scriptedAgent(box);
  for (const slug of slugs) {
    box.writePlan(["a", { name: "docs", dependsOn: ["a"], checks: ["test -e docs.txt"] }], {}, slug);
    expect((await box.cli(["run", slug, ...agent.flags, "--max-agents", "1"])).code).toBe(3);
  }
  return box;
}

test("with two unfinished runs, each command asks which, and changes neither", async () => {
  const box = await pausedRuns("one", "two");
  const journals = () => ["one", "two"].map((slug) => box.events(slug));
  const before = journals();
  for (const args of [
    ["kill", "-y"],
    ["resume"],
    ["spawn", "--name", "x", "--goal", "x"],
    ["andon", "raise", "--reason", "x"],
  ])
    expect(await box.cli(args)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("any of these runs: two, one"),
    });
  expect(journals()).toEqual(before);
});

test("a bare `resume` takes the paused run, and never reopens a killed one", async () => {
  const box = await pausedRuns("paused", "killed");
  await box.cli(["kill", "killed", "-y"]);

  expect((await box.cli(["resume", "--max-agents", "9"])).code).toBe(0);
  expect([box.state("paused").status, box.state("killed").status]).toEqual(["succeeded", "cancelled"]);

  await box.cli(["clean", "paused"]);
  expect(await box.cli(["resume"])).toMatchObject({ code: 2, stderr: expect.stringContaining("killed was killed") });
  expect(box.state("killed").status).toBe("cancelled");
});

test("a bare `kill` says which run it has taken, since that need not be the latest", async () => {
  const box = await pausedRuns("older", "latest");
  await box.cli(["kill", "latest", "-y"]);
  expect(await box.cli(["kill", "-y"])).toMatchObject({ code: 0, stderr: expect.stringContaining("run: older") });
});

test("`kill` of a misspelt task is an error, with or without -y", async () => {
  const box = await pausedRuns("job");
  for (const yes of [["-y"], []])
    expect(await box.cli(["kill", "job", "dosc", ...yes])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Did you mean "docs"?'),
    });
});

test("`spawn` refuses the name of a pending task, which keeps its checks", async () => {
  const box = await pausedRuns("job");
  expect(await box.cli(["spawn", "job", "--name", "docs", "--goal", "Something else"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("docs is already pending"),
  });
  expect(box.row("docs").spec.checks).toEqual(["test -e docs.txt"]);
});

test("the flags of `spawn` add to its file's checks and rules", async () => {
  const box = await pausedRuns("job");
  box.write({ "../task.json": { name: "x", type: "worker", scopedGoal: "x", checks: ["one"], pathsForbidden: ["a"] } });
  await box.cli(["spawn", "job", "--file", "../task.json", "--check", "two", "--paths-forbidden", "b"]);
  expect(box.row("x").spec).toMatchObject({ checks: ["one", "two"], pathsForbidden: ["a", "b"] });
});

test.each(["b", "orch/job/b"])("`validate` finds a cycle through the startingRef %s", async (startingRef) => {
  const box = new Scratch();
  box.writePlan([
    { name: "a", startingRef },
    { name: "b", dependsOn: ["a"] },
  ]);
  expect(await box.cli(["validate", "job"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cycle: a -> b -> a"),
  });
});
