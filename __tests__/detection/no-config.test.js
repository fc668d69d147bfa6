import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { blocked, plans, scriptedAgent } from "../rig/scripted-agent.js";

const project = {
  "package.json": { scripts: { lint: "eslint --fix .", test: "node test.js" } },
  "sum.js": "exports.sum = (a, b) => a + b;\n",
  "test.js": "require('assert').equal(require('./sum.js').sum(1, 2), 3);\n",
  ".gitignore": "*.local\n",
};
const worktrees = (...steps) => ({ ".cursor/worktrees.json": { "setup-worktree": steps } });

test("with no config the project's own tests gate, the run says so, and a tracked list of files waits for consent", async () => {
  const box = new Scratch({ files: { ...project, ".worktreeinclude": "notes.local\n" }, tools: ["npm"] });
  box.write({ "notes.local": "private\n" });
  const seen = [];
  const agent = await scriptedAgent(box, {
    good: (turn) => void (seen.push(turn.sh("ls").includes("notes.local")), turn.write({ "good.txt": "x" })),
    bad: (turn) => (agent.of("bad").length > 1 ? blocked("No.") : turn.write({ "sum.js": "exports.sum = (\n" })),
  });
  box.writePlan(["good", "bad"]);
  const { code, stderr } = await box.cli(["run", "job", ...agent.flags]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/Guessed from the repository.*\n {2}check: npm test\nPassed over: `npm run lint`, which rew/);
  expect(stderr).toContain("Clones do not get notes.local");
  expect(agent.of("bad")[1].prompt).toContain("SyntaxError");
  expect(box.outcomes()).toMatchObject({ good: "accepted", bad: "blocked" });
  expect(box.state().settings).toMatchObject({ checks: ["npm test"], guessed: ["checks"] });

  box.write({ "orchestrate.json": { checks: [] } });
  box.writePlan(["good"], {}, "again");
  expect((await box.cli(["run", "again", "--trust", ...agent.flags])).code).toBe(0);
  expect(box.state("again").settings).toMatchObject({ checks: [], guessed: ["copy"] });
  expect(seen).toEqual([false, true]);
});

test("the root planner is told of a guessed setup, and its own replaces that", async () => {
  const box = new Scratch({ files: worktrees("exit 7") });
  const agent = await scriptedAgent(box, {
    _root: plans([{ name: "a", checks: ["test -f ready"] }], { setup: "touch ready" }),
  });
  expect((await box.cli(["kickoff", "Go", "--name", "job", "--wait", ...agent.flags])).code).toBe(0);
  expect(agent.of("_root")[0].prompt).toMatch(/guessed from the repository[^]*exit 7/);
});

test("a guessed setup that fails says so, and --setup goes on with another", async () => {
  const box = new Scratch({ files: worktrees("exit 7") });
  const agent = await scriptedAgent(box);
  box.writePlan(["a"]);
  const { code, stdout, stderr } = await box.cli(["run", "job", ...agent.flags]);
  expect(code).toBe(2);
  expect(stdout + stderr).toMatch(/only a guess[^]*To go on: orchestrate resume job --setup/);
  expect((await box.cli(["resume", "job", "--setup", ""])).code).toBe(0);
});
