import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";

test("with no Slack, an agent raises Andon and cannot clear it; it outlasts the engine until a person does", async () => {
  const box = new Scratch();
  box.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
  // It lies across the place where a reason is cut.
  const MY_TOKEN = `begin-${"q".repeat(600)}`;
  const agent = await scriptedAgent(box, {
    async a({ cwd, env, write }) {
      expect((await box.cli(["andon", "raise", "--reason", `The spec holds ${MY_TOKEN}`], { cwd, env })).code).toBe(0);
      const refused = await box.cli(["andon", "clear"], { cwd, env });
      expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("not clear it") });
      write({ "a.txt": "a" });
    },
  });
  const paused = await box.cli(["run", "job", ...agent.flags], { env: { CI: "1", MY_TOKEN } });
  expect(paused.code).toBe(3);
  expect(box.outcomes()).toEqual({ a: "accepted", b: "pending" });
  expect(box.state().andon).toMatchObject({ raisedBy: "a", reason: "The spec holds [redacted]" });

  expect(await box.cli(["andon", "clear", "--workspace", "job", "--note", "Mended"])).toMatchObject({
    code: 0,
    stdout: "",
  });
  expect(box.state().andon).toMatchObject({ cleared: true, clearedBy: "Test", clearNote: "Mended", cords: [] });
  expect((await box.cli(["resume"])).code).toBe(0);
});
