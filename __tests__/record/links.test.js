// Nothing that a run writes or deletes in a clone reaches the user's files through a link.
import { expect, test } from "@jest/globals";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { kickoff, plans, runPlan } from "../rig/scripted-agent.js";

const CHAIN = ["a", { name: "b", dependsOn: ["a"] }];

/** Each file below `folders`, with its inode and content. */
const snapshot = (box, ...folders) =>
  box.sh(`for file in $(grep -rl '' ${folders.join(" ")} | sort); do ls -i $file; cat $file; done`, box.root);

function withOutsideData(config) {
  const box = new Scratch({ files: { ".gitignore": "fixtures\n", "orchestrate.json": { copy: ["data/fixtures"] } } });
  writeFiles(box.root, { "outside/fixtures/rows.csv": "precious\n" });
  box.commit({ "orchestrate.json": { copy: ["data/fixtures"], ...config?.(box) } });
  return box;
}

test.each([
  ["tracked", null, "git add data; git commit -qm Link"],
  ["made by setup", (box) => ({ setup: `rm -rf data; ln -s ${box.root}/outside data` }), "true"],
])("a `copy` entry behind a link that is %s leaves the original alone", async (_how, config, line) => {
  const box = withOutsideData(config);
  box.sh(`ln -s ${box.root}/outside data; ${line}`);
  const before = snapshot(box, "outside");
  box.writePlan(["a"], { checks: ["grep -q precious data/fixtures/rows.csv"] });
  const { code } = await runPlan(box, {}, ["--trust"]);
  expect([snapshot(box, "outside"), code]).toEqual([before, 0]);
});

test("a `copy` entry behind a link that shows other files is refused, with the cause", async () => {
  const box = withOutsideData();
  box.sh(`ln -s ${box.root}/outside data; git add data; git commit -qm Link; rm data`);
  box.write({ "data/fixtures/rows.csv": "other\n" });
  const before = snapshot(box, "outside");
  box.writePlan(["a"]);
  await runPlan(box, {}, ["--trust"]);
  expect(snapshot(box, "outside")).toBe(before);
  expect(box.row("a").note).toMatch(/data\/fixtures cannot be copied.* data is a link/);
});

test("a planner's file is not written through a link", async () => {
  const box = new Scratch();
  writeFiles(box.root, { "outside/plan.json": "mine\n" });
  box.sh(`ln -s ${box.root}/outside .orchestrate; git add -A; git commit -qm Link; rm .orchestrate`);
  const { code } = await kickoff(box, { _root: plans(["a"]) });
  expect([box.read("../outside/plan.json"), code]).toEqual(["mine\n", 0]);
});

/** A second repository of the user's, with staged, unstaged and untracked work. */
function withVictim(box) {
  box.sh(
    "git clone -q repo victim; cd victim; echo 1 > staged; git add staged; echo 2 > loose; echo 3 >> README.md",
    box.root,
  );
  return `${box.root}/victim`;
}

const TRICKS = {
  folder: 'cd ..; rm -rf "$OLDPWD"; ln -s $V "$OLDPWD"',
  "git-link": "rm -rf .git; ln -s $V/.git .git",
  "git-file": 'rm -rf .git; echo "gitdir: $V/.git" > .git',
  inside: "rm -rf .git/info .git/index; ln -s $V/.git/info $V/.git/index .git",
  worktree: "git config core.worktree $V",
  index: 'ln -sf $V/.git/index "$PWD.index"',
};

test("no link or pointer that an agent leaves in its clone leads the engine's git elsewhere", async () => {
  const box = new Scratch({ files: { "README.md": "", "orchestrate.json": { setup: "touch made" } } });
  const victim = withVictim(box);
  // As with a repository that was made by `git clone --shared`.
  box.sh(`echo ${box.repo}/.git/objects > ${victim}/.git/objects/info/alternates`);
  const before = snapshot(box, "victim");
  box.writePlan([...Object.keys(TRICKS), "last"]);
  const trick = (turn) => void turn.sh(`V=${victim}; touch ${turn.task}; ${TRICKS[turn.task] ?? ""}`);
  await runPlan(box, { "*": trick }, ["--max-parallel", "1", "--exit-on-all-done"]);
  expect(snapshot(box, "victim")).toBe(before);
  expect(box.git("diff", "--name-only", "main", "orch/job/_result").split("\n")).toEqual(
    [...Object.keys(TRICKS).slice(1), "last"].sort(),
  );
  expect(box.row("folder").note).toMatch(/its clone, \S+, was deleted/);
});

test("a submodule that points at another repository is neither committed in, reset nor cleaned", async () => {
  const box = new Scratch();
  box.sh("git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ../lib lib; git commit -qm Lib");
  box.sh("git clone -q lib victim; cd victim; echo 1 > staged; git add staged; echo 2 > loose", box.root);
  const before = snapshot(box, "victim");
  const point = `echo "gitdir: ${box.root}/victim/.git" > lib/.git`;
  box.writePlan(CHAIN, { checks: [`test -f lib/README.md && ${point}`] });
  const { code } = await runPlan(box, { a: (turn) => void turn.sh(`touch a.txt; ${point}`) });
  expect([snapshot(box, "victim"), code]).toEqual([before, 0]);
});
