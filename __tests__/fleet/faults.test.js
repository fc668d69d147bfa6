import { chmodSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { onCleanup, signal, until, writeFiles } from "../rig/scratch.js";
import { forever, plans } from "../rig/scripted-agent.js";
import { DevServer, Fleet, sharedServer, succeeds } from "./fleet.js";

const server = sharedServer();
const QUICK_DEATH = { ORCHESTRATE_RUNNER_SILENCE_MS: "10000" };

function commit(turn, files) {
  turn.write(files);
  turn.sh("git add --all && git commit --quiet -m Work");
}

test("a nested goal on three runners outlives one of them and its engine", async () => {
  const go = signal();
  const fleet = await Fleet.of(server, {
    _root: plans([{ name: "part", type: "subplanner" }, "steady", { name: "last", dependsOn: ["part", "steady"] }]),
    part: plans(["quick", { name: "moved", dependsOn: ["quick"] }, { name: "check", verifies: "moved" }]),
    async steady(turn) {
      await go.opened;
      turn.write({ "steady.txt": "steady\n" });
    },
    "part.moved"(turn) {
      if (agent.of("part.moved").length > 1) return turn.write({ "second.txt": turn.read("first.txt") });
      commit(turn, { "first.txt": "pushed in time\n" });
      turn.write({ "unpushed.txt": "dies with the machine\n" });
      return forever();
    },
  });
  const { box, agent } = fleet;
  Object.assign(fleet.env, QUICK_DEATH);
  await Promise.all(["one", "two", "three"].map((name) => fleet.runner(name, { slots: 1 })));
  const engine = fleet.engine("kickoff", "Do the job", "--name", "job", "--wait");

  const [first] = await Promise.all([agent.reaches("part.moved"), agent.reaches("steady")]);
  await fleet.pushed("part.moved/1/1/1_work");
  fleet.runners[first.env.RUNNER].child.kill("SIGKILL");
  engine.child.kill("SIGKILL");
  await engine.done;

  // Both turns end while the run has no engine.
  const second = await agent.reaches("part.moved", 2);
  go.open();
  await Promise.all([fleet.pushed("part.moved/1/1/2_answer"), fleet.pushed("steady/1/1/1_answer")]);
  await succeeds(fleet.engine("resume", "job"));

  expect(second.env.RUNNER).not.toBe(first.env.RUNNER);
  expect(second.prompt).toContain("Your turn was stopped");
  const files = ["README.md", "first.txt", "last.txt", "part.quick.txt", "second.txt", "steady.txt"];
  expect(box.resultFiles()).toEqual(files);
  const turns = ["steady", "part.quick", "part.moved", "part.check", "last"].map((id) => agent.of(id).length);
  expect(turns).toEqual([1, 1, 2, 1, 1]);
  expect(box.row("part.moved")).toMatchObject({ outcome: "accepted", turns: 1, attempts: 1 });
  expect(box.row("part.moved").agentId).toBe(`part.moved-1@${second.env.RUNNER}`);
  expect(new Set(agent.turns.map(({ env }) => env.RUNNER)).size).toBe(3);
  expect(fleet.turnBranches()).toEqual([]);

  // The killed runner's agent is stopped by the next runner on its machine.
  await fleet.runner("again", { machine: first.env.RUNNER });
  await first.ended;
});

test("a runner whose turns have moved stops its agents, and what it pushes late does not land", async () => {
  const go = signal();
  const fleet = await Fleet.of(server, {
    async a(turn) {
      if (turn.env.RUNNER === "old") return turn.write({ "late.txt": "late\n" });
      await go.opened;
      turn.write({ "a.txt": "a\n" });
    },
    b: (turn) => (turn.env.RUNNER === "old" ? forever() : turn.write({ "b.txt": "b\n" })),
  });
  const { box, agent } = fleet;
  // The remote holds up the first try's answer until that try has been replaced.
  const release = join(box.root, "release");
  const hook = `#!/bin/sh\ngrep -q /1_answer || exit 0\ntouch held\nuntil [ -e '${release}' ]; do sleep 0.1; done\n`;
  writeFiles(fleet.remote, { "hooks/pre-receive": hook });
  chmodSync(join(fleet.remote, "hooks/pre-receive"), 0o755);
  Object.assign(fleet.env, QUICK_DEATH);
  const old = await fleet.runner("old");
  box.writePlan(["a", "b"]);
  const engine = fleet.engine("run", "job");
  await until(() => box.exists("../remote.git/held"));
  const stale = await agent.reaches("b");
  old.child.kill("SIGSTOP");
  onCleanup(() => old.child.kill("SIGCONT"));

  await fleet.runner("new");
  await Promise.all([agent.reaches("a", 2), agent.reaches("b", 2)]);
  writeFiles(box.root, { release: "" });
  old.child.kill("SIGCONT");
  await fleet.pushed("a/1/1/1_answer");
  expect(fleet.remoteGit("show", "orch/job/_turns/a/1/1/1_answer^:late.txt")).toBe("late");
  await Promise.all([old.prints(/a, turn 1: finished/), stale.ended]);
  go.open();

  await succeeds(engine);
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "b.txt"]);
});

test("a runner that is stopped hands its turn on with every edit, and a cancelled turn keeps its own", async () => {
  const fleet = await Fleet.of(server, {
    a(turn) {
      turn.write({ [`${turn.env.RUNNER}.txt`]: "uncommitted\n" });
      turn.spend({ costUsd: 0.25 });
      return forever();
    },
  });
  const { box, agent } = fleet;
  const leaving = await fleet.runner("one");
  box.writePlan(["a"]);
  const engine = fleet.engine("run", "job");
  const first = await agent.reaches("a");
  leaving.child.kill("SIGTERM");
  expect((await leaving.done).code).toBe(0);
  await first.ended;

  await until(async () => /No runner is polling/.test(await fleet.status()));
  await fleet.runner("two");
  const second = await agent.reaches("a", 2);
  await until(async () => !/No runner is polling/.test(await fleet.status()));
  expect((await box.cli(["cancel", "job", "a"])).code).toBe(0);
  await Promise.all([second.ended, engine.done]);

  expect(box.git("ls-tree", "--name-only", "orch/job/a").split("\n")).toEqual(["README.md", "one.txt", "two.txt"]);
  expect(box.row("a")).toMatchObject({ status: "cancelled", turns: 1, usage: { costUsd: 0.5 } });
  expect(box.resultFiles()).toEqual(["README.md"]);
});

test("a finished turn does not run again when the server forgets it", async () => {
  const own = new DevServer();
  await own.start();
  onCleanup(() => own.stop());
  const go = signal();
  const fleet = await Fleet.of(own, {
    async a(turn) {
      await go.opened;
      turn.write({ "a.txt": "a\n" });
    },
  });
  const { box, agent } = fleet;
  const runner = await fleet.runner("one");
  box.writePlan(["a"]);
  const engine = fleet.engine("run", "job");
  await agent.reaches("a");
  engine.child.kill("SIGSTOP");
  onCleanup(() => engine.child.kill("SIGCONT"));
  go.open();
  await runner.prints(/a, turn 1: finished/);
  await own.stop();
  engine.child.kill("SIGCONT");
  await until(async () => /Temporal at .* is failing/.test(await fleet.status()));
  await runner.prints(/Temporal at .*retried/);
  await own.start();

  await succeeds(engine);
  expect(agent.of("a")).toHaveLength(1);
  expect(box.resultFiles()).toEqual(["README.md", "a.txt"]);
});

test("an answer waits for a remote that is away, and one that the remote refuses is kept on the runner", async () => {
  const go = signal();
  const fleet = await Fleet.of(server, {
    async a(turn) {
      await go.opened;
      turn.write({ "a.txt": "a\n" });
    },
  });
  const { box, agent } = fleet;
  writeFiles(fleet.remote, {
    "hooks/update": '#!/bin/sh\ncase "$1" in */refused/*_answer) echo "too big"; exit 1;; esac\n',
  });
  chmodSync(join(fleet.remote, "hooks/update"), 0o755);
  const runner = await fleet.runner("one");
  box.writePlan(["a", { name: "refused", dependsOn: ["a"] }]);
  const engine = fleet.engine("run", "job", "--exit-on-all-done");
  await agent.reaches("a");
  renameSync(fleet.remote, `${fleet.remote}.away`);
  go.open();
  await runner.prints(/a, turn 1: its work could not be pushed/);
  renameSync(`${fleet.remote}.away`, fleet.remote);

  expect((await engine.done).code).toBe(1);
  expect(box.outcomes()).toEqual({ a: "accepted", refused: "error" });
  expect(agent.turns).toHaveLength(2);
  const failure = box.read(".orchestrate/job/logs/turns/refused/1/failure.txt");
  const [, ref, folder] = /too big.* kept as (\S+) in (.+)/.exec(failure);
  expect(box.git("-C", folder, "show", `${ref}:refused.txt`)).toBe("refused");
});

test("a turn that no runner can take fails after five tries, with the last one's reason", async () => {
  const fleet = await Fleet.of(server, {});
  const { box, agent } = fleet;
  const runner = await fleet.runner("one");
  const [, clone] = /cloned at (.+)/.exec(runner.output.stderr);
  box.git("-C", clone, "remote", "set-url", "origin", `${fleet.remote}.missing`);
  box.writePlan(["a"]);

  expect((await fleet.engine("run", "job").done).code).toBe(1);
  expect(box.row("a").note).toMatch(/no runner could finish the turn: on one: git could not read origin/);
  expect(runner.output.stderr.match(/given back/g)).toHaveLength(5);
  expect(agent.turns).toEqual([]);
});
