// Sends the messages that wait in the run's memos: comments, uploads, Andon's notes and answers to people.
import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { parse } from "node:path";
import type { Mask } from "../util/secrets.ts";
import { faultOf, faultText } from "./faults.ts";
import type { Link } from "./link.ts";
import { outgoingMessages, uploadFolder, type OutgoingMessage } from "./memos.ts";
import { botName, type MessageContext } from "./messages.ts";
import { joinLines, linkTo, mention, type Message } from "./text.ts";
import type { Thread } from "./thread.ts";

/** An image or a recording goes as it is: bytes that looked like a secret by chance would be ruined by the mask. */
function masked(bytes: Buffer, mask: Mask): Buffer {
  if (isUtf8(bytes)) return Buffer.from(mask(bytes.toString()));
  return bytes.includes(0) ? bytes : Buffer.from(mask(bytes.toString("latin1")), "latin1");
}

export class Outbox {
  readonly #link: Link;
  readonly #thread: Thread;
  readonly #context: () => MessageContext;

  constructor(link: Link, thread: Thread, context: () => MessageContext) {
    this.#link = link;
    this.#thread = thread;
    this.#context = context;
  }

  /** Sends the oldest message of that kind. */
  async send(kind: "post" | "upload"): Promise<boolean> {
    const link = this.#link;
    const next = outgoingMessages(link.tree.state).find(({ file }) => (file ? "upload" : "post") === kind);
    if (!next) return false;
    const { id, ...message } = next;
    const forget = () => link.save(`letter.${id}`, null);
    try {
      if (message.file) await this.#upload(id, message.file, message, forget);
      else await this.#thread.post(`letter.${id}`, () => this.#render(message), forget);
    } catch (error) {
      const fault = faultOf(error);
      const isAbandoned = !message.required || fault.kind === "refused";
      this.#fail(id, faultText(fault), isAbandoned);
      if (!isAbandoned) throw error;
    }
    return true;
  }

  async #upload(id: string, title: string, message: OutgoingMessage, forget: () => void): Promise<void> {
    const { workspace, mask } = this.#link.options;
    const path = workspace.file(uploadFolder(id), title);
    if (!existsSync(path)) return this.#fail(id, "its copy in the workspace is gone.", true);
    const { name, ext } = parse(mask(title));
    const upload = {
      filename: `${name.replace(/[^\w-]+/g, "-")}-${id}${ext.replace(/[^\w.]+/g, "").toLowerCase()}`,
      title: mask(title),
      file: masked(readFileSync(path), mask),
      initial_comment: this.#render(message).text,
    };
    await this.#thread.upload(upload, forget);
    rmSync(workspace.file(uploadFolder(id)), { recursive: true, force: true });
  }

  /** The command that queued the message reads `error`, unless it has taken the message back. */
  #fail(id: string, error: string, isAbandoned: boolean): void {
    const link = this.#link;
    const message = link.recall(`letter.${id}`);
    if (!message) return;
    link.save(`letter.${id}`, { ...message, error, isAbandoned });
    if (isAbandoned && message.required) link.warn(`a required post was given up: ${error} It said: ${message.text}`);
  }

  #render({ text, sender, agentId, mentionsDispatcher }: OutgoingMessage): Message {
    const context = this.#context();
    const { write } = context;
    if (sender === undefined) {
      const dispatcher = mentionsDispatcher ? this.#link.recall("dispatcher")?.id : null;
      return { username: botName(context), text: mention(dispatcher) + write.line(text, 1000) };
    }
    const view = agentId && linkTo(`https://cursor.com/agents/${encodeURIComponent(agentId)}`, "view");
    return {
      username: write.username(sender),
      text: joinLines(`*${write.line(sender, 100)}*: ${write.lines(text, 2400)}`, view),
    };
  }
}
