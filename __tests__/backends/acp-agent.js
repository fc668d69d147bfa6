// Lets a test be an Agent Client Protocol agent, on the real SDK. Its sessions outlive its processes, as real ones do.
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { onCleanup, PACKAGE, until, writeFiles } from "../rig/scratch.js";
import { success, verdict } from "../rig/scripted-agent.js";

const MODELS = [
  { value: "small", name: "Small" },
  { value: "large[effort=high]", name: "large" },
];
const configOptions = [
  { id: "llm", category: "model", name: "Model", type: "select", currentValue: "small", options: MODELS },
];

/**
 * Installs it as `program` on the scratch folder's PATH. `script` maps a task id to a function of the turn, which returns
 * the answer to the prompt, or nothing for a normal end. `reopens` is `resume`, `load` or null. `onOpen` is given the
 * turn before a session is made or reopened.
 */
export async function acpAgent(box, program, script = {}, { reopens = "resume", onOpen = async () => {} } = {}) {
  const agent = { turns: [], sessions: new Set(), reopens, script, onOpen };
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket.on("error", () => {}));
    const lines = createInterface({ input: socket }).on("error", () => {});
    lines.once("line", (line) => {
      lines.close();
      serve(agent, socket, JSON.parse(line));
      // The program holds its input back until it hears something, so that none is read as part of that line.
      socket.write("\n");
    });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onCleanup(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  const pipe = join(PACKAGE, "__tests__/backends/acp-pipe.js");
  const path = join(box.bin, program);
  writeFileSync(path, `#!/bin/sh\nexec node '${pipe}' ${server.address().port} "$@"\n`, { mode: 0o755 });
  const of = (id) => agent.turns.filter((turn) => turn.task === id);
  return { ...agent, path, of, reaches: (id) => until(() => of(id)[0]?.prompt && of(id)[0], `a prompt to ${id}`) };
}

function serve({ turns, sessions, reopens, script, onOpen }, socket, started) {
  const { env, cwd } = started;
  const turn = { ...started, task: env.ORCHESTRATE_TASK, number: Number(env.ORCHESTRATE_TURN), calls: {} };
  turns.push(turn);
  turn.cancelled = new Promise((resolve) => (turn.onCancel = resolve));
  turn.send = (update, sessionId = turn.session) => turn.client.notify("session/update", { sessionId, update });
  turn.say = (text, messageId) =>
    turn.send({ sessionUpdate: "agent_message_chunk", content: { type: "text", text }, messageId });
  turn.spend = (amount) =>
    turn.send({ sessionUpdate: "usage_update", used: 1, size: 9, cost: { amount, currency: "USD" } });
  turn.write = (files) => writeFiles(cwd, files);
  turn.useTool = () => turn.send({ sessionUpdate: "tool_call", toolCallId: "look", title: "git diff" });
  turn.finish = async () => {
    if (env.ORCHESTRATE_TYPE === "verifier") return turn.useTool().then(() => turn.say(verdict("unit-test-verified")));
    turn.write({ [`${turn.task}.txt`]: "done\n" });
    return turn.say(success());
  };

  const reopen = async ({ sessionId }) => {
    await onOpen(turn);
    if (!sessions.has(sessionId)) throw acp.RequestError.resourceNotFound(sessionId);
    turn.session = sessionId;
    return { configOptions };
  };
  const handlers = {
    initialize: () => ({
      protocolVersion: acp.PROTOCOL_VERSION,
      agentCapabilities: {
        loadSession: reopens !== null,
        sessionCapabilities: reopens === "resume" ? { resume: {} } : {},
      },
    }),
    authenticate: () => ({}),
    "session/new": async () => {
      await onOpen(turn);
      turn.session = `${turn.task}-${turn.number}`;
      sessions.add(turn.session);
      return { sessionId: turn.session, configOptions };
    },
    "session/resume": reopen,
    "session/load": async (params) => {
      const reopened = await reopen(params);
      await turn.say("An old message, replayed. ");
      return reopened;
    },
    "session/set_mode": () => ({}),
    "session/set_config_option": ({ value }) => {
      if (!MODELS.some((model) => model.value === value)) throw acp.RequestError.invalidParams();
      turn.model = value;
      return { configOptions };
    },
    "session/prompt": async ({ prompt }) => {
      turn.prompt = prompt[0].text;
      return { stopReason: "end_turn", ...(await (script[turn.task] ?? turn.finish)(turn)) };
    },
  };
  const app = acp.agent({ name: "scripted" }).onNotification("session/cancel", () => turn.onCancel());
  for (const [method, handle] of Object.entries(handlers)) {
    app.onRequest(method, ({ params, client }) => {
      Object.assign(turn, { client }).calls[method] = params;
      return handle(params);
    });
  }
  app.connect(acp.ndJsonStream(Writable.toWeb(socket), Readable.toWeb(socket)));
}
