// Sends the messages that wait in the run's memos: comments, uploads, Andon's notes and answers to people.
import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync } from "node:fs";
import { parse } from "node:path";
import type { Mask } from "../util/secrets.ts";
import { faultOf, faultText } from "./faults.ts";
import type { Link } from "./link.ts";
import { outgoingMessages, uploadFolder, type OutgoingMessage } from "./memos.ts";
import { botName, statusLines } from "./messages.ts";
import type { People } from "./people.ts";
import { joinLines, linkTo, mention, withoutIds, type Message } from "./text.ts";
import type { Thread } from "./thread.ts";

/** An image or a recording goes as it is: bytes that looked like a secret by chance would be ruined by the mask. */
function masked(bytes: Buffer, mask: Mask): Buffer {
  if (isUtf8(bytes)) return Buffer.from(mask(bytes.toString()));
  return bytes.includes(0) ? bytes : Buffer.from(mask(bytes.toString("latin1")), "latin1");
}

/** Sends the oldest message of that kind. False if there is none. */
export async function sendOldest(link: Link, thread: Thread, people: People, kind: "post" | "upload") {
  const message = outgoingMessages(link.tree.state).find(({ file }) => (file ? "upload" : "post") === kind);
  if (!message) return false;
  const { id, file, required } = message;
  const { workspace, mask } = link.options;
  const forget = () => link.save(`letter.${id}`, null);

  async function upload(title: string): Promise<void> {
    const path = workspace.file(uploadFolder(id), title);
    if (!existsSync(path)) return noteFailure(link, id, "its copy in the workspace is gone.", true);
    const { name, ext } = parse(mask(title));
    const filename = `${name.replace(/[^\w-]+/g, "-")}-${id}${ext.replace(/[^\w.]+/g, "").toLowerCase()}`;
    const content = { file: masked(readFileSync(path), mask), initial_comment: render().text };
    await thread.upload({ filename, title: mask(title), ...content }, forget);
    workspace.fs.remove(workspace.file(uploadFolder(id)));
  }

  const operators = message.hint?.includes("{operators}") ? await people.operatorNames() : "";
  const render = () => queuedMessage(link, message, operators);
  try {
    await (file ? upload(file) : thread.post(`letter.${id}`, render, forget));
  } catch (error) {
    const fault = faultOf(error);
    const isAbandoned = !required || fault.kind === "refused";
    noteFailure(link, id, faultText(fault), isAbandoned);
    if (!isAbandoned) throw error;
  }
  return true;
}

/** The command that queued the message reads `error`, unless it has taken the message back. */
function noteFailure(link: Link, id: string, error: string, isAbandoned: boolean): void {
  const message = link.recall(`letter.${id}`);
  if (!message) return;
  link.save(`letter.${id}`, { ...message, error, isAbandoned });
  if (isAbandoned && message.required) link.warn(`a required post was given up: ${error} It said: ${message.text}`);
}

function queuedMessage(link: Link, message: OutgoingMessage, operators: string): Message {
  const { text, sender, agentId, quote, hint = "" } = message;
  const { write } = link;
  if (sender === undefined) {
    const dispatcher = message.mentionsDispatcher ? link.recall("dispatcher")?.id : null;
    const lines = joinLines(
      mention(dispatcher) + write.line(withoutIds(text), 700),
      quote && write.quote(quote, 1600),
      linkTo(message.url),
      hint.replaceAll("{bot}", mention(link.bot?.userId).trim()).replaceAll("{operators}", () => write.line(operators)),
      message.withStatus && statusLines(link, Date.now()),
    );
    return { username: botName(link), text: lines };
  }
  const view = agentId && linkTo(`https://cursor.com/agents/${encodeURIComponent(agentId)}`, "view");
  const body = `*${write.line(sender, 100)}*: ${write.markdown(text, 2400)}`;
  return { username: write.username(sender), text: joinLines(body, view) };
}
