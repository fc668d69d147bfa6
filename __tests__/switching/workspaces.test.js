import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { runPlan, verdict } from "../rig/scripted-agent.js";
import { FOLDER, inTheCloud, pluginFiles } from "./plugin-workspace.js";

const turnsOf = (agent) => agent.turns.map(({ task }) => task).sort();
const work = (box) => box.resultFiles().filter((file) => file !== "README.md");

test("the reading commands show the plugin's workspace in its own shapes, and change no byte", async () => {
  const at = "2020-01-01T12:00:00.000Z";
  const files = pluginFiles(
    [
      { name: "a", row: { branch: "Pushed to `cursor/a`", attempts: 2, trackerRef: "X-1", prNumber: 7 } },
      { name: "b", dependsOn: ["a"], row: { status: "running", slackRendered: { emoji: "x", summary: "y" } } },
      { name: "extra", stray: true, row: { status: "error", adHoc: true, failureMode: "oom" } },
      { name: "new", row: null },
    ],
    {
      attention: [{ at, message: "b: slow" }],
      andon: { lastCheckedAt: at, raisedAt: at, raisedBy: "U1", reason: "no" },
    },
  );
  const box = new Scratch({ files });
  const commands = [["status"], ["tree", FOLDER], ["list", "job", "--json"], ["handoff", FOLDER, "a"], ["runs"]];
  const results = await Promise.all([...commands, ["prompt", "job", "b"]].map((args) => box.cli(args)));
  expect(results.map(({ code, stderr }) => [code, stderr])).toEqual(Array(6).fill([0, ""]));
  const [status, tree, list, handoff, runs, prompt] = results.map(({ stdout }) => stdout);

  expect(status.split("\n").slice(0, 2)).toEqual([
    "orchestrate[job]: 1 error, 1 handed-off, 1 pending, 1 running, 1 attention",
    `ANDON raised by U1 at ${at}: no`,
  ]);
  expect(tree.replace(/ +/g, " ").trimEnd().split("\n")).toEqual([
    `>> ANDON ACTIVE (raised ${at})`,
    "job/ (4 tasks)",
    "├─ a worker handed-off Pushed to `cursor/a` bc-a / run-a attempts=2",
    "├─ b worker running orch/job/b bc-b / run-b deps: a",
    "├─ extra worker error orch/job/extra bc-extra / run-extra [ad-hoc]",
    "└─ new worker pending orch/job/new",
  ]);
  const rows = files[`${FOLDER}/state.json`].tasks.map(({ trackerRef: _a, slackRendered: _b, ...row }) => row);
  expect(JSON.parse(list)).toMatchObject([...rows, { name: "new", status: "pending" }]);
  expect(handoff).toBe(files[`${FOLDER}/handoffs/a.md`]);
  expect(runs).toMatch(/job +paused +0\/4/);
  expect(prompt).toMatch(/## Status\nsuccess[^]*Do b/);
  expect(box.git("status", "--porcelain", "--ignored")).toBe("");
});

test("a state.json that an agent wrote by hand is refused with each place and cause, and left alone", async () => {
  const state = '{\n  "phase": "done",\n  "tasks": [\n    { "name": "a", "status": "done" }\n  ]\n}\n';
  const box = new Scratch({ files: { ...pluginFiles([{ name: "a" }]), [`${FOLDER}/state.json`]: state } });
  for (const { code, stderr } of await Promise.all([box.cli(["status"]), runPlan(box)])) {
    expect(code).toBe(2);
    expect(stderr).toMatch(
      /state\.json:1:1: "rootSlug" is missing[^]*:2:3: phase: unknown key[^]*:4:5: tasks\[0\]: "type" is missing[^]*:4:30: tasks\[0\]\.status: "done" is not allowed[^]*move it away/,
    );
  }
  expect(box.git("status", "--porcelain", "--ignored")).toBe("");
});

test("run carries on a committed workspace: what was handed off is checked and landed, and not done again", async () => {
  const passes = verdict("unit-test-verified");
  const files = pluginFiles([
    { name: "b", dependsOn: ["a"], startingRef: "orch/job/a", pathsAllowed: ["b.txt"] },
    { name: "a", pathsAllowed: ["a.txt"], row: { verification: "unit-test-verified" } },
    { name: "check-a", verifies: "a", handoff: passes },
    { name: "prose", row: { branch: "From `main`, pushed `cursor/prose-1f` (see the PR)" } },
    { name: "merge-both", dependsOn: ["b", "prose"] },
    { name: "check-all", verifies: "b", dependsOn: ["prose"], handoff: passes },
    { name: "sub", type: "subplanner", pathsAllowed: ["sub.txt"] },
    { name: "merged" },
    { name: "answer", handoff: "## Status\nsuccess\n\n## Branch\n(no branch)\n" },
    { name: "spawned", stray: true, row: { adHoc: true } },
    { name: "next", startingRef: "orch/job/both", row: { status: "pending" } },
  ]);
  const box = new Scratch({ files });
  inTheCloud(
    box,
    box.addRemote(),
    `work orch/job/merged main merged.txt; work main orch/job/merged later.txt
     work orch/job/a main a.txt; work orch/job/b orch/job/a b.txt; work cursor/prose-1f main prose.txt
     git merge -q --no-edit orch/job/b; git push -q origin HEAD:refs/heads/orch/job/both
     work orch/job/sub main sub.txt; work orch/job/sub HEAD .orchestrate/sub/state.json; work orch/job/spawned main spawned.txt`,
  );
  const before = box.read(`${FOLDER}/state.json`);
  const { code, stderr, agent } = await runPlan(box, {}, ["--root"]);

  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining("Taking over 11 tasks") });
  expect(turnsOf(agent)).toEqual(["next"]);
  expect(new Set(Object.values(box.outcomes()))).toEqual(new Set(["accepted"]));
  expect(box.git("diff", "--name-only", "main", "orch/job/_result").split("\n")).toEqual(
    ["a", "b", "later", "merged", "next", "prose", "spawned", "sub"].map((name) => `${name}.txt`),
  );
  expect(box.git("show", "orch/job/next:prose.txt")).toBe("cursor/prose-1f");
  expect(box.row("a")).toMatchObject({ agentId: "bc-a", attempts: 1, verification: "unit-test-verified" });
  expect(box.read(`${FOLDER}/state.plugin.json`)).toBe(before);
  expect(box.git("status", "--porcelain")).toBe(` M ${FOLDER}/state.json`);
});

test("the plugin's handoffs are claims: what fails a gate or a verifier goes back, and the rest needs a decision", async () => {
  const box = new Scratch();
  box.write(
    pluginFiles([
      { name: "wide", pathsAllowed: ["wide.txt"] },
      { name: "wrong" },
      { name: "judge", verifies: "wrong", handoff: verdict("verifier-failed", "It says PLUM.") },
      { name: "half", handoff: "## Status\npartial\n" },
      { name: "after-half", dependsOn: ["half"] },
      { name: "gone" },
      { name: "lost", row: { status: "running", runId: null } },
      { name: "live", row: { status: "running" } },
    ]),
  );
  inTheCloud(
    box,
    box.addRemote(),
    `work orch/job/wide main outside.txt; work orch/job/wrong main wrong.txt
     work orch/job/half main half.txt; work orch/job/after-half HEAD after.txt`,
  );
  const refused = await runPlan(box);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/at work on live[^]*--backend cursor/) });
  expect(box.exists(`${FOLDER}/events.jsonl`)).toBe(false);

  const script = { wide: (turn) => void turn.sh("mv outside.txt wide.txt") };
  const { code, stdout, agent } = await runPlan(box, script, ["--backend", "local"]);
  expect(code).toBe(1);
  expect(turnsOf(agent)).toEqual(["judge", "wide", "wrong"]);
  expect(agent.of("wide")[0].prompt).toContain("outside.txt");
  expect(agent.of("wrong")[0].prompt).toContain("It says PLUM.");
  expect(work(box)).toEqual(["wide.txt", "wrong.txt"]);
  expect(box.outcomes()).toMatchObject({ half: "blocked", gone: "blocked", lost: "error", live: "error" });
  expect(stdout).toContain("waits for half");
  expect(box.read(`${FOLDER}/attention.log`)).toMatch(/"orch\/job\/gone" is gone[^]*cursor\.com\/agents\/bc-live/);
});

test("respawn works on the plugin's workspace before any run, and the task goes on from its branch", async () => {
  const box = new Scratch();
  box.write(
    pluginFiles([
      { name: "a", row: { status: "error" } },
      { name: "check", verifies: "a", row: { status: "pruned" } },
    ]),
  );
  inTheCloud(box, box.addRemote(), "work orch/job/a main begun.txt");
  box.write({ [`${FOLDER}/comment-retry-queue.json`]: [{ body: "Unsent" }] });
  expect(await box.cli(["respawn", FOLDER, "a", "--cascade", "--source", "self-planner"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^respawned a \(prev attempts=1\)\n {2}\+ cascaded: check\n/),
    stderr: expect.stringContaining("comment-retry-queue.json will not be sent"),
  });
  expect((await runPlan(box)).code).toBe(0);
  expect(work(box)).toEqual(["a.txt", "begun.txt"]);
});

test("a plan with the plugin's habits runs: merge tasks, planned branches as refs, a verifier of several", async () => {
  const box = new Scratch();
  const { [`${FOLDER}/plan.json`]: plan } = pluginFiles([
    { name: "a" },
    { name: "b", startingRef: "orch/job/a" },
    { name: "merge-core", dependsOn: ["a", "b"] },
    { name: "top", startingRef: "orch/job/core" },
    { name: "check", verifies: "a", dependsOn: ["b", "top"] },
  ]);
  box.write({ [`${FOLDER}/plan.json`]: plan });
  const { code, agent } = await runPlan(box, {
    "merge-core": (turn) => void turn.sh("git merge orch/job/a && git merge orch/job/b"),
  });
  expect(code).toBe(0);
  expect(agent.turns.map(({ task }) => task)).toEqual(["a", "b", "merge-core", "top", "check"]);
  expect(box.row("top").startingRef).toBe("orch/job/merge-core");
  expect(work(box)).toEqual(["a.txt", "b.txt", "top.txt"]);

  // As after cloning a repository that tracks state.json.
  box.sh(`rm -r ${FOLDER}/events.jsonl .git/orchestrate`);
  const [status, again] = await Promise.all([box.cli(["status"]), runPlan(box)]);
  expect(status.stdout).toContain("tasks: 5 accepted");
  expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining("its events.jsonl is missing") });
});
