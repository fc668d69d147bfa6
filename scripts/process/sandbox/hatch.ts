// A socket through which a program inside can put a question to the engine: one line of JSON each way.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { errorMessage, EXIT, UserError } from "../../util/errors.ts";

/** Names the socket. */
export const HATCH = "ORCHESTRATE_SOCKET";

/** Room for an attached file of 50 MB, in base64. */
const MAX_CHARS = 70_000_000;

type Answer = { value: unknown } | { error: string; exitCode: number };

function firstLine(socket: Socket): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = "";
    socket.on("error", reject).on("close", () => reject(new Error("the connection was closed")));
    socket.setEncoding("utf8").on("data", (chunk: string) => {
      text += chunk;
      if (text.length > MAX_CHARS) socket.destroy();
      else if (chunk.endsWith("\n")) resolve(text);
    });
  });
}

/** Resolves to the way to close it, which waits for the answers that are being worked on. */
export async function openHatch(path: string, answer: (question: unknown) => Promise<unknown>) {
  const clients = new Set<Socket>();
  let queue: Promise<unknown> = Promise.resolve();
  async function serve(client: Socket): Promise<Answer> {
    try {
      const question: unknown = JSON.parse(await firstLine(client));
      const answered = answer(question);
      queue = Promise.allSettled([queue, answered]);
      return { value: await answered };
    } catch (error) {
      return { error: errorMessage(error), exitCode: error instanceof UserError ? error.exitCode : EXIT.failed };
    }
  }
  const server = createServer((client) => {
    clients.add(client.on("close", () => clients.delete(client)));
    void serve(client).then((reply) => client.end(`${JSON.stringify(reply)}\n`));
  });
  await once(server.listen(path), "listening");
  return async () => {
    server.close();
    for (const client of clients) client.destroy();
    await queue;
  };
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
