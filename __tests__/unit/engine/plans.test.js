import { expect, test } from "@jest/globals";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";

test("a planner that mends its refused plan keeps the secret in a check's line, and no log has it", async () => {
  const line = "probe --token s3cret-value";
  const drafts = [{ tasks: [task("a")], checks: [line], mistake: true }, { mistake: undefined }];
  const run = new FakeRun({
    secrets: ["s3cret-value"],
    lines: { [line]: () => true },
    script: { _root: (turn) => turn.writePlan(drafts[turn.number - 1]) },
  });
  expect(await run.run()).toBe("succeeded");
  expect(new Set(run.ran.map((one) => one.line))).toEqual(new Set([line]));
  const holders = [...run.workspace.fs.files].filter(([, text]) => text.includes("s3cret-value"));
  expect(holders.map(([path]) => path.split("/").at(-1)).sort()).toEqual(["local.json", "plan.json"]);
});

test("a check that is added while a landing's checks run guards that landing too", async () => {
  const run = new FakeRun({
    tasks: [task({ name: "a", maxAttempts: 1 })],
    settings: { checks: ["slow"] },
    lines: { slow: () => run.clock.sleep(60_000), added: (files) => !files["a.txt"] },
  });
  const edited = { goal: "Do the job", checks: ["added"], tasks: [task({ name: "a", maxAttempts: 1 })] };
  run.clock.after(1000, () => run.workspace.fs.write(run.workspace.planFile("_root"), JSON.stringify(edited)));
  expect(await run.run()).toBe("failed");
  expect([run.outcomes(), run.resultFiles()]).toEqual([{ a: "rejected" }, {}]);
});

/** Runs `first` and then b, which is blocked; then points b at the base, and adds `more`. */
async function redirected(first, b, more = []) {
  const blockedOnce = (turn) => {
    if (!b.readonly) turn.write({ [`b${turn.number}.txt`]: "b" });
    return turn.number === 1 ? "## Status\nblocked\n" : undefined;
  };
  const tasks = [task(first), task({ name: "b", dependsOn: ["a"], ...b })];
  const run = new FakeRun({ tasks, script: { b: blockedOnce } });
  expect(await run.run()).toBe("failed");
  const edited = { goal: "Do the job", tasks: [tasks[0], { ...tasks[1], startingRef: "main" }, ...more] };
  run.workspace.fs.write(run.workspace.planFile("_root"), JSON.stringify(edited));
  await run.run();
  return run;
}

test("a task that is given another startingRef drops its own work, and none that has landed", async () => {
  const run = await redirected("a", {});
  expect(run.resultFiles()).toEqual({ "a.txt": "a", "b2.txt": "b" });
});

test("a task is not moved off another's work that may yet land", async () => {
  const run = await redirected({ name: "a", integrate: false }, { startingRef: "a" });
  expect(run.tree.row("b")).toMatchObject({ status: "error", note: expect.stringContaining("shares work with a") });
});

test("a task that starts from a read-only one that was moved deletes no landed work", async () => {
  const run = await redirected("a", { readonly: true }, [task({ name: "c", startingRef: "b" })]);
  expect(run.turnsOf("b")[1].files).toEqual({});
  expect(run.resultFiles()).toEqual({ "a.txt": "a", "c.txt": "c" });
});

/** Kills the engine after the planner has added a, and before plan.json has it. Then a person edits that file. */
async function editedWhileBehind(tasks) {
  const run = new FakeRun({
    script: { _root: (turn) => (turn.number === 1 ? turn.writePlan({ tasks: [task("a")] }) : undefined) },
  });
  await run.run({ crashesAt: ({ type }) => type === "plan_changed" });
  const { fs } = run.workspace;
  const file = run.workspace.planFile("_root");
  expect(JSON.parse(fs.readText(file)).tasks).toEqual([]);
  fs.write(file, JSON.stringify({ goal: "Do the job", tasks }));
  await run.run();
  return { run, names: JSON.parse(fs.readText(file)).tasks.map(({ name }) => name) };
}

test("an edit of a plan file that a crash left behind keeps the planner's new tasks", async () => {
  const { run, names } = await editedWhileBehind([task("mine")]);
  expect([run.outcomes(), names]).toEqual([{ a: "accepted", mine: "accepted" }, ["a", "mine"]]);
});

test("each invalid version of a plan file is kept", async () => {
  const halfSaved = ["{ first", "{ second"];
  const run = new FakeRun({
    script: {
      _root(turn) {
        if (turn.number > 2) return;
        run.workspace.fs.write(file, halfSaved[turn.number - 1]);
        turn.writePlan({ tasks: ["a", "b"].slice(0, turn.number).map(task) });
      },
    },
  });
  const file = run.workspace.planFile("_root");
  await run.run();
  expect([".invalid", ".invalid-2"].map((ending) => run.workspace.fs.readText(file + ending))).toEqual(halfSaved);
});
