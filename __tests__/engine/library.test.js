// The library, as a script in plain Node uses it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { pathToFileURL } from "node:url";
import { expect, test } from "@jest/globals";
import { onCleanup, PACKAGE, Scratch, until } from "../rig/scratch.js";
import { blocked, forever, scriptedAgent, success } from "../rig/scripted-agent.js";

const SCRIPT = `
import { listRuns, openRun, startRun } from "${pathToFileURL(PACKAGE).href}/bin/library.js";
const refusal = (promise) => promise.catch(({ message, exitCode }) => ({ message, exitCode }));
const said = { badKey: await refusal(startRun({ goal: "Do it", settings: { limit: {} } })) };
said.badOption = await refusal(startRun({ goal: "Do it", check: ["npm test"] }));
said.badSignal = await refusal(startRun({ goal: "Do it", signal: new AbortController() }));
const run = await startRun({ goal: "Do the job", name: "job", settings: { agentCommand: process.argv[2] } });
said.paused = (await run.result).status;
said.unnamed = await refusal(openRun());
said.badKill = await refusal(run.request({ type: "kill", name: "slow" }));
said.badSteer = await refusal(run.steer("Tabs", "slow"));
await run.steer("Tabs");
for await (const { type, task } of run.events()) if (type === "agent_started" && task === "slow") break;
said.cancelled = await run.request({ type: "cancel", task: "slow" });
said.result = await run.result;
said.late = await refusal((await openRun("job")).steer("More"));
said.runs = await listRuns();
console.log(JSON.stringify(said));
`;

test("a script starts a run, answers it, reads its events, cancels a task and awaits the result", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, {
    _root(turn) {
      if (turn.number === 1) return blocked("Tabs or spaces?");
      turn.writePlan(turn.number === 2 ? ["quick", "slow"] : ["quick"]);
      return success("Done.");
    },
    slow: forever,
  });
  box.write({ "../script.mjs": SCRIPT });

  const { code, stdout } = await box.cli([agent.flags[1]], { launcher: `${box.root}/script.mjs` });

  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    badKey: { exitCode: 2, message: expect.stringMatching(/^settings.*limit: unknown key.*"limits"/) },
    badOption: { exitCode: 2, message: expect.stringMatching(/^startRun.*check: unknown key.*"checks"/) },
    badSignal: { exitCode: 2, message: expect.stringMatching(/^signal must be/) },
    unnamed: { exitCode: 2, message: expect.stringMatching(/^openRun.*run/) },
    badKill: { exitCode: 2, message: expect.stringMatching(/^request.*name: unknown key/) },
    badSteer: { exitCode: 2, message: expect.stringMatching(/^steer.*options/) },
    paused: "paused",
    cancelled: "cancelled slow",
    result: { status: "succeeded", exitCode: 0, result: { branch: "orch/job/_result" } },
    late: { exitCode: 1, message: expect.stringContaining("--from job") },
    runs: [{ rootSlug: "job", status: "succeeded", live: false }],
  });
  expect(box.resultFiles()).toEqual(["README.md", "quick.txt"]);
});

test("the example asks the run's question, and passes the typed answer on", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, {
    _root: (turn) => (turn.number === 1 ? blocked("Tabs or spaces?") : (turn.writePlan(["a"]), success("Done."))),
  });
  box.write({ "orchestrate.json": { agentCommand: agent.flags[1] } });
  const example = spawn("node", [`${PACKAGE}/examples/library/run.mjs`, "Do the job"], { cwd: box.repo, env: box.env });
  onCleanup(() => example.kill());
  let output = "";
  example.stdout.on("data", (text) => (output += text));
  await until(() => /Tabs or spaces\?\nType your answer/.test(output));
  example.stdin.write("Tabs\n");
  expect([(await once(example, "close"))[0], output]).toEqual([0, expect.stringContaining("a has landed")]);
});
