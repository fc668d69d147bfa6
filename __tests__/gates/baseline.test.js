import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

test("a check that lacks a withheld variable is explained at the start, and passEnv mends it", async () => {
  const box = new Scratch({ files: { "db.sh": 'seq 500; test -n "$DATABASE_URL"\n' } });
  box.write({ "orchestrate.json": { checks: ["sh db.sh"] } });
  box.writePlan(["a"]);
  const env = { DATABASE_URL: "postgres://app:quince-8812@db.internal/app" };
  const { stderr } = await runPlan(box, {}, [], { env });
  expect(stderr).toMatch(/On the base, the check `sh db.sh` fails.*"passEnv": \["DATABASE_URL"\]/);
  expect(box.state().proof.grade).toBe("unchecked");

  box.write({ "orchestrate.json": { checks: ["sh db.sh"], passEnv: ["DATABASE_URL"] } });
  box.writePlan(["a", "b"]);
  await runPlan(box, {}, ["--reload-config"], { env });
  expect(box.state()).toMatchObject({ proof: { grade: "guarded" }, baseline: { checks: [{ outcome: "passed" }] } });
});
