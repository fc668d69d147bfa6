// A socket on which the engine serves programs in the sandbox.
import { once } from "node:events";
import { createServer, type Socket } from "node:net";

/** `signal` says that the client has gone, or that the service is closing. If it rejects, the client is cut off. */
export type Service = (client: Socket, signal: AbortSignal) => Promise<void>;

/** Resolves to the way to close it, which waits for what is being served to stop. */
export async function openService(path: string, serve: Service): Promise<() => Promise<void>> {
  const clients = new Set<Socket>();
  const serving = new Set<Promise<unknown>>();
  const server = createServer({ allowHalfOpen: true }, (client) => {
    const gone = new AbortController();
    clients.add(client);
    client.on("error", () => {}).on("close", () => clients.delete(client) && gone.abort());
    const served = serve(client, gone.signal).catch(() => client.destroy());
    serving.add(served);
    void served.finally(() => serving.delete(served));
  });
  await once(server.listen(path), "listening");
  return async () => {
    server.close();
    for (const client of clients) client.destroy();
    await Promise.all(serving);
  };
}
