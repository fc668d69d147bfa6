import { expect, test } from "@jest/globals";
import { forever } from "../rig/scripted-agent.js";
import { Fleet, sharedServer } from "./fleet.js";

const server = sharedServer();

test("a runner's agent that reports only tokens as it works is stopped at the default limit", async () => {
  const usage = { inputTokens: 66e6, model: "claude-sonnet-4-5" };
  const fleet = await Fleet.of(server, { a: (turn) => (turn.spend(usage), forever()) });
  await fleet.runner("one");
  fleet.box.writePlan(["a"]);
  const stdout = expect.stringContaining("$198.00 (estimate) of its $100.00");
  expect(await fleet.engine("run", "job", "--max-runtime-sec", "60").done).toMatchObject({ code: 3, stdout });
  await fleet.agent.of("a")[0].ended;
});
