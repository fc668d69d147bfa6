// A run finds its clones again, and the work in them, whatever has happened around it.
import { renameSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { identify } from "../../scripts/process/identity.ts";
import { openFrozen } from "../release/frozen.js";
import { Scratch, until } from "../rig/scratch.js";
import { forever, scriptedAgent } from "../rig/scripted-agent.js";

const RUNS = "~/orchestrate-clones";

/** Kills the engine while `draft.txt` is only in the worker's clone. */
async function killMidTurn() {
  const box = new Scratch();
  box.writePlan(["a"]);
  const agent = await scriptedAgent(box, {
    a: (turn) => (agent.turns.length === 1 ? forever() : turn.write({ "a.txt": "" })),
  });
  const run = box.start(["run", "job", ...agent.flags]);
  const turn = await agent.reaches("a");
  turn.write({ "draft.txt": "half done" });
  run.child.kill("SIGKILL");
  await run.done;
  return { box, turn };
}

function rename(box) {
  renameSync(box.repo, `${box.root}/renamed`);
  box.repo = `${box.root}/renamed`;
}

test("after a rename, the dead engine's agent is stopped and its file saved; a copy takes neither", async () => {
  const { box, turn } = await killMidTurn();
  box.sh("cp -a repo copy", box.root);
  rename(box);
  expect((await box.cli(["resume", "job"], { cwd: `${box.root}/copy` })).code).toBe(0);
  expect(box.git("-C", "../copy", "ls-tree", "--name-only", "orch/job/_result")).toBe("README.md\na.txt");
  expect(identify(turn.pid)).not.toBeNull();

  expect((await box.cli(["resume", "job"])).code).toBe(0);
  expect([identify(turn.pid), box.resultFiles()]).toEqual([null, ["README.md", "a.txt", "draft.txt"]]);
  expect(box.cloneFolders()).toEqual([]);
});

test("a clone that the release left is found after a rename too", async () => {
  const { box } = await openFrozen("killed");
  rename(box);
  expect((await box.cli(["resume", "job"])).code).toBe(0);
  expect(box.resultFiles()).toContain("draft.txt");
});

test("a clone whose record is truncated is carried on", async () => {
  const { box } = await killMidTurn();
  box.sh(`echo '{"agent": "a-' > $(ls ${RUNS}/*/agent-1-*.record)`);
  expect((await box.cli(["resume", "job"])).code).toBe(0);
  expect(box.resultFiles()).toContain("draft.txt");
});

test("a clone of which no record can be read is kept, and named", async () => {
  const { box } = await killMidTurn();
  box.sh(`for file in ${RUNS}/*/agent-1-*.*; do echo '{"agent": 1}' > $file; done`);
  const { code, stderr } = await box.cli(["resume", "job"]);
  expect([code, stderr]).toEqual([0, expect.stringContaining("was kept at")]);
  expect(box.sh(`cat ${/was kept at (\S+)/.exec(stderr)[1]}/draft.txt`)).toBe("half done");
});

test("a check's clone is used again after its `setup` was cut short", async () => {
  const box = new Scratch();
  const setup = `if test -f a.txt; then touch ${box.repo}/../hangs; sleep 1000; fi`;
  box.writePlan(
    [
      { name: "a", checks: ["true"] },
      { name: "b", checks: [`pwd > ${box.root}/used`] },
    ],
    { setup },
  );
  const agent = await scriptedAgent(box, {
    async b(turn) {
      await box.event({ type: "agent_released", task: "a" });
      const { step } = box.events().findLast(({ step }) => step?.task === "a");
      await box.event({ type: "step_ended", id: step.id });
      turn.write({ "b.txt": "" });
    },
  });
  const run = box.start(["run", "job", ...agent.flags, "--exit-on-all-done"]);
  await until(() => box.exists("../hangs"));
  await box.cli(["cancel", "job", "a"]);
  await run.done;
  expect(box.read("../used")).toMatch(/check-1-\w+\n$/);
});
