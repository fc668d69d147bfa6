// Where a follow-up starts, on real git, after each way in which a user may have taken a run's work.
import { expect, test } from "@jest/globals";
import { Git } from "../../scripts/git/git.ts";
import { mergeTrees } from "../../scripts/git/history.ts";
import { startOn } from "../../scripts/runs/earlier-work.ts";
import { Scratch } from "../rig/scratch.js";

const README = "# Project\n\nIntro\n\nUsage\n";
const API = { "api.js": "export const limit = 1;\n" };
const DOCS = { "README.md": `${README}\nSee the API.\n`, "dö cs.md": "The API\n" };

/** Lands `tasks` on `from` as the engine does, and leaves the result on the branch `run`. */
function runOn(box, run, from, tasks) {
  box.git("checkout", "-qb", run, from);
  const start = box.git("rev-parse", "HEAD");
  for (const [name, files] of Object.entries(tasks)) {
    box.git("checkout", "-qb", name);
    box.commit(files, "work of turn 1");
    box.sh(`git checkout -q ${run} && git merge -q --no-ff -m "Land ${name}" ${name}`);
  }
  box.git("checkout", "-q", "main");
  return { run, from: start, to: box.git("rev-parse", run) };
}

async function follow(box, ...layers) {
  const git = new Git({ folder: box.repo, env: box.env });
  const base = layers[0].from;
  const start = await startOn(git, box.git("rev-parse", "HEAD"), { layers, tip: layers.at(-1).to, base });
  return {
    changes: box
      .git("-c", "core.quotePath=false", "diff", "--name-only", "HEAD", start.commit)
      .split("\n")
      .filter(Boolean),
    commits: Number(box.git("rev-list", "--count", `HEAD..${start.commit}`)),
    conflicts: start.toMerge ? (await mergeTrees(git, start.commit, start.toMerge)).conflicts : [],
    leftOut: start.decided.flatMap(({ leftOut }) => [...leftOut].map(([task, paths]) => `${task}: ${paths.join()}`)),
  };
}

const AS_IT_IS = { changes: [], commits: 0, conflicts: [], leftOut: [] };
const NO_DOCS = { ...AS_IT_IS, leftOut: ["docs: README.md,dö cs.md"] };
const ALL = ["README.md", "api.js", "dö cs.md"];
const squash = "git merge -q --squash first";
const rewrite = "echo 'export const max = 5;' > api.js && git commit -qam Rewrite";

test("a follow-up brings in the earlier work only if the user has taken none of it", async () => {
  const box = new Scratch({ files: { "README.md": README } });
  const first = runOn(box, "first", "main", { api: API, docs: DOCS });
  const moved = box.commit({ "today.txt": "today" });
  const cases = {
    true: { ...AS_IT_IS, changes: ALL, commits: 5 },
    "git merge -q --no-edit first": AS_IT_IS,
    [`${squash} && git commit -qm All`]: AS_IT_IS,
    [`${squash} && git commit -qm All && ${rewrite}`]: AS_IT_IS,
    [`${squash} && git commit -qm All && git mv api.js lib.js && git commit -qm Move`]: AS_IT_IS,
    "git rebase -q main first^0 && git checkout -qB main": AS_IT_IS,
    [`${squash} && git restore -SW README.md d*.md && git commit -qm Part`]: NO_DOCS,
    [`git cherry-pick api && ${rewrite}`]: NO_DOCS,
    "git merge -q --no-edit api": NO_DOCS,
    "git merge -q --no-edit first && git revert --no-edit docs": NO_DOCS,
    "git checkout first -- README.md && git commit -qm File": {
      ...AS_IT_IS,
      leftOut: ["api: api.js", "docs: dö cs.md"],
    },
    "echo other > api.js && git add . && git commit -qm Shipped -m 'Orchestrate-Run: first'": {
      ...AS_IT_IS,
      leftOut: ["api: api.js", ...NO_DOCS.leftOut],
    },
    "echo other > api.js && git add . && git commit -qm Mine -m 'Orchestrate-Run: first-2'": {
      ...AS_IT_IS,
      conflicts: ["api.js"],
    },
    // The commit that the run stood on is no longer the user's.
    "git checkout -q --orphan new && git commit -qm New && git checkout -qB main": {
      ...AS_IT_IS,
      changes: ALL,
      commits: 1,
    },
  };
  for (const [line, expected] of Object.entries(cases)) {
    box.sh(`git reset -q --hard ${moved} && ${line}`);
    expect({ line, ...(await follow(box, first)) }).toEqual({ line, ...expected });
  }
});

test("in a chain, the runs above the last one that was taken are carried, and nothing below them", async () => {
  const box = new Scratch({ files: { "README.md": README } });
  const first = runOn(box, "first", "main", { api: API, docs: DOCS });
  const second = runOn(box, "second", "first", { limit: { "api.js": "export const limit = 2;\n" } });
  const third = runOn(box, "third", "second", { cli: { "cli.js": "run();\n" } });
  const chain = () => follow(box, first, second, third);
  expect(await chain()).toEqual({ ...AS_IT_IS, changes: ["README.md", "api.js", "cli.js", "dö cs.md"], commits: 8 });
  box.sh("git cherry-pick api");
  expect(await chain()).toEqual({ ...NO_DOCS, changes: ["api.js", "cli.js"], commits: 1 });
  box.sh(rewrite);
  expect(await chain()).toMatchObject({ changes: [], conflicts: ["api.js"], leftOut: NO_DOCS.leftOut });
  box.sh("git reset -q --hard HEAD^ && git cherry-pick limit");
  expect(await chain()).toEqual({ ...NO_DOCS, changes: ["cli.js"], commits: 1 });
});

test("work that an earlier follow-up left behind is not undone if the user takes it after all", async () => {
  const box = new Scratch({ files: { "README.md": README } });
  runOn(box, "first", "main", { docs: DOCS });
  const second = runOn(box, "second", "first", { api: API });
  const third = runOn(box, "third", "second", { cli: { "cli.js": "run();\n" } });
  // The fourth began without the first's work, which the user had refused.
  const head = box.git("rev-parse", "main");
  box.sh("git checkout -qb carried && git checkout third -- api.js cli.js && git commit -qm Carry");
  const fourth = runOn(box, "fourth", "carried", { more: { "more.js": "more();\n" } });
  box.sh("git cherry-pick docs api");
  const git = new Git({ folder: box.repo, env: box.env });
  const work = { layers: [second, third, fourth], tip: fourth.to, base: head };
  const { commit } = await startOn(git, box.git("rev-parse", "HEAD"), work);
  expect(box.git("diff", "--name-status", "HEAD", commit)).toBe("A\tcli.js\nA\tmore.js");
});
