import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RequestError } from "@agentclientprotocol/sdk";
import { expect, test } from "@jest/globals";
import { priced } from "../../scripts/backends/prices.ts";
import { NO_USAGE } from "../../scripts/model/usage.ts";
import { identify } from "../../scripts/process/identity.ts";
import { Scratch } from "../rig/scratch.js";
import { success } from "../rig/scripted-agent.js";
import { acpAgent } from "./acp-agent.js";

const QUICK_RETRIES = { env: { ORCHESTRATE_BACKOFF_MS: "1" } };
const logOf = (box, path) => box.read(`.orchestrate/job/logs/turns/${path}`);

test("a turn gets its mode, model and permissions; later ones reopen the session and pay only their share", async () => {
  const box = new Scratch();
  const options = ["reject_once", "allow_always", "allow_once"].map((kind, n) => ({
    kind,
    name: kind,
    optionId: `${n}`,
  }));
  const usage = { totalTokens: 16, inputTokens: 1, cachedReadTokens: 10, outputTokens: 5 };
  const agent = await acpAgent(box, "codex-acp", {
    async one(turn) {
      await turn.spend([0.25, 0.75, 0.125][turn.number - 1]);
      if (turn.number < 3) return turn.finish();
      await turn.say("Let me look.");
      const toolCall = { toolCallId: "t", title: "git status", kind: "execute" };
      await turn.send({ sessionUpdate: "tool_call", ...toolCall });
      const asked = { sessionId: turn.session, toolCall, options };
      turn.permission = await turn.client.request("session/request_permission", asked);
      await turn.send({ sessionUpdate: "tool_call_update", toolCallId: "t", status: "completed", rawOutput: "clean" });
      turn.write({ "good.txt": "good\n" });
      await turn.say("## Status\n");
      await turn.send({ sessionUpdate: "notice", severity: "warning", title: "Context is low" });
      await turn.send({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: "aside" } }, "subagent");
      await turn.say("success");
      return { usage };
    },
  });
  box.writePlan([{ name: "one", checks: ["test -f good.txt"] }]);

  const { code, stderr } = await box.cli(["run", "job", "--worker-model", "large"], {
    env: { CURSOR_API_KEY: "only-for-cursor" },
  });

  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining("agent: codex (the only one") });
  const [first, , last] = agent.of("one");
  expect(first.env.CURSOR_API_KEY).toBeUndefined();
  expect(first.calls.initialize.clientCapabilities.session.notices).toEqual({});
  expect(first.prompt).toContain("You are the worker");
  expect(last.prompt).toMatch(/^## Your work was sent back/);
  expect(last).toMatchObject({ model: "large[effort=high]", permission: { outcome: { optionId: "2" } } });
  expect(last.calls).toMatchObject({
    "session/resume": { sessionId: "one-1", additionalDirectories: expect.arrayContaining([join(last.cwd, ".git")]) },
    "session/set_mode": { modeId: "agent-full-access" },
  });
  expect(logOf(box, "one/3/answer.md")).toBe("## Status\nsuccess");
  expect(logOf(box, "one/3/transcript.jsonl")).toContain('"name":"execute","status":"completed","result":"clean"');
  expect(stderr).toContain("codex: Context is low");
  expect(box.eventsOf("turn_ended", "one").map((event) => event.usage)).toMatchObject([
    { costUsd: 0.25 },
    { costUsd: 0.5 },
    { costUsd: 0.125, inputTokens: 11, outputTokens: 5 },
  ]);
  expect(agent.turns.filter(({ pid }) => identify(pid))).toEqual([]);
});

test("a replayed session adds nothing to the answer, and a lost one gives way to the whole prompt", async () => {
  const box = new Scratch();
  const twice = (turn) => (turn.number === 1 ? turn.say("No handoff here.") : turn.finish());
  const lost = (turn) => (agent.sessions.delete(turn.session), twice(turn));
  const agent = await acpAgent(box, "gemini", { kept: twice, lost }, { reopens: "load" });
  box.writePlan(["kept", "lost"]);

  expect(await box.cli(["run", "job"])).toMatchObject({ code: 0 });

  expect(agent.of("kept")[1]).toMatchObject({ args: ["--acp"], session: "kept-1" });
  expect(agent.of("kept")[1].prompt).not.toContain("You are the worker");
  expect(logOf(box, "kept/2/answer.md")).toBe(success());
  expect(agent.of("lost")[1]).toMatchObject({
    session: "lost-2",
    prompt: expect.stringContaining("You are the worker"),
  });
});

test("failures: a 429 that ends normally is retried, a crash keeps its work and cost, a budget cancels, a bad key pauses", async () => {
  const box = new Scratch();
  const agent = await acpAgent(box, "codex-acp", {
    async limited(turn) {
      if (turn.number > 1) return turn.finish();
      await turn.send({ sessionUpdate: "usage_update", used: 100_000, size: 200_000 });
      await turn.say("exceeded retry limit, last status: 429 Too Many Requests");
      await turn.send({
        sessionUpdate: "session_info_update",
        _meta: { codex: { threadStatus: { type: "systemError" } } },
      });
    },
    async crashes(turn) {
      turn.write({ "half.txt": "half\n" });
      for (const used of [100_000, 150_000]) {
        await turn.send({ sessionUpdate: "usage_update", used, size: 200_000 });
        await turn.useTool();
      }
      // Its answer shows that the updates have arrived.
      const options = [{ kind: "allow_once", name: "Yes", optionId: "yes" }];
      const request = { sessionId: turn.session, toolCall: { toolCallId: "look" }, options };
      await turn.client.request("session/request_permission", request);
      process.kill(turn.pid, "SIGTERM");
      await turn.cancelled;
    },
    async costly(turn) {
      await turn.spend(2);
      await turn.cancelled;
      turn.wasCancelled = true;
      return { stopReason: "cancelled" };
    },
    locked: () => Promise.reject(RequestError.authRequired()),
  });
  box.writePlan([
    "crashes",
    { name: "costly", budgetUsd: 1 },
    { name: "picky", model: "huge" },
    "limited",
    { name: "locked", dependsOn: ["limited"] },
  ]);

  const { code, stdout } = await box.cli(["run", "job", "--max-parallel", "1"], QUICK_RETRIES);

  expect({ code, stdout }).toMatchObject({ code: 3, stdout: expect.stringContaining("Run `codex login`.") });
  expect(box.outcomes()).toMatchObject({ limited: "accepted", crashes: "error", costly: "error", picky: "error" });
  expect(box.eventsOf("turn_requeued", "limited")).toMatchObject([{ note: expect.stringMatching(/^rate-limit/) }]);
  expect(box.eventsOf("turn_ended", "limited")[0].usage).toEqual(NO_USAGE);
  expect(box.row("crashes").note).toContain("exit code 143");
  const read = { costUsd: null, inputTokens: 250_000, outputTokens: null, cacheReadTokens: 100_000 };
  expect(box.row("crashes").usage).toEqual({ ...NO_USAGE, estimatedUsd: priced(read, "small").estimatedUsd });
  expect(box.git("show", "orch/job/crashes:half.txt")).toBe("half");
  expect(agent.of("costly")[0].wasCancelled).toBe(true);
  expect(box.row("costly").usage.costUsd).toBe(2);
  expect(box.row("picky").note).toMatch(/refused the model "huge".*small, large/);
  expect(agent.of("picky")[0].prompt).toBeUndefined();
});

test("a profile extends cursor with its own environment, and an agent that ignores cancel is stopped", async () => {
  const agents = { gateway: { extends: "cursor", env: { BASE_URL: "http://127.0.0.1:9", TOKEN: "${GATEWAY_TOKEN}" } } };
  const box = new Scratch({ files: { "orchestrate.json": { agent: "gateway", agents } } });
  const agent = await acpAgent(box, "cursor-agent", {
    async one(turn) {
      const answers = ["ask_question", "create_plan"].map((name) => turn.client.request(`cursor/${name}`, {}));
      turn.answers = await Promise.all(answers);
      running.child.kill("SIGINT");
      await new Promise(() => {});
    },
  });
  box.writePlan(["one"]);

  const running = box.start(["run", "job", "--trust"], {
    env: { CURSOR_API_KEY: "dummy-key", GATEWAY_TOKEN: "dummy-token" },
  });

  expect(await running.done).toMatchObject({ code: 130 });
  const [turn] = agent.turns;
  expect(turn).toMatchObject({
    args: ["acp"],
    env: { CURSOR_API_KEY: "dummy-key", BASE_URL: "http://127.0.0.1:9", TOKEN: "dummy-token" },
    answers: [{ outcome: { outcome: "skipped" } }, { outcome: { outcome: "accepted" } }],
  });
  expect(identify(turn.pid)).toBeNull();
});

test("an adapter is fetched once, again after a failure, and is pointed at the installed program", async () => {
  const box = new Scratch();
  const agent = await acpAgent(box, "fetched-adapter");
  const calls = join(box.root, "npx-calls");
  const npx = `#!/bin/sh\necho "$*" >> '${calls}'\n[ "$(wc -l < '${calls}')" -gt 1 ] && echo '${agent.path}'\n`;
  for (const [name, text] of Object.entries({ npx, claude: "", opencode: "" }))
    writeFileSync(join(box.bin, name), text, { mode: 0o755 });
  box.writePlan(["one", "two"]);

  const { code, stderr } = await box.cli(["run", "job"], QUICK_RETRIES);

  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining("npx could not fetch") });
  expect(stderr).toContain("agent: claude (the first installed; --agent also takes opencode)");
  const pinned = expect.stringMatching(/--package @agentclientprotocol\/claude-agent-acp@\d/);
  expect(readFileSync(calls, "utf8").trim().split("\n")).toEqual([pinned, pinned]);
  expect(agent.turns[0].env.CLAUDE_CODE_EXECUTABLE).toBe(join(box.bin, "claude"));
});

test("a program that does not start fails its task with what it printed", async () => {
  const agents = { mine: { command: "sh", args: ["-c", "echo unknown flag >&2; exit 64"] } };
  const box = new Scratch({ files: { "orchestrate.json": { agents } } });
  box.writePlan(["one"]);

  expect(await box.cli(["run", "job", "--agent", "mine", "--trust"])).toMatchObject({ code: 1 });

  expect(box.row("one").note).toMatch(/exit code 64\): unknown flag.*The agent did not start/);
});

test.each([
  [[], /No agent is installed/],
  [["--agent", "cluade"], /no agent named "cluade". Did you mean "claude"\?/],
  [["--agent", "cursor"], /cursor is not installed/],
])("with no agent to run, kickoff %j exits 2 and writes nothing", async (flags, cause) => {
  const box = new Scratch();
  // Not Cursor's, though it has the same name.
  writeFileSync(join(box.bin, "agent"), "", { mode: 0o755 });

  const { code, stderr } = await box.cli(["kickoff", "Do the job", ...flags]);

  expect({ code, stderr }).toMatchObject({ code: 2, stderr: expect.stringMatching(cause) });
  expect(stderr).toContain("orchestrate demo");
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(box.exists(".orchestrate")).toBe(false);
});
