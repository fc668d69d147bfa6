// A Slack on loopback, for what the emulator lacks: size limits, paging, faults, lost answers and Socket Mode.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import { onCleanup, until } from "../rig/scratch.js";

const BOT_TOKEN = "xoxb-dummy-0000000000";
export const APP_TOKEN = "xapp-dummy-0000000000";
export const CHANNEL = "C1";
/** The scratch folder's git email is this user's. */
export const DISPATCHER = "UDISPATCHER";

const PAGE = 25;
const MAX_SOCKETS = 10;
const MAX_BLOCK_CHARS = 13_000;
const fail = (error) => ({ ok: false, error });

export class FakeSlack {
  messages = [];
  calls = [];
  sockets = [];
  /** The app's connections that no run of the test holds. */
  socketsElsewhere = 0;
  connections = 0;
  scopes = null;
  /** May return "hang", "limit", "drop" (not done), "lose" (done, with no answer) or one of Slack's error codes. */
  fault = () => undefined;
  #count = 0;

  static async start() {
    const slack = new FakeSlack();
    const server = createServer(
      (request, response) => void slack.#serve(request, response).catch(() => response.destroy()),
    );
    server.on("connection", () => slack.connections++);
    const sockets = new WebSocketServer({ server }).on("connection", (socket) => {
      socket.on("error", () => {});
      if (slack.#open.length + slack.socketsElsewhere >= MAX_SOCKETS)
        return socket.send(JSON.stringify({ type: "disconnect", reason: "too_many_websockets" }));
      slack.sockets.push(socket);
      socket.send(JSON.stringify({ type: "hello", num_connections: slack.#open.length + slack.socketsElsewhere }));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    slack.address = `127.0.0.1:${server.address().port}`;
    slack.env = {
      SLACK_BOT_TOKEN: BOT_TOKEN,
      SLACK_CHANNEL_ID: CHANNEL,
      SLACK_API_URL: `http://${slack.address}/api/`,
    };
    onCleanup(() => {
      for (const socket of sockets.clients) socket.terminate();
      server.closeAllConnections();
      server.close();
    });
    return slack;
  }

  get kickoffs() {
    return this.messages.filter(({ thread_ts }) => !thread_ts);
  }

  /** As a member sees it. */
  get transcript() {
    const shown = ({ username, user, text: words, blocks = [{ text: { text: words } }] }) => {
      const parts = blocks.map(
        (block) => block.text?.text ?? block.elements.map((one) => `[${one.text.text}]`).join(" "),
      );
      return `${username ?? user}:\n${parts.join("\n").replace(/^/gm, "    ")}`;
    };
    return this.messages.map(shown).join("\n");
  }

  get #open() {
    return this.sockets.filter((socket) => socket.readyState === socket.OPEN);
  }

  saying(pattern) {
    return this.messages.filter((message) => pattern.test(message.text));
  }

  says(pattern) {
    return until(() => this.saying(pattern)[0], `${pattern} in Slack`);
  }

  callsTo(method) {
    return this.calls.filter((call) => call.method === method);
  }

  /** Resolves when a whole call to `method` has begun and ended after now. */
  async polls(method) {
    const before = this.callsTo(method).length;
    await until(() => this.callsTo(method).length >= before + 2, `polls of ${method}`);
  }

  /** With a socket, the event is also delivered. */
  react(message, user, isAdded, socket) {
    message.reactors = [...message.reactors.filter((other) => other !== user), ...(isAdded ? [user] : [])];
    const item = { type: "message", channel: CHANNEL, ts: message.ts };
    this.#emit(socket, {
      type: isAdded ? "reaction_added" : "reaction_removed",
      user,
      reaction: "rotating_light",
      item,
    });
  }

  reply({ ts: thread_ts }, user, words, socket) {
    this.#emit(socket, { type: "message", channel: CHANNEL, ...this.#add({ user, text: words, thread_ts }) });
  }

  async click(message, label, user, socket) {
    const find = () => message.blocks.flatMap(({ elements = [] }) => elements).find((one) => one.text.text === label);
    const { action_id, value } = await until(find, `the button ${label}`);
    const actions = [{ type: "button", block_id: "b", action_id, value, action_ts: this.#nextTs() }];
    const payload = {
      type: "block_actions",
      team: { id: "T1" },
      user: { id: user },
      channel: { id: CHANNEL },
      message,
      actions,
    };
    socket.send(JSON.stringify({ type: "interactive", envelope_id: this.#nextTs(), payload }));
  }

  #emit(socket, event) {
    const payload = { type: "event_callback", team_id: "T1", event_id: this.#nextTs(), event };
    socket?.send(JSON.stringify({ type: "events_api", envelope_id: this.#nextTs(), payload }));
  }

  #nextTs() {
    return `${Math.floor(Date.now() / 1000)}.${String(++this.#count).padStart(6, "0")}`;
  }

  #add(fields) {
    this.messages.push({ ts: this.#nextTs(), reactors: [], ...fields });
    return this.messages.at(-1);
  }

  async #serve(request, response) {
    const body = await text(request);
    if (request.url === "/upload") return response.end("OK");
    const method = request.url.replace("/api/", "");
    const args = Object.fromEntries(new URLSearchParams(body));
    for (const name of ["blocks", "metadata", "files"]) if (args[name]) args[name] = JSON.parse(args[name]);
    this.calls.push({ method, args, at: Date.now() });
    const fault = await Promise.resolve(this.fault(method, args));
    if (fault === "hang") return;
    if (fault === "limit") return response.writeHead(429, { "retry-after": "2" }).end();
    const answer = fault && fault !== "lose" ? fail(fault) : { ok: true, ...this.#answer(method, args, request) };
    if (fault === "drop" || fault === "lose") return response.destroy();
    response.writeHead(200, this.scopes ? { "x-oauth-scopes": this.scopes.join(",") } : {}).end(JSON.stringify(answer));
  }

  #answer(method, args, { headers }) {
    const token = args.token ?? headers.authorization?.replace("Bearer ", "") ?? "";
    if (!/^x(oxb|app)-/.test(token)) return fail(token ? "invalid_auth" : "not_authed");
    if (token.startsWith("xapp-") !== (method === "apps.connections.open")) return fail("not_allowed_token_type");
    const message = this.messages.find(({ ts }) => ts === (args.ts ?? args.timestamp));
    if (args.text?.length > 4000) return fail("msg_too_long");
    const sizes = (args.blocks ?? []).flatMap((block) => block.text?.text.length ?? []);
    if (args.blocks?.length > 50 || sizes.some((size) => size < 1 || size > 3000)) return fail("invalid_blocks");
    if (sizes.reduce((sum, size) => sum + size, 0) > MAX_BLOCK_CHARS) return fail("msg_blocks_too_long");
    if ((args.ts ?? args.timestamp) && !message)
      return fail(method === "conversations.replies" ? "thread_not_found" : "message_not_found");
    switch (method) {
      case "auth.test":
        return { user_id: "UBOT", bot_id: "B1", user: "orchestrate", team: "Test", url: "https://test.slack.com/" };
      case "apps.connections.open":
        return { url: `ws://${this.address}/` };
      case "users.lookupByEmail":
        return args.email === "test@example.com"
          ? { user: { id: DISPATCHER, real_name: "Test User" } }
          : fail("users_not_found");
      case "users.info":
        if (!/^U[A-Z]+$/.test(args.user)) return fail("user_not_found");
        return { user: { name: args.user.slice(1).toLowerCase() } };
      case "chat.postMessage": {
        const author = args.username ? { subtype: "bot_message" } : { user: "UBOT" };
        const posted = this.#add({ ...args, bot_id: "B1", ...author });
        // An app hears of its own posts and edits too.
        this.#emit(this.#open.at(-1), { type: "message", ...posted, channel: CHANNEL });
        return { channel: CHANNEL, ts: posted.ts };
      }
      case "chat.update":
        Object.assign(message, { text: args.text, blocks: args.blocks });
        this.#emit(this.#open.at(-1), { type: "message", subtype: "message_changed", channel: CHANNEL, message });
        return { ts: message.ts };
      case "reactions.get": {
        const { reactors: users } = message;
        return {
          message: { reactions: users.length > 0 ? [{ name: "rotating_light", users, count: users.length }] : [] },
        };
      }
      case "reactions.add":
      case "reactions.remove":
        return this.react(message, "UBOT", method === "reactions.add");
      case "conversations.history":
        return this.#page(this.kickoffs.toReversed(), args);
      case "conversations.replies":
        return this.#page(
          this.messages.filter(({ thread_ts }) => thread_ts === args.ts),
          args,
          [message],
        );
      case "files.getUploadURLExternal":
        return { upload_url: `http://${this.address}/upload`, file_id: args.filename };
      case "files.completeUploadExternal": {
        const files = args.files.map(({ id }) => ({ name: id }));
        return {
          files: this.#add({ user: "UBOT", thread_ts: args.thread_ts, text: args.initial_comment, files }).files,
        };
      }
      default:
        return fail("unknown_method");
    }
  }

  #page(all, { cursor = 0, oldest = 0, include_all_metadata }, parent = []) {
    const rest = all.filter(({ ts }) => Number(ts) > Number(oldest)).slice(Number(cursor));
    const messages = [...parent, ...rest.slice(0, PAGE)].map((one) =>
      include_all_metadata === "true" ? one : { ...one, metadata: undefined },
    );
    return { messages, response_metadata: { next_cursor: rest.length > PAGE ? String(Number(cursor) + PAGE) : "" } };
  }
}
