import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "@jest/globals";
import { shellWord } from "../../scripts/util/text.ts";
import { LAUNCHER, Scratch } from "../rig/scratch.js";
import { blocked, forever, scriptedAgent } from "../rig/scripted-agent.js";

test("the commands that `status` gives take a run past a dead engine, a cord and a failed task, to its merge", async () => {
  const box = new Scratch();
  let isBlocked = true;
  const agent = await scriptedAgent(box, {
    b: (turn) => (turn.number === 1 ? forever() : isBlocked ? blocked("No key.") : turn.write({ "b.txt": "b\n" })),
  });
  box.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
  /** Types the command, as it stands, into a shell. */
  const obey = async (kind) => {
    const { next } = JSON.parse((await box.cli(["status", "--json"])).stdout);
    expect(next.kind).toBe(kind);
    const line = `orchestrate() { node ${shellWord(LAUNCHER)} "$@"; }; ${next.actions.at(kind === "merge" ? -1 : 0).command}`;
    return promisify(execFile)("sh", ["-c", line], { cwd: box.repo, env: box.env }).catch((error) => error);
  };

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
