import { createRequire } from "node:module";
import { expect, test } from "@jest/globals";
import { onCleanup, Scratch, until, writeFiles } from "../rig/scratch.js";
import { forever } from "../rig/scripted-agent.js";
import { Fleet, sharedServer } from "./fleet.js";

const server = sharedServer();
const { Client, Connection } = createRequire(import.meta.url)("@temporalio/client");

test("a quiet turn sends no heartbeats to speak of, and its cancel needs none", async () => {
  const fleet = await Fleet.of(server, { a: forever });
  const { box, agent } = fleet;
  // A runner that may be silent for an hour has no heartbeat due in this test.
  fleet.env.ORCHESTRATE_RUNNER_SILENCE_MS = "3600000";
  await fleet.runner("one");
  box.writePlan(["a"]);
  const engine = fleet.engine("run", "job");
  const [turn, { runId }] = await Promise.all([agent.reaches("a"), box.event({ type: "agent_started" })]);
  const connection = Connection.lazy({ address: server.address });
  onCleanup(() => connection.close());
  const activity = new Client({ connection }).activity.getHandle(runId);
  const lastBeat = async () => (await activity.describe({ includeHeartbeatDetails: true })).lastHeartbeatTime;
  const first = await lastBeat();

  expect((await box.cli(["cancel", "job", "a"])).code).toBe(0);
  await Promise.all([turn.ended, engine.done]);
  expect(first).toEqual(expect.anything());
  expect(await lastBeat()).toEqual(first);
});

test("the state tells of a runner's death and of the empty fleet, and the next runner names changed settings", async () => {
  const box = new Scratch({ sandbox: "Landlock" });
  const fleet = await Fleet.of(server, {}, box);
  const home = `${box.root}/machine-one`;
  writeFiles(home, { ".claude/.credentials.json": "{}" });
  // A command that names the program gets that program's folder.
  const flags = ["--agent-command", "echo {} > ~/.claude/settings.json; sleep 1000 # claude"];
  fleet.env.ORCHESTRATE_RUNNER_SILENCE_MS = "8000";
  const runner = await fleet.runner("one", { flags });
  box.writePlan(["a"]);
  fleet.engine("run", "job");
  await Promise.all([
    box.event({ type: "agent_started" }),
    until(() => box.exists("../machine-one/.claude/settings.json")),
  ]);
  runner.child.kill("SIGKILL");
  await runner.done;

  const refusal = await fleet.runner("two", { machine: "one" }).catch(({ message }) => message);
  expect(refusal).toMatch(/settings changed.*\.claude\/settings\.json/);
  await until(() => /No runner is polling/.test(box.state().waiting));
  expect(box.state().attention.map(({ message }) => message)).toContainEqual(
    expect.stringMatching(/^a: try 1 of turn 1 ended on the runner one: it went silent/),
  );
  await fleet.runner("three", { machine: "one", flags: ["--agent-command", "sleep 1000"] });
  await until(() => !box.state().waiting);
});
