// An HTTP proxy that lets one program reach the allowed hosts, and no other. It does not look inside a connection.
import { once } from "node:events";
import { createServer, request, type IncomingMessage, type ServerResponse } from "node:http";
import { connect, type ListenOptions } from "node:net";
import type { Duplex } from "node:stream";
import { hostOf, isAllowedHost } from "./hosts.ts";

/** Resolves to the way to close it. */
export async function startProxy(
  address: ListenOptions,
  allowed: readonly string[],
  onRefused: (target: string) => void,
): Promise<() => void> {
  const admits = (target: string | null): target is string => {
    if (target && !isAllowedHost(allowed, target)) onRefused(target);
    return !!target && isAllowedHost(allowed, target);
  };

  function forward(incoming: IncomingMessage, response: ServerResponse): void {
    const { url = "", method, headers } = incoming;
    if (!url.startsWith("http:") || !admits(hostOf(url)))
      return void response.writeHead(403).end("This host is not in the sandbox's allowHosts.\n");
    const outgoing = request(url, { method, headers, agent: false }, (answer) => {
      response.writeHead(answer.statusCode ?? 502, answer.headers);
      answer.on("error", () => response.destroy()).pipe(response);
    });
    incoming.pipe(outgoing.on("error", () => response.destroy()));
    response.on("close", () => outgoing.destroy());
  }

  function tunnel({ url }: IncomingMessage, client: Duplex, head: Buffer): void {
    const target = hostOf(`http://${url}`);
    if (!admits(target)) return void client.end("HTTP/1.1 403 Not in the sandbox's allowHosts\r\n\r\n");
    const at = target.lastIndexOf(":");
    const host = target.slice(0, at).replace(/^\[|\]$/g, "");
    const far = connect({ host, port: Number(target.slice(at + 1)), allowHalfOpen: true }, () => {
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      far.write(head);
      client.pipe(far).pipe(client);
    });
    far.on("error", () => client.destroy());
    client.on("close", () => far.destroy());
  }

  const clients = new Set<Duplex>();
  const server = createServer({ requestTimeout: 0 }, forward).on("connect", tunnel);
  server.on("connection", (client) => {
    clients.add(client);
    client.on("error", () => {}).on("close", () => clients.delete(client));
  });
  await once(server.listen(address), "listening");
  return () => {
    server.close();
    for (const client of clients) client.destroy();
  };
}
