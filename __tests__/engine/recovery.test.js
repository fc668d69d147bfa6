import { spawn } from "node:child_process";
import { appendFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { identify } from "../../scripts/process/identity.ts";
import { LAUNCHER, onCleanup, Scratch, until } from "../rig/scratch.js";
import { forever, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";

async function stopMidway(signal) {
  const box = new Scratch();
  box.writePlan(["done", { name: "a", dependsOn: ["done"] }]);
  const agent = await scriptedAgent(box, {
    a(turn) {
      if (turn.number > 1) return success(turn.read("committed.txt") + turn.read("loose.txt"));
      turn.sh("echo 1 > committed.txt; git add -A; git commit -qm One; echo 2 > loose.txt; touch .git/index.lock");
      return forever();
    },
  });
  const run = box.start(["run", "job", ...agent.flags]);
  const turn = await agent.reaches("a");
  run.child.kill(signal);
  return { box, agent, turn, ...(await run.done) };
}

function bystander(box) {
  const child = spawn(join(box.bin, "sleep"), ["1000"], { detached: true, stdio: "ignore" });
  onCleanup(() => child.kill("SIGKILL"));
  return child.pid;
}

test.each(["SIGINT", "SIGTERM"])("%s saves the work, stops the agent and says how to resume", async (signal) => {
  const { box, turn, code, stdout } = await stopMidway(signal);
  expect(code).toBe(130);
  expect(stdout).toContain("orchestrate resume job");
  expect(identify(turn.pid)).toBeNull();
  expect(box.git("show", "orch/job/a:loose.txt")).toBe("2");
  expect((await box.cli(["resume"])).code).toBe(0);
});

test("after kill -9, resume stops the leftover agent, keeps its edits, and touches no process that reused a pid", async () => {
  const { box, agent, turn } = await stopMidway("SIGKILL");
  expect(identify(turn.pid)).not.toBeNull();
  expect((await box.cli(["wait"])).code).toBe(130);

  // As if a recorded program had ended and another had taken its pid.
  const reused = bystander(box);
  const records = box.sh("echo ~/orchestrate-clones/*/processes");
  const { started } = identify(process.pid);
  writeFileSync(join(records, crypto.randomUUID()), `1 ${started}\n${reused} ${started}\n`);
  appendFileSync(join(box.repo, ".orchestrate/job/events.jsonl"), '{"seq":999,"type":"task_acc');
  box.write({ ".orchestrate/job/state.json": '{"version": 1, "tas' });
  expect(await box.cli(["status"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Its engine is gone"),
    stderr: expect.stringContaining("state.json is damaged"),
  });

  expect((await box.cli(["resume"])).code).toBe(0);
  expect([identify(turn.pid), identify(reused)?.pid]).toEqual([null, reused]);
  expect(box.resultFiles()).toEqual(["README.md", "committed.txt", "done.txt", "loose.txt"]);
  expect(agent.of("done")).toHaveLength(1);
  expect(agent.of("a")[1].prompt).toContain("Your turn was stopped");
  expect(box.row("a").attempts).toBe(1);
});

test("a task cancelled after its engine died has its agent stopped at once, and its edits saved", async () => {
  const { box, turn } = await stopMidway("SIGKILL");
  expect((await box.cli(["cancel", "job", "a"])).code).toBe(0);
  expect(identify(turn.pid)).toBeNull();
  expect(box.git("show", "orch/job/a:loose.txt")).toBe("2");
});

test.each(["result_moved", "task_accepted"])(
  "an engine that died right after writing %s lands the task exactly once",
  async (type) => {
    const box = new Scratch();
    box.writePlan(["a"]);
    const { agent } = await runPlan(box, {});
    const lines = box.read(".orchestrate/job/events.jsonl").split("\n");
    const kept = lines.slice(0, lines.findIndex((line) => line.includes(`"type":"${type}"`)) + 1);
    box.write({ ".orchestrate/job/events.jsonl": `${kept.join("\n")}\n` });
    box.sh("git update-ref refs/heads/orch/job/_result main; git update-ref refs/orchestrate/job/_result main");
    expect((await box.cli(["resume"])).code).toBe(0);
    expect(agent.turns).toHaveLength(1);
    expect(box.git("log", "--merges", "--format=%s", "orch/job/_result")).toBe("Land a");
  },
);

test("an agent's children neither survive nor delay it, and a process of the same name is untouched", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  const unrelated = bystander(box);
  // macOS has no setsid.
  const inNewSession = `node -e 'child_process.spawn(process.argv[1], process.argv.slice(2), { detached: true, stdio: "inherit" })'`;
  const child = (how) => `${how} sh -c 'trap "" TERM; echo > ${box.root}/pids/$$; exec sleep 1000' &`;
  const command = `mkdir ${box.root}/pids; ${child("")} ${child(inNewSession)} ${child("env -u ORCHESTRATE_PROCESS")}
    until test $(ls ${box.root}/pids | wc -l) = 3; do sleep 0.02; done; touch a.txt; echo 'Status: success'`;
  expect((await box.cli(["run", "job", "--agent-command", command])).code).toBe(0);
  expect(readdirSync(join(box.root, "pids")).map((pid) => identify(Number(pid)))).toEqual([null, null, null]);
  expect(identify(unrelated)).not.toBeNull();
});

test("an agent that ignores SIGTERM is still stopped, and --max-runtime-sec exits 100", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  const command = `trap "" TERM; echo $$ > pid; sleep 1000`;
  const run = box.start(["run", "job", "--agent-command", command]);
  const pid = Number(await until(() => box.sh("cat ~/orchestrate-clones/*/agent-1-*/pid 2>/dev/null || true")));
  run.child.kill("SIGINT");
  await run.done;
  expect(identify(pid)).toBeNull();
  expect((await box.cli(["run", "job", "--max-runtime-sec", "1", "--agent-command", "sleep 1000"])).code).toBe(100);
});

test("a write that the disk refuses gives a clear message and a run that resumes", async () => {
  const box = new Scratch();
  const names = Array.from({ length: 12 }, (_, n) => `t${n}`);
  box.writePlan(names);
  // A limit on file size makes the journal's appends fail as a full disk does, and needs no mount.
  const command = `touch $ORCHESTRATE_TASK; echo Status: success`;
  const output = box.sh(`ulimit -f 16; node '${LAUNCHER}' run job --agent-command '${command}' 2>&1 || echo "exit $?"`);
  expect(output).toMatch(/disk is full[^]*Free some space[^]*resume[^]*exit 3$/);
  expect(output).not.toMatch(/\n\s+at /);
  expect((await box.cli(["resume"])).code).toBe(0);
  expect(box.resultFiles()).toHaveLength(13);
});

test("a run outlives `git clean -x`, both while it is live and once it has stopped", async () => {
  const box = new Scratch();
  box.writePlan(["done", { name: "a", dependsOn: ["done"] }, { name: "last", dependsOn: ["a"] }]);
  const agent = await scriptedAgent(box, {
    a(turn) {
      if (turn.number > 1) return success("Kept the draft.");
      turn.write({ "draft.txt": "half" });
      return forever();
    },
  });
  const run = box.start(["run", "job", "--max-agents", "2", ...agent.flags]);
  await agent.reaches("a");
  // Git fails if the engine writes a snapshot, or puts the workspace back, in a folder that git is still emptying.
  onCleanup(() => run.child.kill("SIGCONT"));
  run.child.kill("SIGSTOP");
  box.git("clean", "-fdxq");
  run.child.kill("SIGCONT");
  const live = await run.done;
  expect(live).toMatchObject({ code: 3, stderr: expect.stringMatching(/was deleted during the run[^]*resume job/) });
  expect(box.git("status", "--porcelain")).toBe("");
  expect((await box.cli(["resume"])).stdout).toContain("--max-agents");

  box.git("clean", "-fdxq");
  expect((await box.cli(["resume", "job", "--max-agents", "3"])).code).toBe(0);
  expect(box.resultFiles()).toEqual(["README.md", "done.txt", "draft.txt", "last.txt"]);
  expect(agent.turns.map(({ task }) => task)).toEqual(["done", "a", "a", "last"]);
  expect(agent.of("last")[0].prompt).toContain("Kept the draft.");
});

test("deleting logs/ does not stop a run", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  const { code } = await runPlan(box, {
    a: (turn) => void turn.sh(`touch a; rm -r ${box.repo}/.orchestrate/job/logs`),
  });
  expect(code).toBe(0);
});

test("a restored run is refused each time, until a setting that held a secret is given again", async () => {
  const box = new Scratch();
  box.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
  const [check, env] = [["--check", "test a-long-secret"], { DEPLOY_TOKEN: "a-long-secret" }];
  expect((await runPlan(box, {}, [...check, "--max-agents", "1"], { env })).code).toBe(3);
  box.sh("git clean -fdxq; rm -r .git/orchestrate");

  const resume = (...flags) => box.cli(["resume", "job", "--max-agents", "2", ...flags], { env });
  const refusal = { code: 2, stderr: expect.stringContaining("came without theirs: requiredChecks") };
  expect([await resume(), await resume()]).toMatchObject([refusal, refusal]);
  expect((await resume(...check, "--trust")).code).toBe(0);
});

test("after a reboot, which leaves no process and no temporary file, resume keeps the agent's edits", async () => {
  const { box, turn } = await stopMidway("SIGKILL");
  process.kill(turn.pid, "SIGKILL");
  await turn.ended;
  box.sh('rm -rf "$TMPDIR"; mkdir "$TMPDIR"');

  expect((await box.cli(["resume"])).code).toBe(0);
  expect(box.resultFiles()).toEqual(["README.md", "committed.txt", "done.txt", "loose.txt"]);
});
