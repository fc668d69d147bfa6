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
