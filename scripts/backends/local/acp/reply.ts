// What an agent's updates add up to. The protocol's answer to a prompt holds no text.
import type { SessionUpdate, ToolCall, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Activity } from "../../../model/events.ts";
import { Capture } from "../../../process/capture.ts";
import type { Mask } from "../../../util/secrets.ts";
import { MESSAGE_LIMITS } from "../driver.ts";

const TOOL_OUTPUT_CHARS = 10_000;

interface Tool {
  title: string;
  name: string;
  status: string;
  output: Capture;
}

export class Reply {
  /** Codex ends a turn whose model call failed as it ends any other, with the error as its message. */
  isError = false;
  usedTools = false;
  readonly #mask: Mask;
  #message: Capture;
  #messageId: string | null = null;
  #isMessageOver = false;
  /** Those still running. An update gives only the fields that changed. */
  readonly #tools = new Map<string, Tool>();

  constructor(mask: Mask) {
    this.#mask = mask;
    this.#message = new Capture(MESSAGE_LIMITS, mask);
  }

  /** The last message. Earlier ones are remarks on the work. */
  get message(): string {
    return this.#message.text;
  }

  /** Returns what to put in the transcript. */
  add(update: SessionUpdate): Activity | null {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        return update.content.type === "text" ? this.#say(update.content.text, update.messageId ?? null) : null;
      case "agent_thought_chunk":
        return update.content.type === "text" ? { kind: "thinking", text: update.content.text } : null;
      case "tool_call":
        this.#isMessageOver = true;
        return this.#use(update);
      case "tool_call_update":
        return this.#use(update);
      case "plan":
        return { kind: "status", text: update.entries.map((entry) => `[${entry.status}] ${entry.content}\n`).join("") };
      case "session_info_update": {
        const codex = update._meta?.codex as { threadStatus?: { type?: string } } | undefined;
        this.isError ||= codex?.threadStatus?.type === "systemError";
        return null;
      }
      default:
        return null;
    }
  }

  #say(text: string, messageId: string | null): Activity {
    const isNew = this.#isMessageOver || messageId !== this.#messageId;
    // Blank text after the handoff must not replace it.
    if (isNew && !text.trim()) return { kind: "text", text };
    const gap = isNew && !this.#isMessageOver && this.#messageId !== null ? "\n" : "";
    if (isNew) this.#message = new Capture(MESSAGE_LIMITS, this.#mask);
    this.#messageId = messageId;
    this.#isMessageOver = false;
    this.#message.add(text);
    return { kind: "text", text: gap + text };
  }

  #use(call: ToolCall | ToolCallUpdate): Activity {
    this.usedTools = true;
    const id = call.toolCallId;
    const known = this.#tools.get(id);
    const title = call.title ?? known?.title ?? "";
    const name = call.name ?? known?.name ?? call.kind ?? call.title ?? "tool";
    const status = call.status ?? known?.status ?? "pending";
    // Codex sends a command's output in pieces. They are joined first, so that no secret is split before it is masked.
    const output =
      known?.output ?? new Capture({ headChars: TOOL_OUTPUT_CHARS, tailChars: TOOL_OUTPUT_CHARS }, this.#mask);
    const piece = (call._meta?.terminal_output_delta as { data?: unknown } | undefined)?.data;
    if (typeof piece === "string") output.add(piece);

    const isOver = status === "completed" || status === "failed";
    if (isOver) this.#tools.delete(id);
    else this.#tools.set(id, { title, name, status, output });
    const result = isOver ? output.text || (call.rawOutput ?? call.content) : undefined;
    return { kind: "tool", text: title, tool: { id, name, status, args: call.rawInput, result } };
  }
}
