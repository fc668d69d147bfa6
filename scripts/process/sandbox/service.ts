// A socket on which the engine serves every program of a run's clones, for as long as their sandbox is open.
import { once } from "node:events";
import { createServer, type Socket } from "node:net";

/** `signal` says that the client has gone, or that the service is closing. If it rejects, the client is cut off. */
export type Service = (client: Socket, signal: AbortSignal) => Promise<void>;

/** Resolves to the way to close it, which waits for what is being served to stop. */
export async function openService(path: string, serve: Service): Promise<() => Promise<void>> {
  const clients = new Map<Socket, Promise<unknown>>();
  const server = createServer({ allowHalfOpen: true }, (client) => {
    const gone = new AbortController();
    client.on("error", () => {}).on("close", () => gone.abort());
    const served = serve(client, gone.signal).catch(() => client.destroy());
    clients.set(
      client,
      served.finally(() => clients.delete(client)),
    );
  });
  await once(server.listen(path), "listening");
  return async () => {
    server.close();
    for (const client of clients.keys()) client.destroy();
    await Promise.all(clients.values());
  };
}
