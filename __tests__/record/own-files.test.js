// A workspace may be any folder, and a run touches only the files in it that it made.
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { shellWord } from "../../scripts/util/text.ts";
import { PACKAGE, Scratch } from "../rig/scratch.js";
import { kickoff, plans, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";
import { pluginFiles } from "../switching/plugin-workspace.js";

const PLAN = { goal: "Do the job", tasks: [{ name: "a", type: "worker", scopedGoal: "Do a" }] };

const mine = (folder, names) => Object.fromEntries(names.map((name) => [`${folder}/${name}`, '{ "mine": true }\n']));
const contents = (box, files) => Object.fromEntries(Object.keys(files).map((path) => [path, box.read(path)]));
const listing = (box, folder) => box.sh(`ls -AR ${folder}`);

test("the project's format check passes over a run's files, which git does not see either", async () => {
  const box = new Scratch({ files: { "own.json": "{ }" } });
  await kickoff(box, { _root: plans(["a"]) }, ["--check", "test -e a.txt"]);
  const prettier = shellWord(join(PACKAGE, "node_modules/prettier/bin/prettier.cjs"));
  expect(box.sh(`node ${prettier} --list-different . || true`)).toBe("own.json");
  expect(box.git("status", "--porcelain")).toBe("");
});

test("a run refuses a folder in which its names are taken, names the files and writes nothing", async () => {
  const box = new Scratch();
  const names = [
    ..."events.jsonl state.json settings.json local.json owner.json attention.log report.md report.html".split(" "),
    ..."plans/q3.json handoffs/a.md logs/engine.log inbox/mail.request .gitignore owner.json.lock".split(" "),
  ];
  const files = mine("ops", names);
  box.write({ ...files, "ops/plan.json": PLAN });
  const before = listing(box, "ops");

  const run = await box.cli(["run", "ops", "--agent-command", "true"]);
  const resume = await box.cli(["resume", "ops"]);
  expect([run.code, resume.code, contents(box, files), listing(box, "ops")]).toEqual([2, 2, files, before]);
  for (const name of names.filter((one) => one !== "state.json")) expect(run.stderr).toContain(name);
  expect(run.stderr).toContain(".orchestrate/<name>/");
});

test("the other files beside a plan stay in git's sight, and clean leaves the folder as it was", async () => {
  const box = new Scratch();
  box.write({ ...mine("ops", ["notes.md", "mirror.json"]), "ops/plan.json": PLAN });
  const look = () => box.git("status", "--porcelain", "-uall");
  const before = [listing(box, "ops"), look()];
  expect((await box.cli(["report", "ops"])).code).toBe(0);
  expect((await box.cli(["run", "ops", ...(await scriptedAgent(box)).flags])).code).toBe(0);
  // As a follower that was killed leaves its lock, and a reader its note that Slack was told.
  box.write({ "ops/follower.json": { kind: "engine" }, "ops/logs/slack-gone.json": {} });
  expect(look()).toBe(before[1]);
  for (const time of [1, 2]) expect([time, (await box.cli(["report", "ops", "--html"])).code]).toEqual([time, 0]);

  expect((await box.cli(["clean", "ops"])).code).toBe(0);
  expect([listing(box, "ops"), look()]).toEqual(before);
  expect(box.exists(".git/orchestrate/runs/ops")).toBe(false);
});

test("report writes over no file of the user's, and through no link", async () => {
  const box = new Scratch();
  const files = mine("ops", ["report.md", "page.html"]);
  box.write({ ...files, "ops/plan.json": PLAN });
  box.sh("ln -s page.html ops/report.html");
  for (const flags of [[], ["--html"]])
    expect(await box.cli(["report", "ops", ...flags])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/--stdout/),
    });
  expect(contents(box, files)).toEqual(files);
  box.sh("test -L ops/report.html");
});

test("files added to a kickoff's workspace are not overwritten, published or cleaned", async () => {
  const box = new Scratch();
  const folder = ".orchestrate/job";
  const files = mine(folder, [
    "notes.md",
    "report.md",
    "report.html",
    "attention.log",
    "plans/q3.json",
    "handoffs/notes.md",
    "logs/mine.log",
    "logs/turns/mine.txt",
    "inbox/mail.txt",
  ]);
  const { code } = await kickoff(box, {
    _root: plans(["a"]),
    a(turn) {
      box.write({ ...files, ...mine(folder, ["handoffs/a.md"]) });
      box.write({ [`${folder}/handoffs/a-copy.md`]: box.read(`${folder}/handoffs/_root.md`) });
      turn.write({ "a.txt": "a" });
      return success("The word is PLUM.");
    },
  });
  expect(code).toBe(0);
  expect(box.read(`${folder}/handoffs/a.md`)).toContain("PLUM");
  expect(box.git("ls-tree", "-r", "--name-only", "orch/job/_state").replaceAll("\n", " ")).toBe(
    "events.jsonl handoffs/_audit.md handoffs/_root.md handoffs/a.md plan.json settings.json state.json",
  );

  expect((await box.cli(["clean"])).stdout).toMatch(/kept .*notes\.md: the run did not make it/);
  const kept = { ...files, ...mine(folder, ["handoffs/a.md.yours"]) };
  expect(contents(box, kept)).toEqual(kept);
  expect(box.git("ls-files", "--others").split("\n")).toEqual(
    [...Object.keys(kept), `${folder}/handoffs/a-copy.md`].sort(),
  );
});

test("a link in the place of a run's file or folder is refused, and what it leads to is left alone", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  box.write({ "../outside/journal": "" });
  box.sh("cd .orchestrate/job; ln -s ../../../outside logs; ln -s ../../../outside/journal events.jsonl");
  const { code, stderr } = await runPlan(box, {});
  expect([code, box.sh("ls ../outside; cat ../outside/journal")]).toEqual([2, "journal"]);
  expect(stderr).toMatch(/events\.jsonl, logs/);
});

test("the plugin's workspace is not taken over at the cost of a file of the user's", async () => {
  const box = new Scratch();
  const files = mine(".orchestrate/job", ["settings.json", "local.json"]);
  box.write({ ...pluginFiles([{ name: "a" }, { name: "b", row: { status: "pending" } }]), ...files });
  const { code, stderr } = await box.cli(["cancel", "job", "b"]);
  expect([code, contents(box, files)]).toEqual([2, files]);
  expect(stderr).toMatch(/: local\.json, settings\.json\./);
});

test("a plan or a config that is the user's link stays one, and the edit goes to its file", async () => {
  const box = new Scratch({ files: { "package.json": { scripts: { test: "true" } } } });
  box.write({ "../kept/plan.json": PLAN, "../kept/config.json": '{\n  // Mine\n  "checks": []\n}\n' });
  box.sh("mkdir -p .orchestrate/job; ln -s ../../../kept/plan.json .orchestrate/job/");
  const spawn = (name) => box.cli(["spawn", "job", "--name", name, "--goal", "More"]);
  await spawn("b");
  await runPlan(box, { "*": () => success() });
  await spawn("c");
  expect(JSON.parse(box.read("../kept/plan.json")).tasks.map(({ name }) => name)).toEqual(["a", "b", "c"]);

  box.sh("ln -s ../kept/nothing.json orchestrate.json");
  expect((await box.cli(["init"])).stderr).toContain("is a link to nothing");
  box.sh("ln -sf ../kept/config.json orchestrate.json");
  await box.cli(["init", "--force"]);
  expect(box.read("../kept/config.json")).toMatch(/Mine[^]*npm test/);
  box.sh("test -L orchestrate.json; test -L .orchestrate/job/plan.json");
});

test("a state branch leads nowhere: not through a link in the workspace, nor by the name that it gives", async () => {
  const box = new Scratch();
  const remote = box.addRemote();
  box.writePlan(["a"]);
  await runPlan(box, {}, ["--push"]);
  const other = { cwd: `${box.root}/other` };
  box.sh(`git clone -q ${remote} other; mkdir -p outside other/.orchestrate/job`, box.root);
  box.sh("ln -s ../../../outside .orchestrate/job/handoffs", other.cwd);
  expect([(await box.cli(["resume", "job"], other)).code, box.sh("ls ../outside")]).toEqual([2, ""]);

  box.sh(
    `rm -r .orchestrate; git checkout -q orch/job/_state
    for file in events.jsonl state.json; do sed -E 's#("rootSlug": ?)"job"#\\1"../../../../outside"#' $file > new; mv new $file; done
    git commit -qam Edit; git push -q; git checkout -q main`,
    other.cwd,
  );
  const { code, stderr } = await box.cli(["resume", "job"], other);
  expect([code, box.sh("ls ../outside")]).toEqual([2, ""]);
  expect(stderr).toContain("does not hold this run's record");
});
