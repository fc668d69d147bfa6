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
  expect(run.ran.map((one) => one.line)).toEqual([line]);
  const holders = [...run.workspace.fs.files].filter(([, text]) => text.includes("s3cret-value"));
  expect(holders.map(([path]) => path.split("/").at(-1)).sort()).toEqual(["local.json", "plan.json"]);
});
