import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";

test("300 tasks share a bounded pool of clones, and leave none behind", async () => {
  const box = new Scratch();
  box.writePlan(Array.from({ length: 300 }, (_, n) => `t${n}`));
  const command = `echo $PWD >> ${box.root}/clones; echo > $ORCHESTRATE_TASK; echo Status: success`;
  expect((await box.cli(["run", "job", "--agent-command", command, "--max-agents", "300"])).code).toBe(0);
  expect(box.resultFiles()).toHaveLength(301);
  expect(new Set(box.read("../clones").trim().split("\n")).size).toBeLessThanOrEqual(16);
  expect(box.cloneFolders()).toEqual([]);
});
