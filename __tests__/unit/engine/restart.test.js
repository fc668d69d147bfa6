import { expect, test } from "@jest/globals";
import { Inbox } from "../../../scripts/store/inbox.ts";
import { replayJournal } from "../../../scripts/store/load.ts";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";

/** A planner, a subplanner, a verifier, a dependency and a conflict, with a check on every landing. */
function busyRun() {
  const tasks = ["a", "b", { name: "v", verifies: "a" }, { name: "sub", type: "subplanner", dependsOn: ["a"] }].map(
    task,
  );
  const addToList = (turn) => (turn.mergeRef ? turn.merge({ list: "both" }) : turn.write({ list: turn.task }));
  return new FakeRun({
    settings: { checks: ["test"] },
    lines: { test: () => true },
    script: {
      _root: (turn) => turn.writePlan({ tasks }),
      sub: (turn) => turn.writePlan({ tasks: [task("c")] }),
      a: addToList,
      b: addToList,
    },
  });
}

test("after a crash at any event, a new engine reaches the same result, and repeats no accepted task", async () => {
  const whole = busyRun();
  expect(await whole.run()).toBe("succeeded");
  expect(whole.resultFiles()).toEqual({ list: "both", "sub.c.txt": "sub.c" });

  for (const { seq } of whole.events().slice(1, -1)) {
    const run = busyRun();
    expect(await run.run({ crashesAt: (event) => event.seq === seq })).toBe("crashed");
    const accepted = run.events("task_accepted").map((event) => event.task);
    const turnsBefore = run.turns.length;

    expect([seq, await run.run(), run.resultFiles()]).toEqual([seq, "succeeded", whole.resultFiles()]);
    expect(run.turns.slice(turnsBefore).filter((turn) => accepted.includes(turn.task))).toEqual([]);
    expect(replayJournal(run.workspace).state).toEqual(run.tree.state);
    const checked = run.ran.map(({ commit }) => commit);
    for (const { commit } of run.events("result_moved")) expect(checked).toContain(commit);
  }
});

test("a decision that was torn by the crash counts for nothing, and is made again", async () => {
  const run = new FakeRun({ tasks: [task("a")] });
  await run.run({ crashesAt: ({ type }) => type === "result_moved" });
  const { fs } = run.workspace;
  const journal = run.workspace.file("events.jsonl");
  fs.write(journal, fs.readText(journal).slice(0, -10));
  expect(run.events("result_moved")).toEqual([]);

  expect(await run.run()).toBe("succeeded");
  expect([run.events("result_moved").length, run.turns.length]).toEqual([1, 1]);
  expect(run.events().filter(({ seq }, index) => seq !== index + 1)).toEqual([]);
});

test("a request that was applied but not yet answered counts once", async () => {
  const run = new FakeRun({});
  run.post({ type: "steer", text: "Keep it small.", by: "tester" });
  expect(await run.run({ crashesAt: ({ type }) => type === "request_applied" })).toBe("crashed");
  const inbox = () => run.workspace.fs.list(run.workspace.file("inbox")).join();
  expect(inbox()).toMatch(/\.request$/);
  await run.run();
  expect(inbox()).toMatch(/^[^,]*\.reply$/);
  expect(run.events("news_added")).toHaveLength(1);
});

test("a request whose answer was written before the crash is not decided again", async () => {
  const run = new FakeRun({ tasks: [task("a")] });
  const id = run.post({ type: "cancel", task: "later", by: "tester" });
  run.on("step", ({ path } = {}) => path?.endsWith(".reply") && run.crash());
  expect(await run.run()).toBe("crashed");
  run.removeAllListeners("step");
  const edited = { goal: "Do the job", tasks: [task("a"), task("later")] };
  run.workspace.fs.write(run.workspace.planFile("_root"), JSON.stringify(edited));
  expect(await run.run()).toBe("succeeded");
  const inbox = new Inbox(run.workspace);
  expect(inbox.takeReply(id)).toMatchObject({
    ok: false,
    message: expect.stringContaining('No task is called "later"'),
  });
  expect(run.workspace.fs.list(inbox.folder)).toEqual([]);
});

test("a subscriber that throws is reported once, and hears no more", async () => {
  const run = new FakeRun({ tasks: [task("a")] });
  let calls = 0;
  const onEvent = () => {
    calls++;
    throw new Error("broken");
  };
  expect(await run.run({ subscribers: [{ name: "The mirror", onEvent }] })).toBe("succeeded");
  expect(calls).toBe(1);
  expect(run.events("attention").map(({ message }) => message)).toEqual([
    "The mirror failed, and the run goes on without it: broken",
  ]);
});
