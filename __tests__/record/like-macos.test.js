import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { PACKAGE, Scratch } from "../rig/scratch.js";
import { forever, scriptedAgent } from "../rig/scripted-agent.js";

test("with no /proc and no word from fs.watch, `wait` seldom starts ps, and the engine still hears people", async () => {
  const box = new Scratch();
  const env = { NODE_OPTIONS: `--import=${join(PACKAGE, "__tests__/record/like-macos.js")}` };
  const agent = await scriptedAgent(box, { "*": forever });
  box.writePlan(["a"]);
  const engine = box.start(["run", "job", ...agent.flags], { env });
  await agent.reaches("a");

  const waited = await box.cli(["wait", "--max-runtime-sec", "2"], { env: { ...env, PS_LOG: join(box.root, "ps") } });
  expect(waited.code).toBe(100);
  expect(box.read("../ps").length).toBeLessThan(5);

  box.writePlan(["a", "b"]);
  await agent.reaches("b");
  expect(await box.cli(["kill", "-y"], { env })).toMatchObject({ code: 0 });
  expect((await engine.done).stdout).toContain("The run was stopped by Test.");
});
