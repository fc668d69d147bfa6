import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

test("clones hold LFS files' content, and a new LFS object outlives the clone that made it", async () => {
  const box = new Scratch({ tools: ["git-lfs"] });
  box.sh("git lfs install --local; git lfs track '*.bin'");
  box.commit({ "old.bin": "old content" });
  const config = box.read(".git/config");
  box.writePlan([
    { name: "a", checks: ["grep -q 'new content' new.bin"] },
    { name: "b", dependsOn: ["a"] },
  ]);
  const { code } = await runPlan(box, {
    a: (turn) => turn.write({ "new.bin": turn.read("old.bin").replace("old", "new") }),
    b: (turn) => turn.write({ "copy.txt": turn.read("new.bin") }),
  });
  expect(code).toBe(0);
  expect(box.read(".git/config")).toBe(config);
  expect(box.resultFile("new.bin")).toMatch(/^version .*\noid sha256:/);
  box.git("merge", "--quiet", "orch/job/_result");
  expect([box.read("new.bin"), box.read("copy.txt")]).toEqual(["new content", "new content"]);
});
