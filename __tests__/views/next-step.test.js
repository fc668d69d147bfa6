import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "@jest/globals";
import { shellWord } from "../../scripts/util/text.ts";
import { LAUNCHER, Scratch, until } from "../rig/scratch.js";
import { blocked, forever, plans, runPlan, scriptedAgent } from "../rig/scripted-agent.js";

/** Types one of the next step's commands into a shell, as it stands. */
async function obeyIn(box, kind, index = 0) {
  const { next } = JSON.parse((await box.cli(["status", "--json"])).stdout);
  expect(next.kind).toBe(kind);
  const line = `orchestrate() { node ${shellWord(LAUNCHER)} "$@"; }; ${next.actions.at(index).command}`;
  return promisify(execFile)("sh", ["-c", line], { cwd: box.repo, env: box.env }).catch((error) => error);
}

test("the commands that `status` gives take a run past a dead engine, a cord and a failed task, to its merge", async () => {
  const box = new Scratch();
  let isBlocked = true;
  const agent = await scriptedAgent(box, {
    b: (turn) => (turn.number === 1 ? forever() : isBlocked ? blocked("No key.") : turn.write({ "b.txt": "b\n" })),
  });
  box.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
  const obey = (kind) => obeyIn(box, kind, kind === "merge" ? -1 : 0);

  const run = box.start(["run", "job", ...agent.flags]);
  await agent.reaches("b");
  await box.cli(["andon", "raise", "--reason", "Look first"]);
  run.child.kill("SIGKILL");
  await run.done;
  expect((await obey("resume")).stdout).toMatch(/What failed:\n- b: is blocked: .*No key/);

  isBlocked = false;
  box.git("switch", "orch/job/_result");
  await obey("retry");
  const { commit } = box.state().result;
  const [status, page] = await Promise.all([box.cli(["status"]), box.cli(["report", "--html", "--stdout"])]);
  expect(status.stdout).toContain(`result: refs/orchestrate/job/_result at ${commit.slice(0, 10)}`);
  expect(page.stdout).toContain(`Result <code>refs/orchestrate/job/_result</code> at ${commit.slice(0, 10)}`);
  expect(status.stdout).not.toMatch(/Look first|No key/);

  expect(box.read(".orchestrate/job/report.md")).toMatch(/^# job: succeeded[^]*git merge refs\/orchestrate/);

  box.git("switch", "main");
  box.commit({ "mine.txt": "The base has moved.\n" });
  await obey("merge");
  expect(box.read("b.txt")).toBe("b\n");
  for (const { stdout } of await Promise.all(
    [["status"], ["watch"], ["report", "--stdout"]].map((args) => box.cli(args)),
  ))
    expect(stdout).toContain("Nothing is needed from you. main has the run's work.");
  expect((await box.cli(["status"])).stdout).not.toMatch(/checked out|before you merge/);
});

test("after `ship`, the command moves the base and no other branch, also once the base has new commits", async () => {
  const box = new Scratch();
  box.writePlan(["a", "b"]);
  await runPlan(box, {});
  await box.cli(["ship", "--squash"]);
  const mine = box.commit({ "mine.txt": "The base has moved.\n" });
  box.git("switch", "-c", "feature");
  expect((await obeyIn(box, "merge")).stdout).toContain("1 commit on main");
  await obeyIn(box, "merge");
  expect([box.git("rev-parse", "main^"), box.git("rev-parse", "feature")]).toEqual([mine, mine]);
});

test.each(["kickoff", "run"])("after `%s`, a `setup` that a new commit mends has a command too", async (start) => {
  const box = new Scratch({ files: { "setup.sh": "exit 1\n" } });
  const agent = await scriptedAgent(box, { _root: plans(["a"]) });
  const flags = ["--setup", "sh setup.sh", ...agent.flags];
  if (start === "run") box.writePlan(["a"]);
  const args = start === "run" ? ["run", "job"] : ["kickoff", "Do the job", "--name", "job", "--wait"];
  expect((await box.cli([...args, ...flags])).code).toBe(2);
  box.commit({ "setup.sh": "true\n" });
  await obeyIn(box, "resume", 1);
  expect((await box.cli([...args, ...flags])).stdout).toContain("summary (job): succeeded");
});

test("a follow-up keeps the agent that a flag chose, also after the run was cleaned and restored", async () => {
  const box = new Scratch();
  box.write({ "orchestrate.json": JSON.stringify({ agentCommand: "false" }) });
  const agent = await scriptedAgent(box, { solo: (turn) => turn.write({ [`${agent.turns.length}.txt`]: "x" }) });
  await box.cli(["kickoff", "Do the job", "--name", "job", "--solo", "--wait", ...agent.flags]);
  await box.cli(["clean"]);
  await box.cli(["ship", "job"]);
  expect((await box.cli(["kickoff", "More", "--from", "job", "--solo", "--wait"])).code).toBe(0);
  expect(agent.turns).toHaveLength(2);
});

test("a crashed solo worker is tried again by the first command, and a squash of its work counts as merged", async () => {
  const box = new Scratch();
  const command = `[ $ORCHESTRATE_TURN = 1 ] && exit 1; echo a > a.txt; printf '## Status\\nsuccess\\n'`;
  await box.cli(["kickoff", "Do the job", "--name", "job", "--solo", "--wait", "--agent-command", command]);
  expect((await obeyIn(box, "follow-up")).stdout).toContain("summary (job): succeeded");
  box.commit({ "mine.txt": "The base has moved.\n" });
  expect((await box.cli(["status"])).stdout).toContain("To merge it");
  box.sh("git merge -q --squash orch/job/_result && git commit -qm Squash");
  expect((await box.cli(["status"])).stdout).toContain("main has the run's work.");
  box.commit({ "a.txt": "Work has gone on.\n" });
  expect((await box.cli(["status"])).stdout).toContain("main has the run's work.");
  expect((await box.cli(["wait"])).stdout).not.toContain("conflicts");
  expect(await box.cli(["ship"])).toMatchObject({ code: 0, stdout: expect.stringContaining("Nothing to ship") });
  await box.cli(["clean", "--branches"]);
  expect(box.git("for-each-ref", "refs/heads/orch", "refs/orchestrate")).toBe("");
});

test("once `resume --background` has returned, `wait` follows the run and not its last stop", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, { _root: plans(["a"]) });
  await box.cli(["kickoff", "Do the job", "--name", "job", "--wait", "--setup", "false", ...agent.flags]);
  const resumed = await box.cli(["resume", "job", "--background", "--setup", "true"]);
  expect(resumed).toMatchObject({ code: 0, stderr: expect.stringContaining("goes on in the background") });
  expect((await box.cli(["wait"])).code).toBe(0);
  expect((await box.cli(["resume", "job", "--background"])).stdout).toContain("summary (job): succeeded");
});

test("`wait`, `watch`, `tree` and a run in the foreground each say how to clear a cord", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, { a: forever });
  box.writePlan(["a"]);
  const run = box.start(["run", "job", ...agent.flags]);
  await agent.reaches("a");
  await box.cli(["andon", "raise", "--reason", "Look first"]);
  const expected = /Andon.*Look first\nTo go on: orchestrate andon clear --workspace job\n/;
  for (const { output } of [run, box.start(["wait"]), box.start(["watch"])])
    await until(() => expected.test(output.stdout + output.stderr));
  expect((await box.cli(["tree"])).stdout).toMatch(expected);
  await box.cli(["kill", "job", "-y"]);
});

test("a crash keeps its error in sight, and the words of a blocked task their lines", async () => {
  const box = new Scratch();
  const frames = Array.from({ length: 12 }, (_, index) => `    at step${index} (/opt/agent/lib/steps.js:${index}:1)`);
  const table = "| Key | Set |\n|---|---|\n| A | no |";
  box.write({
    "a.txt": ["Starting. ".repeat(15), "TypeError: the real cause", ...frames].join("\n"),
    "b.txt": blocked(`Keys are missing:\n${table}`),
  });
  box.writePlan(["a", "b"]);
  const command = `cd ${shellWord(box.repo)}; [ $ORCHESTRATE_TASK = b ] && exec cat b.txt; cat a.txt >&2; exit 1`;
  const { stdout } = await box.cli(["run", "job", "--agent-command", command]);
  expect(stdout).toContain(`\n    TypeError: the real cause\n    ${frames[0]}\n`);
  expect(stdout).toContain(`b: is blocked:\n    Keys are missing:\n${table.replace(/^/gm, "    ")}`);
  expect((await box.cli(["status"])).stdout).toMatch(/^failed: a: .*TypeError: the real cause/m);
});

test("a refusal, and a change to Andon, give the command that `status` gives", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, { _root: (turn) => (turn.number === 1 ? blocked("Which?") : forever()) });
  await box.cli(["kickoff", "Do the job", "--name", "job", "--wait", ...agent.flags]);
  const said = async (...args) => (await box.cli(args)).stderr;
  const answer = 'orchestrate steer job "<your answer>"\n';
  const clear = "orchestrate andon clear --workspace job";

  expect(await said("andon", "raise", "--reason", "Look")).toContain(`To answer: ${clear} && ${answer}`);
  for (const refusal of await Promise.all([said("clean", "job"), said("kickoff", "More", "--from", "job")]))
    expect(refusal).toContain(`To answer: ${clear} && ${answer}To end it: orchestrate kill job -y\n`);
  expect(await said("andon", "clear")).toContain(`To answer: ${answer}`);

  await box.cli(["steer", "job", "That one"]);
  await box.cli(["andon", "raise", "--reason", "Look again"]);
  expect(await said("resume", "job")).toMatch(new RegExp(`is being run by process .*\nTo go on: ${clear}\n`));
  await box.cli(["kill", "job", "-y"]);
});
