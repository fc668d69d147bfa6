// Cloud agents can push to any branch. What they put on a scope's branch must not pass for the engine's work.
import { expect, test } from "@jest/globals";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { Remote } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";
import { plans, success } from "../rig/scripted-agent.js";

test("what a subplanner's repair worker pushes to the scope's branch lands only through the gates", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const repairs = [];
  const cloud = await cursorCloud(box, {
    a: (turn) => cloud.reaches("sub.x").then(() => turn.write({ "shared.txt": "a\n" })),
    "sub.x": (turn) => box.event({ type: "task_accepted", task: "a" }).then(() => turn.write({ "shared.txt": "x\n" })),
    sub(turn) {
      if (turn.type !== "worker") return plans(["x"])(turn);
      repairs.push(turn);
      turn.sh(`git merge ${turn.mergeRef} || true`);
      turn.write({ "shared.txt": "a\nx\n", "forbidden.txt": "unjudged\n" });
      return success();
    },
  });
  box.writePlan(["a", { name: "sub", type: "subplanner", pathsAllowed: ["shared.txt"], maxAttempts: 1 }]);
  const isRefused = async () => {
    expect((await cloud.cli(["run", "job", "--exit-on-all-done"])).code).toBe(1);
    expect(box.row("sub")).toMatchObject({ outcome: "rejected", note: expect.stringContaining("forbidden.txt") });
    expect(remote.files("orch/job/sub")).toContain("forbidden.txt");
    expect(remote.files("orch/job/_result")).toEqual(["README.md", "shared.txt"]);
    expect(remote.git("show", "orch/job/_result:shared.txt")).toBe("a");
  };
  await isRefused();
  expect(repairs).toHaveLength(1);

  // The repair is now part of the scope's result, from which the new planner starts.
  expect((await cloud.cli(["respawn", "job", "sub"])).code).toBe(0);
  await isRefused();
});

test("a commit that an agent pushed onto the result gets no pull request, and no other clone is told to merge it", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  box.git("remote", "set-url", "origin", "git@github.com:acme/shop.git");
  for (const address of ["git@github.com:acme/shop.git", "https://github.com/acme/shop"])
    box.git("config", "--global", "--add", `url.${remote.path}.insteadOf`, address);
  const cloud = await cursorCloud(box, {
    _root(turn) {
      if (turn.number === 1) return turn.writePlan(["a"]);
      turn.write({ "unjudged.txt": "mine\n" });
      turn.pushTo("orch/job/_result");
    },
  });
  const { code, stdout } = await cloud.cli(["kickoff", "Do the job", "--name", "job", "--wait", "--pr"]);

  expect(code).toBe(0);
  expect(remote.files("orch/job/_result")).toContain("unjudged.txt");
  expect(stdout).not.toContain("/compare/");
  expect(box.read(".orchestrate/job/attention.log")).toMatch(
    /Cursor reports a push to orch\/job\/_result[^]*No pull request was opened .* has not checked/,
  );
  for (const command of ["wait", "pull"]) {
    const cwd = remote.clone(command);
    box.sh(/To merge it: (.*)/.exec((await box.cli([command], { cwd })).stdout)[1], cwd);
    expect(box.sh("ls *.txt; git ls-tree --name-only orch/job/_result", cwd)).toBe("a.txt\nREADME.md\na.txt");
  }
});
