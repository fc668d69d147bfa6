// Spent quotas, vendors' errors and other agents, through the real CLI. __tests__/unit/engine/outages.test.js has the rules.
import { RequestError } from "@agentclientprotocol/sdk";
import { expect, test } from "@jest/globals";
import { Scratch, until } from "../rig/scratch.js";
import { plans, runPlan, scriptedAgent } from "../rig/scripted-agent.js";
import { acpAgent } from "./acp-agent.js";

const QUICK_RETRIES = { ORCHESTRATE_BACKOFF_MS: "1" };
const causesOf = (box, id) =>
  box.events().flatMap(({ type, task, note }) => (type === "turn_requeued" && task === id ? note.split(":")[0] : []));

test("a command's reply of a 429 is retried, and its session limit pauses the run with the reset in the user's zone", async () => {
  const box = new Scratch();
  box.writePlan(["one"]);
  // Hours away, so that the reset cannot come during the test.
  const hour = new Date().getUTCHours() < 12 ? 15 : 3;
  const limit = `You've hit your session limit · resets ${hour === 15 ? "3pm" : "3am"} (UTC)`;
  const spent = { code: 1, stdout: limit, stderr: "Warning: no stdin data received in 3s" };
  const one = ({ number }) => (number === 1 ? "API Error: 429 Slow down\n" : spent);

  const { code, stdout } = await runPlan(box, { one }, [], { env: { ...QUICK_RETRIES, TZ: "Asia/Kolkata" } });

  expect({ code, stdout }).toMatchObject({ code: 3, stdout: expect.stringContaining(`${hour + 5}:30 GMT+5:30`) });
  expect(stdout).toContain("orchestrate resume job --wait-for-quota");
  expect(box.state().stop.resetsAt).toContain(`${hour}:00:00`);
  expect(causesOf(box, "one")).toEqual(["rate-limit", "quota"]);
  expect(box.row("one").attempts).toBe(1);
});

test("a background run waits for the reset and says so, and resume with a fallback ends the wait", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, {
    _root: plans(["one"]),
    one: () => ({ code: 1, stdout: "You've hit your usage limit. Try again in 2 days." }),
  });
  await acpAgent(box, "gemini", { _root: (turn) => turn.say("## Status\nsuccess\n") });

  const kickoff = ["kickoff", "Do the job", "--name", "job", ...agent.flags];
  expect(await box.cli(kickoff)).toMatchObject({ code: 0 });
  await box.event({ type: "quota_awaited" });

  expect((await box.cli(kickoff)).stdout).toContain('"adopted":true');
  expect((await box.cli(["status", "job"])).stdout).toMatch(/out of quota until \w{3}, \w{3} \d/);
  const { code, stdout } = await box.cli(["resume", "job", "--fallback-agent", "gemini"]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.not.stringContaining("The run waits") });
  expect(box.resultFiles()).toContain("one.txt");
});

test("after Claude's session limit its turns go to the fallback, and each agent has only its own key and models", async () => {
  const config = { fallbackAgents: ["claude", "codex"], verifierAgent: "gemini" };
  const box = new Scratch({ files: { "orchestrate.json": config } });
  const claude = await acpAgent(box, "claude-agent-acp", {
    async one(turn) {
      turn.write({ "half.txt": "half\n" });
      throw RequestError.internalError({ errorKind: "rate_limit" }, "You've hit your limit · resets in 3 hours");
    },
  });
  const [codex, gemini] = [await acpAgent(box, "codex-acp"), await acpAgent(box, "gemini")];
  box.writePlan(["one", { name: "judge", verifies: "one" }]);
  const keys = { ANTHROPIC_API_KEY: "dummy-key-1", OPENAI_API_KEY: "dummy-key-2", GEMINI_API_KEY: "dummy-key-3" };
  const run = ["run", "job", "--worker-model", "large", "--verifier-model", "small"];

  const unasked = await box.cli(run, { env: keys });
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringMatching(/fallbackAgents[^]*verifierAgent/) });
  const { code, stderr } = await box.cli([...run, "--trust"], { env: keys });

  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringMatching(/claude is out of quota.*codex/) });
  expect(box.resultFiles()).toEqual(expect.arrayContaining(["half.txt", "one.txt"]));
  const seen = ({ turns }) =>
    turns.map(({ task, env }) => [task, env.ORCHESTRATE_MODEL, ...Object.keys(keys).filter((key) => env[key])]);
  expect(seen(claude)).toEqual([["one", "large", "ANTHROPIC_API_KEY"]]);
  expect(seen(codex)).toEqual([["one", undefined, "OPENAI_API_KEY"]]);
  expect(seen(gemini)).toEqual([["judge", "small", "GEMINI_API_KEY"]]);
  expect(codex.turns[0].prompt).toMatch(/You are the worker[^]*Your turn was stopped/);
  expect(codex.turns[0].calls["session/resume"]).toBeUndefined();
});

test.each([
  [["--fallback-agent", "codex"], /codex is not installed/],
  [["--verifier-agent", "gemini"], /gemini is also the agent that does the work/],
  [["--verifier-agent", "codex", "--backend", "cursor"], /--verifier-agent needs the local backend/],
])("run %j exits 2 before any turn", async (flags, cause) => {
  const box = new Scratch();
  const gemini = await acpAgent(box, "gemini");
  box.writePlan(["one"]);
  expect(await box.cli(["run", "job", ...flags])).toMatchObject({ code: 2, stderr: expect.stringMatching(cause) });
  expect(gemini.turns).toEqual([]);
});

test("Cursor is sent authenticate only when it asks, and its errors in text fail the turn", async () => {
  const box = new Scratch();
  const replies = ["Reading.\n\nError: RetriableError: [unavailable] PING timed out", "\n\nPlease sign in to continue"];
  const demand = ({ number, calls }) => {
    if (number === 2 && !calls.authenticate) throw RequestError.authRequired();
  };
  const script = { one: (turn) => turn.say(replies[turn.number - 1]) };
  const agent = await acpAgent(box, "cursor-agent", script, { onOpen: demand });
  box.writePlan(["one"]);

  const { code, stdout } = await box.cli(["run", "job"], { env: QUICK_RETRIES });

  expect(agent.turns.map(({ calls }) => calls.authenticate)).toEqual([undefined, { methodId: "cursor_login" }]);
  expect(agent.turns[1].session).toBe("one-1");
  expect({ code, stdout }).toMatchObject({ code: 3, stdout: expect.stringContaining("Run `agent login`") });
  expect(causesOf(box, "one")).toEqual(["network", "auth"]);
});

test("Codex starts one at a time, and again if its database is locked", async () => {
  const box = new Scratch();
  let together;
  async function onOpen() {
    if (together !== undefined) return;
    together = 0;
    await until(() => box.events().filter(({ type }) => type === "agent_started").length >= 3);
    // A program that had been started by now would be up before this one has ended.
    await box.cli(["status", "job"]);
    together = agent.turns.length;
    throw RequestError.internalError(undefined, "(code: 5) database is locked");
  }
  const agent = await acpAgent(box, "codex-acp", {}, { onOpen });
  box.writePlan(["one", "two", "three"]);

  const { code } = await box.cli(["run", "job"], { env: QUICK_RETRIES });

  expect({ code, together }).toEqual({ code: 0, together: 1 });
  expect(causesOf(box, agent.turns[0].task)).toEqual(["busy"]);
});
