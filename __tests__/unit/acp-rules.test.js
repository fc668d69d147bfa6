import { readFileSync } from "node:fs";
import { RequestError } from "@agentclientprotocol/sdk";
import { describe, expect, test } from "@jest/globals";
import { chooseModel } from "../../scripts/backends/local/acp/session.ts";
import { failureOfError, failureOfStop, failureOfText } from "../../scripts/backends/local/acp/failures.ts";
import { Reply } from "../../scripts/backends/local/acp/reply.ts";
import { BUILT_IN, profileNamed } from "../../scripts/backends/local/profiles.ts";
import { BOUNDS } from "../../scripts/util/bounds.ts";

describe("the final message", () => {
  const say = (text, messageId) => ({
    sessionUpdate: "agent_message_chunk",
    content: { type: "text", text },
    messageId,
  });
  const tool = { sessionUpdate: "tool_call", toolCallId: "t", title: "ls" };
  const messageOf = (updates) => {
    const reply = new Reply();
    for (const update of updates) reply.add(update);
    return reply.message;
  };

  test.each([
    ["joins its chunks", [say("a", "1"), say(" ", "1"), say("b", "1")], "a b"],
    ["starts afresh with a new id", [say("a", "1"), say("b", "2")], "b"],
    ["starts afresh after a tool call", [say("a"), tool, say("b"), say("c")], "bc"],
    ["outlasts a last tool call and blank text", [say("a", "1"), tool, say("\n", "2")], "a"],
    ["leaves out thoughts", [say("a"), { ...say("hm"), sessionUpdate: "agent_thought_chunk" }], "a"],
  ])("%s", (_name, updates, message) => expect(messageOf(updates)).toBe(message));

  test("keeps both ends of a flood", () => {
    const message = messageOf([say("start"), ...Array(300).fill(say("x".repeat(10_000))), say("end")]);
    expect(message.length).toBeLessThanOrEqual(BOUNDS.handoffChars);
    expect([message.slice(0, 5), message.slice(-3)]).toEqual(["start", "end"]);
  });
});

describe("failures", () => {
  test.each([
    [-32000, "Authentication required", undefined, "auth"],
    [-32603, "Internal error", { errorKind: "rate_limit" }, "rate-limit"],
    [-32603, "Internal error", { errorKind: "server_error" }, "network"],
    [-32603, "Internal error", { errorKind: "billing_error" }, "quota"],
    [-32603, "Internal error", { errorKind: "model_not_found" }, "model"],
    [-32603, "Internal error", { codexErrorInfo: "usageLimitExceeded" }, "quota"],
    [-32603, "Incorrect API key provided", { errorName: "APIError" }, "auth"],
    [-32603, "Internal error", { errorKind: "constructor" }, "crash"],
    [-32603, "Internal error", "a string", "crash"],
    [401, "No", undefined, "auth"],
    [404, "No", undefined, "model"],
    [429, "No", undefined, "rate-limit"],
    [503, "No", undefined, "network"],
  ])("%i %s %j is %s", (code, message, data, kind) => expect(failureOfError({ code, message, data }).class).toBe(kind));

  test("an error given as a message, and an early stop", () => {
    expect(failureOfText("We're currently experiencing high demand").class).toBe("overload");
    expect(failureOfText("The model `gpt-0` does not exist").class).toBe("model");
    expect(["max_tokens", "refusal"].map((reason) => failureOfStop(reason, "").class)).toEqual(["timeout", "crash"]);
  });
});

describe("a role's model", () => {
  const options = [{ group: "g", name: "G", options: ["small", "large"].map((value) => ({ value, name: value })) }];
  const withOption = { configOptions: [{ id: "model", type: "select", options }] };
  const withList = { models: { availableModels: [{ modelId: "small" }, { modelId: "large" }] } };

  test.each([
    ["is used if the agent has it", withOption, "large", "large"],
    ["falls back if it is refused", withOption, "opus", "small"],
    ["is used if it is listed", withList, "large", "large"],
    ["falls back if it is not listed by an agent that refuses nothing", withList, "opus", "small"],
  ])("%s", async (_name, session, id, expected) => {
    let chosen;
    const notices = [];
    const agent = {
      async request(_method, { value, modelId }) {
        if (value === "opus") throw RequestError.invalidParams();
        chosen = value ?? modelId;
      },
    };
    const turn = { request: { model: { id, source: "role" }, role: "critic" }, onNotice: (text) => notices.push(text) };

    expect(await chooseModel(agent, session, { turn, agentName: "it", defaultModel: "small" })).toBeNull();

    expect(chosen).toBe(expected);
    expect(notices).toEqual(id === expected ? [] : ["role critic: it has no model opus, so the default is used"]);
  });
});

describe("profiles", () => {
  test("one named after a built-in agent adjusts it, and its own command needs no adapter", () => {
    const agents = { codex: { mode: "agent-full-access" }, mine: { extends: "codex", command: "/opt/acp" } };
    expect(profileNamed("codex", agents, {})).toMatchObject({ mode: "agent-full-access", adapter: {} });
    expect(profileNamed("mine", agents, {})).toMatchObject({ programs: ["/opt/acp"], isSandboxed: true });
    expect(profileNamed("mine", agents, {}).adapter).toBeUndefined();
  });

  test.each([
    [{}, /agents.mine names no program/],
    [{ extends: "codx" }, /agents.mine.extends[^]*Did you mean "codex"/],
    [{ command: "./agent" }, /relative path/],
    [{ command: "x", env: { KEY: "${UNSET}" } }, /agents.mine.env.KEY uses UNSET/],
  ])("%j is refused", (mine, cause) => expect(() => profileNamed("mine", { mine }, {})).toThrow(cause));

  test("users get the adapters that test:agents runs", () => {
    const { dependencies } = JSON.parse(readFileSync(new URL("../agents/package.json", import.meta.url), "utf8"));
    const tested = Object.entries(dependencies).map(([name, version]) => `${name}@${version}`);
    expect(tested).toEqual(expect.arrayContaining(BUILT_IN.flatMap(({ adapter }) => adapter?.package ?? [])));
  });
});
