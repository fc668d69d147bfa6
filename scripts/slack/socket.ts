// Socket Mode. Slack hands each event to just one of an app's connections, so this process may get another run's and
// miss its own. Reactions and replies are therefore also polled, and a stray click is passed on.
import { randomUUID } from "node:crypto";
import { App, SocketModeReceiver, type BlockButtonAction } from "@slack/bolt";
import { must } from "../util/errors.ts";
import { SILENT } from "./api.ts";
import type { Controls } from "./controls.ts";
import { CORD_EMOJI, type Cord } from "./cord.ts";
import { CROWDED } from "./faults.ts";
import { within } from "./lane.ts";
import type { Link } from "./link.ts";
import { BUTTONS, type Action } from "./messages.ts";
import type { Posted } from "./thread.ts";

const HELLO_WITHIN_MS = 15_000;

export class Socket {
  isConnected = false;
  /** The app has all the connections that Slack allows. */
  #isCrowded = false;
  readonly #link: Link;
  readonly #receiver: SocketModeReceiver;

  /** `onChange` is called when there is a connection to make, a click to pass on, or buttons to show. */
  constructor(link: Link, parts: { appToken: string; cord: Cord; controls: Controls; onChange: () => void }) {
    const { appToken, cord, controls, onChange } = parts;
    this.#link = link;
    // Bolt's own reconnecting turns a refused token into an unhandled rejection, which would end the run.
    this.#receiver = new SocketModeReceiver({
      appToken,
      logger: SILENT,
      ...(link.api.proxy && { dispatcher: link.api.proxy }),
      autoReconnectEnabled: false,
      installerOptions: { clientOptions: { ...link.api.clientOptions } },
    });
    // The client does not pass on why Slack ends a connection.
    this.#receiver.client.on("ws_message", (frame: unknown) => {
      if (typeof frame === "string" && frame.includes(`"${CROWDED}"`) && frame.includes('"disconnect"'))
        this.#isCrowded = true;
    });
    this.#receiver.client.on("disconnected", () => {
      this.isConnected = false;
      onChange();
    });
    const app = new App({
      receiver: this.#receiver,
      logger: SILENT,
      convoStore: false,
      ignoreSelf: false,
      clientOptions: { ...link.api.clientOptions },
      authorize: () => Promise.resolve({ botUserId: must(link.bot, "bot").userId }),
    });

    const isKickoff = (channel: string, ts?: string) => channel === link.kickoff?.channel && ts === link.kickoff.ts;
    const seen = new Set<string>();
    for (const type of ["reaction_added", "reaction_removed"] as const) {
      app.event(type, async ({ event: { reaction, item, user }, body }) => {
        if (reaction !== CORD_EMOJI || !isKickoff(item.channel, item.ts) || user === link.bot?.userId) return;
        if (seen.has(body.event_id)) return;
        seen.add(body.event_id);
        await cord.onReaction(user, type === "reaction_added");
      });
    }
    for (const type of ["message", "app_mention"] as const) {
      app.event(type, async ({ event }) => {
        const reply = event as Posted;
        if (isKickoff(event.channel, reply.thread_ts)) await controls.onReply(reply);
      });
    }
    const anyButton = new RegExp(`^(${Object.keys(BUTTONS).join("|")})$`);
    app.action<BlockButtonAction>(anyButton, async ({ ack, action, body }) => {
      await ack();
      const [run = "", subject = ""] = (action.value ?? "").split(" ");
      const id = `click.${action.action_ts || randomUUID()}`;
      const click = { action: action.action_id as Action, user: body.user.id, run, subject, id };
      if (run === link.tree.state.id) return controls.onClick(click);
      const thread_ts = (body.message as Posted | undefined)?.thread_ts ?? body.message?.ts;
      if (body.channel && thread_ts) controls.strays.push({ click, place: { channel: body.channel.id, thread_ts } });
      onChange();
    });
  }

  async connect(): Promise<boolean> {
    if (this.isConnected) return false;
    const start = () =>
      // A socket that closes before its greeting rejects with no error at all.
      this.#receiver.start().catch((error: unknown) => Promise.reject(error ?? new Error("the socket closed")));
    const greeting = this.#isCrowded
      ? null
      : await this.#link.api
          .call("apps.connections.open", () => within(HELLO_WITHIN_MS, start()))
          .catch((error: unknown) => (this.#isCrowded ? null : Promise.reject(error)));
    if (this.#isCrowded) {
      // As a fault of the set-up, it is tried again only after a minute.
      this.#isCrowded = false;
      throw Object.assign(new Error(CROWDED), { data: { error: CROWDED } });
    }
    if (!greeting) {
      await this.close();
      throw new Error("the socket stayed silent");
    }
    this.isConnected = true;
    return true;
  }

  async close(): Promise<void> {
    this.isConnected = false;
    await this.#receiver.stop();
  }
}
