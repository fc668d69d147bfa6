// Whatever an agent leaves in its clone is saved or sent back, however its turn ends.
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { forever, kickoff, plans, runPlan, scriptedAgent } from "../rig/scripted-agent.js";

const savedRefs = (box) =>
  box.git("for-each-ref", "--format=%(refname)", "refs/orchestrate/job/_saved").split("\n").filter(Boolean);

/** The content of `path` in the first ref that the user was told of for `task`. */
function savedFile(box, task, path) {
  const told = box.state().attention.find(({ message }) => message.startsWith(`${task}: `) && /_saved/.test(message));
  return told && box.git("show", `${/refs\/\S+\w/.exec(told.message)[0]}:${path}`);
}

test("the stash of a worker that crashes is saved, and the user and the planner are told", async () => {
  const box = new Scratch();
  const { agent, stderr } = await kickoff(box, {
    _root: plans(["a"]),
    a(turn) {
      turn.sh("echo older > README.md; git stash -q; echo newer > README.md; git stash -q");
      return { code: 1 };
    },
  });
  box.git("gc", "--quiet", "--prune=now");
  const refs = savedRefs(box);
  expect(refs.map((ref) => box.git("show", `${ref}:README.md`)).sort()).toEqual(["newer", "older"]);
  for (const text of [stderr, agent.of("_root")[1].prompt])
    expect(refs.filter((ref) => text.includes(ref))).toEqual(refs);
});

test("commits and edits off the branch are saved, and what the branch has too is passed over", async () => {
  const box = new Scratch({ files: { "README.md": "", ".gitignore": "", one: "", two: "" } });
  const commit = (text) => `echo ${text} > README.md; git commit -qam ${text}`;
  const lines = {
    side: `git checkout -qb idea; ${commit("side")}; git checkout -q -; git pack-refs --all`,
    detached: `git checkout -q --detach; ${commit("detached")}; git checkout -q orch/job/detached`,
    worktree: "git worktree add -q --detach ../elsewhere; echo worktree > ../elsewhere/README.md",
    clash: `${commit("kept")}; git checkout -q HEAD~; echo clash > README.md`,
    marked: "git update-index --assume-unchanged one; git update-index --skip-worktree two; echo 1 > one; echo 2 > two",
    tidy: `echo x > x; git stash -qu; git stash pop -q; git stash -qu; git stash apply -q; git add x; git commit -qm X
      git commit -q --amend -m Y; git checkout -qb try; echo y > y; git add y; git commit -qm Y; git checkout -q -
      git merge -q --squash try; git tag mine`,
  };
  box.writePlan(Object.keys(lines));
  const { code } = await runPlan(box, { "*": (turn) => void turn.sh(`${lines[turn.task]}; touch ${turn.task}.txt`) });
  const lost = ["side", "detached", "worktree", "clash"];
  expect(lost.map((task) => savedFile(box, task, "README.md"))).toEqual(lost);
  expect(savedRefs(box)).toHaveLength(lost.length);
  expect([code, box.resultFile("one"), box.resultFile("two")]).toEqual([0, "1", "2"]);
});

test("a worker that leaves a rebase unfinished is sent back, and can get at the rest", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  const { code } = await runPlan(box, {
    a(turn) {
      if (turn.number > 1) return void turn.sh(`git checkout ${/commit (\w{12})/.exec(turn.prompt)[1]} -- two`);
      turn.sh("for name in one two; do touch $name; git add $name; git commit -qm $name; done");
      turn.sh("git rebase -q HEAD~2 --exec 'git commit -q --amend -m Reworded && false' || true");
    },
  });
  expect([code, box.resultFiles()]).toEqual([0, ["README.md", "one", "two"]]);
});

test("an ignored file that the task names sends it back, and build output does not", async () => {
  const setup = "mkdir -p gen; touch gen/schema.js";
  const box = new Scratch({
    files: { ".gitignore": "dist\nlib/\nnode_modules\ngen\n", "orchestrate.json": { setup } },
  });
  box.writePlan([
    { name: "a", scopedGoal: "Add `web/lib/money.js`, and use it in web/app.js." },
    {
      name: "b",
      pathsAllowed: ["**"],
      acceptance: ["dist/app.js is built from gen/schema.js and node_modules/x/x.js"],
    },
  ]);
  const { code, agent } = await runPlan(box, {
    a(turn) {
      if (turn.number > 1) return void turn.sh("git add --force web/lib/money.js");
      turn.write({ "web/lib/money.js": "money", "web/app.js": "import './lib/money.js'" });
    },
    b: (turn) => turn.write({ "b.js": "", "dist/app.js": "", "node_modules/x/x.js": "", "lib/b.js": "" }),
  });
  expect([code, agent.of("a").length, agent.of("b").length]).toEqual([0, 2, 1]);
  expect(agent.of("a")[1].prompt).toContain("web/lib/money.js (ignored by `lib/`, .gitignore:2)");
  expect(box.resultFile("web/lib/money.js")).toBe("money");
});

test("a stash and an ignored file are saved when the engine is killed and the task is then cancelled", async () => {
  const box = new Scratch({ files: { "README.md": "", ".gitignore": "lib/\n" } });
  box.writePlan([{ name: "a", pathsAllowed: ["README.md", "web/lib/**"] }]);
  const agent = await scriptedAgent(box, { a: forever });
  const run = box.start(["run", "job", ...agent.flags]);
  (await agent.reaches("a")).sh(
    "echo stashed > README.md; git stash -q; mkdir -p web/lib; echo money > web/lib/money.js",
  );
  run.child.kill("SIGKILL");
  await run.done;
  await box.cli(["cancel", "job", "a"]);
  expect(savedRefs(box)).toHaveLength(2);
  expect(
    box
      .git("grep", "-h", "-e", "stashed", "-e", "money", ...savedRefs(box))
      .split("\n")
      .sort(),
  ).toEqual(["money", "stashed"]);
});
