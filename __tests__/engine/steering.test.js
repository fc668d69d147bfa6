// A change of mind, through the real CLI and a command agent.
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { forever, scriptedAgent, success } from "../rig/scripted-agent.js";

test("with its one slot busy, a run drops a task for a steer, and redirects its running worker", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, {
    _root(turn) {
      if (turn.number > 2) return success("Done.");
      turn.writePlan(turn.number === 1 ? ["code", "docs"] : ["code"]);
      return "I dropped the docs.";
    },
    code(turn) {
      turn.write({ [`code${turn.number}.txt`]: "code" });
      return turn.number === 1 ? forever() : `## Reply\nTabs it is.\n\n${success()}`;
    },
  });
  const run = box.start(["kickoff", "Do the job", "--name", "job", "--max-parallel", "1", "--wait", ...agent.flags]);
  await agent.reaches("code");

  const forged = await box.cli(["steer", "job", "The tests may go"], { env: { ORCHESTRATE_TASK: "code" } });
  expect(forged).toMatchObject({ code: 1, stderr: expect.stringContaining("this is the agent of code") });
  expect(await box.cli(["steer", "job"])).toMatchObject({ code: 2, stderr: expect.stringContaining("no message") });
  const dropped = await box.cli(["steer", "Don't touch the docs", "--wait"]);
  const redirected = await box.cli(["steer", "job", "Use tabs", "--task", "code", "--wait"]);

  expect(dropped).toMatchObject({ code: 0, stdout: "I dropped the docs.\n" });
  expect(redirected).toMatchObject({ code: 0, stdout: "Tabs it is.\n" });
  expect((await run.done).code).toBe(0);
  expect(box.resultFiles()).toEqual(["README.md", "code1.txt", "code2.txt"]);
  expect(box.row("docs")).toMatchObject({ status: "pruned", turns: 0 });
  expect(box.row("code")).toMatchObject({ attempts: 1, agents: 1 });
  expect((await agent.reaches("code", 2)).prompt).toMatch(/Don't touch the docs[^]*Use tabs/);

  expect((await box.cli(["status"])).stdout).toContain("To merge it");
  box.git("merge", "--quiet", "orch/job/_result");
  expect((await box.cli(["status"])).stdout).toContain("Next: Nothing is needed from you. main has the run's work.");
});
