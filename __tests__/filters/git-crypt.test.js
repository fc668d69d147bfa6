import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

test("in a repository that git-crypt has unlocked, agents and checks see plain text and commits hold none", async () => {
  const box = new Scratch({ tools: ["git-crypt"] });
  box.sh("git-crypt init");
  box.commit({ ".gitattributes": "*.secret filter=git-crypt diff=git-crypt\n", "old.secret": "old words" });
  box.writePlan([
    { name: "a", pathsAllowed: ["new.secret"], checks: ["grep -q 'new words' new.secret"] },
    { name: "b", dependsOn: ["a"] },
  ]);

  const { code, stdout, stderr } = await runPlan(box, {
    a: (turn) => turn.write({ "new.secret": turn.read("old.secret").replace("old", "new") }),
    b(turn) {
      box.sh("git-crypt init --key-name stray", turn.cwd);
      return turn.write({ "length.txt": String(turn.read("new.secret").length) });
    },
  });

  expect({ code, stdout, stderr }).toMatchObject({ code: 0 });
  expect(box.resultFile("new.secret")).toMatch(/^\0GITCRYPT\0/);
  expect(box.read(".orchestrate/job/logs/turns/a/1/diff.patch")).toMatch(/new.secret differ\n$/);
  expect(box.sh("ls .git/git-crypt/keys")).toBe("default");
  box.git("merge", "--quiet", "orch/job/_result");
  expect([box.read("new.secret"), box.read("length.txt")]).toEqual(["new words", "9"]);
});
