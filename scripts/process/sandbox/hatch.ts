// A socket through which a program inside can put a question to the engine: one line of JSON each way.
import { connect, type Socket } from "node:net";
import { errorMessage, EXIT, UserError } from "../../util/errors.ts";
import { openService } from "./service.ts";

/** Names the socket. */
export const HATCH = "ORCHESTRATE_SOCKET";

/** Room for an attached file of 50 MB, in base64. */
const MAX_CHARS = 70_000_000;

type Answer = { value: unknown } | { error: string; exitCode: number };

function firstLine(socket: Socket): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = "";
    const onClosed = () => reject(new Error("the connection was closed"));
    socket.on("error", reject).on("end", onClosed).on("close", onClosed);
    socket.setEncoding("utf8").on("data", (chunk: string) => {
      text += chunk;
      if (text.length > MAX_CHARS) socket.destroy();
      else if (chunk.endsWith("\n")) resolve(text);
    });
  });
}

/** Resolves to the way to close it, which waits for the answers that are being worked on. */
export function openHatch(path: string, answer: (question: unknown) => Promise<unknown>) {
  async function replyTo(client: Socket): Promise<Answer> {
    try {
      return { value: await answer(JSON.parse(await firstLine(client))) };
    } catch (error) {
      return { error: errorMessage(error), exitCode: error instanceof UserError ? error.exitCode : EXIT.failed };
    }
  }
  return openService(path, async (client) => void client.end(`${JSON.stringify(await replyTo(client))}\n`));
}

export async function askThroughHatch<T>(path: string, question: object): Promise<T> {
  const socket = connect(path);
  socket.write(`${JSON.stringify(question)}\n`);
  const line = await firstLine(socket).catch((error: unknown) => {
    const cause = `The run's engine cannot be reached (${errorMessage(error)}).`;
    throw new UserError(cause, "Say it in your handoff instead.", EXIT.failed);
  });
  const reply = JSON.parse(line) as Answer;
  if ("value" in reply) return reply.value as T;
  const [cause = "", ...next] = reply.error.split("\n");
  throw new UserError(cause, next.join("\n"), reply.exitCode);
}
