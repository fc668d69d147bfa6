// Each way to lose or double a cloud agent.
import { expect, test } from "@jest/globals";
import { cursorCloud, HANG_UP, Refusal } from "../rig/cursor-cloud.js";
import { Scratch, signal, until } from "../rig/scratch.js";
import { forever, success } from "../rig/scripted-agent.js";

const work = (turn) => turn.write({ [`${turn.task}.txt`]: `turn ${turn.number}\n` });
const twoTurns = (name) => ({ name, checks: [`grep -q 'turn 2' ${name}.txt`] });
const refuse =
  (...args) =>
  () => {
    throw new Refusal(...args);
  };
const loseReply = async (serve) => (await serve(), HANG_UP);
const each = (names, value) => Object.fromEntries(names.map((name) => [name, value]));
const requests = (cloud, name, task) => cloud.requests.filter((one) => one.name === name && one.task === task);

/** The number of runs of each task's agents. */
const runCounts = (cloud, names) =>
  Object.fromEntries(names.map((name) => [name, cloud.agentsOf(name).map(({ runs }) => runs.length)]));

test("every fault of the service is survived with one agent for each task, and no prompt is run twice", async () => {
  const box = new Scratch();
  const polled = (turn, times) => until(() => requests(cloud, "getRun", turn.task).length >= times);
  const transcript = (task) => {
    const file = `.orchestrate/job/logs/turns/${task}/1/transcript.jsonl`;
    return box.exists(file) ? box.read(file) : "";
  };
  const [personDone, raceEnd] = [signal(), signal()];
  const cloud = await cursorCloud(box, {
    "*": work,
    async busy(turn) {
      // That refusal has the idle agents archived, and a person could not write to this one then.
      await box.event({ type: "turn_ended", task: "plan-limit" });
      if (turn.prompt !== "How is it going?") return turn.write({ "busy.txt": `turn ${Math.min(turn.number, 2)}\n` });
      await personDone.opened;
      return "Fine.";
    },
    async cut(turn) {
      turn.say("before the cut\n");
      await until(() => turn.run.streamCount > 0);
      turn.run.cutStreams();
      await until(() => turn.run.streamCount > 0);
      turn.say("after the cut\n");
      // Once a poll has found the run ended, the stream gets only the time of one more, which is short here.
      await until(() => transcript("cut").includes("after the cut"));
      work(turn);
    },
    "no-cause": (turn) => (turn.number === 1 ? { status: "ERROR" } : work(turn)),
    "empty-git": (turn) => (work(turn), { stdout: success(), git: { branches: [] } }),
    async background(turn) {
      turn.run.setStatus("WAITING_FOR_BACKGROUND_WORK");
      await polled(turn, requests(cloud, "getRun", turn.task).length + 4);
      work(turn);
    },
    async race(turn) {
      await raceEnd.opened;
      work(turn);
    },
  });
  cloud.intercept({ name: "create", task: "lost-create" }, loseReply);
  cloud.intercept({ name: "followUp", task: "lost-follow-up" }, loseReply);
  // A proxy may answer 200 with something that is not the service's JSON.
  for (const name of ["create", "getRun"])
    cloud.intercept({ name, task: "empty-git" }, (serve) => serve().then(() => undefined));
  // The reply is lost, and then nothing answers for longer than one call's retries last.
  cloud.intercept({ name: "create", task: "outage" }, loseReply);
  cloud.intercept({ name: "listRuns", task: "outage", times: 12 }, refuse(503, "upstream_error"));
  cloud.intercept({ name: "getRun", task: "outage", times: 7 }, () => HANG_UP);
  cloud.intercept(
    { name: "create", task: "too-fast" },
    refuse(429, "rate_limit_exceeded", "Slow", { "retry-after": 1 }),
  );
  cloud.intercept(
    { name: "create", task: "plan-limit" },
    refuse(400, "validation_error", "Upgrade for more Cloud Agents"),
  );
  cloud.intercept({ name: "stream", task: "gone", times: Infinity }, refuse(410, "stream_expired"));
  cloud.intercept({ name: "stream", task: "no-stream", times: Infinity }, refuse(404, "not_found"));
  cloud.intercept({ name: "usage", task: "no-stream", times: Infinity }, refuse(403, "feature_unavailable"));
  cloud.intercept({ name: "followUp", task: "busy" }, (serve) => {
    cloud.send(cloud.agentsOf("busy")[0], { prompt: { text: "How is it going?" } });
    return serve().finally(personDone.open);
  });
  cloud.intercept({ name: "cancel", task: "race" }, async (serve) => {
    raceEnd.open();
    await cloud.agentsOf("race")[0].runs[0].ended;
    return serve();
  });
  const plain = [
    "lost-create",
    "outage",
    "too-fast",
    "plan-limit",
    "cut",
    "gone",
    "no-stream",
    "empty-git",
    "background",
  ];
  const names = [...plain, "race", "no-cause", "lost-follow-up", "busy"];
  box.writePlan([...plain, { name: "race", timeoutSec: 1 }, "no-cause", twoTurns("lost-follow-up"), twoTurns("busy")]);
  const { code, stderr } = await cloud.cli(["run", "job"], { env: { ORCHESTRATE_CURSOR_POLL_MS: "400" } });

  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(box.outcomes()).toEqual(each(names, "accepted"));
  expect(runCounts(cloud, names)).toEqual({ ...each(names, [1]), "no-cause": [2], "lost-follow-up": [2], busy: [3] });
  expect(cloud.unarchived()).toEqual([]);
  const [refused, repeated] = requests(cloud, "create", "too-fast");
  expect(repeated.at - refused.at).toBeGreaterThanOrEqual(1000);
  expect(box.read(".orchestrate/job/handoffs/busy.md")).not.toContain("Fine.");
  expect(transcript("cut").match(/\w+ the cut/g)).toEqual(["before the cut", "after the cut"]);
  expect(transcript("no-stream")).toContain("Did it.");
  expect(box.read(".orchestrate/job/attention.log").match(/Cursor cannot be reached/g)).toHaveLength(1);
});

test("a kill -9 before a create, or before the reply to a create or a follow-up, doubles nothing", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, { "*": work });
  const stall = (name, task, arrives) => {
    const reached = signal();
    cloud.intercept({ name, task }, async (serve) => {
      if (arrives) await serve();
      reached.open();
      return forever();
    });
    return reached.opened;
  };
  const stalled = [
    stall("create", "unsent", false),
    stall("create", "unanswered", true),
    stall("followUp", "second-unsent", false),
    stall("followUp", "second-unanswered", true),
    stall("create", "unlisted", true),
  ];
  box.writePlan(["unsent", "unanswered", "unlisted", twoTurns("second-unsent"), twoTurns("second-unanswered")]);
  const first = cloud.start(["run", "job"]);
  await Promise.all(stalled);
  first.child.kill("SIGKILL");
  await first.done;

  cloud.intercept({ name: "listRuns", task: "unlisted" }, refuse(404, "agent_not_found"));
  expect(await cloud.cli(["resume"])).toMatchObject({ code: 0 });
  const counts = { unsent: [1], unanswered: [1], unlisted: [1], "second-unsent": [2], "second-unanswered": [2] };
  expect(runCounts(cloud, Object.keys(counts))).toEqual(counts);
  expect(box.resultFiles()).toHaveLength(6);
});

test("the outcome comes from git, wherever the agent pushed, and the user's branch is never taken for it", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, {
    nothing: (turn) => (work(turn), turn.pushTo(null)),
    elsewhere: (turn) => (work(turn), turn.pushTo("cursor/its-own-idea")),
    "on-main": (turn) => (work(turn), turn.pushTo("main")),
    "always-dies": () => ({ status: "ERROR" }),
    expires: () => ({ status: "EXPIRED" }),
  });
  const oneTry = (name) => ({ name, maxAttempts: 1 });
  box.writePlan([oneTry("nothing"), twoTurns("elsewhere"), oneTry("on-main"), "always-dies", "expires"], {
    baseBranch: "origin/main",
  });
  const { code, stderr } = await cloud.cli(["run", "job", "--exit-on-all-done"]);

  expect(code).toBe(1);
  expect(stderr).not.toContain("is not a branch of the remote");
  expect(box.outcomes()).toEqual({
    nothing: "rejected",
    elsewhere: "accepted",
    "on-main": "rejected",
    "always-dies": "error",
    expires: "error",
  });
  expect(box.row("nothing").evidence).toContainEqual(expect.objectContaining({ gate: "change", passed: false }));
  expect(box.row("expires").failureMode).toBe("cap-hit");
  expect(cloud.of("always-dies")).toHaveLength(2);
  expect(box.resultFiles()).toEqual(["README.md", "elsewhere.txt"]);
  const attention = box.read(".orchestrate/job/attention.log");
  expect(attention).toContain("elsewhere: its agent pushed to cursor/its-own-idea");
  expect(attention.match(/\S+: Cursor reports a push to \w+/g)).toEqual(["on-main: Cursor reports a push to main"]);
});

test("a spent quota and a revoked key pause the run, and resume takes up the agent that was at work", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, {
    "*"(turn) {
      work(turn);
      turn.spend({ costUsd: 1, inputTokens: 10, outputTokens: 1 });
    },
  });
  cloud.intercept({ name: "create", task: "late" }, refuse(429, "usage_limit_exceeded", "The month's usage is spent"));
  cloud.intercept({ name: "getRun", task: "early" }, refuse(401, "unauthorized", "The key was revoked"));
  box.writePlan(["early", "late"]);
  const paused = await cloud.cli(["run", "job"]);
  expect(paused.code).toBe(3);
  expect(box.row("late").note).toMatch(/^quota: .*usage is spent/);
  expect(box.row("early").note).toMatch(/^auth: .*revoked/);

  // The cost of one is not known until after its turn, and a request for the other never gets an answer.
  cloud.intercept({ name: "usage", task: "early" }, async (serve) => ({ ...(await serve()), cost: undefined }));
  cloud.intercept({ name: "create", task: "late" }, async (serve) => (await serve(), forever()));
  expect(await cloud.cli(["resume"], { env: { ORCHESTRATE_CURSOR_DEADLINE_MS: "3000" } })).toMatchObject({ code: 0 });
  expect(runCounts(cloud, ["early", "late"])).toEqual({ early: [1], late: [1] });
  expect(box.row("early").usage).toEqual({ costUsd: 1, inputTokens: 10, outputTokens: 1 });
});

test("a cloud agent is stopped by its budget, and by cancel when no engine is running", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, {
    costly: (turn) => (turn.spend({ costUsd: 5 }), forever()),
    unwanted: forever,
  });
  box.writePlan([{ name: "costly", budgetUsd: 1 }, "unwanted"]);
  const running = cloud.start(["run", "job", "--exit-on-all-done"], { env: { ORCHESTRATE_CURSOR_POLL_MS: "200" } });
  await box.event({ type: "agent_released", task: "costly" });
  const { run } = await cloud.reaches("unwanted");
  running.child.kill("SIGINT");
  await running.done;
  expect(cloud.of("costly")[0].run.status).toBe("CANCELLED");
  expect(box.row("costly").usage.costUsd).toBe(5);
  expect(run.isLive).toBe(true);

  expect(await cloud.cli(["cancel", "job", "unwanted"])).toMatchObject({ code: 0 });
  expect(run.status).toBe("CANCELLED");
  expect(cloud.unarchived()).toEqual([]);
});

test("a push that the remote refuses pauses the run, and commits that a person pushed to the branch are kept", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box);
  box.sh("printf '#!/bin/sh\\necho not today; exit 1' > hooks/pre-receive; chmod +x hooks/pre-receive", cloud.remote);
  box.writePlan(["a"]);
  expect(await cloud.cli(["run", "job"])).toMatchObject({ code: 3 });
  expect(box.row("a").note).toMatch(/orch\/job\/a could not be pushed.*not today/);
  expect(cloud.agents.size).toBe(0);

  box.sh("rm hooks/pre-receive", cloud.remote);
  box.commit({ "by-hand.txt": "mine\n" });
  box.git("push", "--quiet", "origin", "HEAD:refs/heads/orch/job/a");
  expect(await cloud.cli(["resume"])).toMatchObject({ code: 0 });
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "by-hand.txt"]);
});
