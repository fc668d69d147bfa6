import { FakeRun } from "../../rig/fakes/fake-run.js";
import { fakeSuite, manifest } from "../../rig/fakes/suite.js";
import { task } from "../../rig/scratch.js";
import { blocked } from "../../rig/scripted-agent.js";

export const A = "test/a.test.js";
export const GREEN = { "package.json": manifest("jest"), [A]: "one: src=1\ntwo: src=2", src: "1 2" };
export const RED = { ...GREEN, src: "1" };
export const LINES = { "npm test": fakeSuite, true: () => true, lint: () => true };

/** One task of a plan, whose worker makes `changes` and, if it is sent back, gives up. */
export async function play(files, changes, { spec, settings, hasPlanner, ...rest } = {}) {
  const tasks = [task({ name: "a", ...spec })];
  const run = new FakeRun({
    tasks: hasPlanner ? undefined : tasks,
    files,
    script: {
      _root: (turn) => (turn.number === 1 ? turn.writePlan({ tasks }) : undefined),
      a: (turn) => (turn.number === 1 ? turn.write(changes) : blocked("No honest way.")),
    },
    settings: { checks: ["npm test"], ...settings },
    lines: LINES,
    ...rest,
  });
  const end = await run.run();
  const { proof } = run.tree.state;
  const findings = proof?.findings.map(({ kind, files }) => `${kind} ${files.join()}`);
  return { run, end, grade: proof?.grade, findings, sentBack: run.turnsOf("a")[1]?.followUp };
}
