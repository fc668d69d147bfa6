// A network's proxy, on loopback. It opens tunnels only to this machine.
import { createServer } from "node:http";
import { connect } from "node:net";
import { onCleanup } from "./scratch.js";

/**
 * `tunnels` lists each `host:port` that was reached through it, and `ports` has the ports that it called from. With
 * `login`, as `user:password`, it asks for that.
 */
export async function startProxy({ login } = {}) {
  const [tunnels, ports, sockets] = [[], new Set(), new Set()];
  const server = createServer((_request, response) => response.writeHead(405).end());
  server.on("connect", ({ url: target, headers }, client, head) => {
    sockets.add(client.on("error", () => {}));
    if (login && headers["proxy-authorization"] !== `Basic ${btoa(login)}`)
      return client.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    const [host, port] = target.split(":");
    if (host !== "127.0.0.1") return client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    tunnels.push(target);
    const far = connect(Number(port), host, () => {
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      ports.add(far.localPort);
      far.write(head);
      far.pipe(client).pipe(far);
    });
    sockets.add(far.on("error", () => client.destroy()));
    client.on("close", () => far.destroy());
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onCleanup(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  const url = `http://${login ? `${login}@` : ""}127.0.0.1:${server.address().port}`;
  return { url, tunnels, ports, env: { HTTP_PROXY: url, HTTPS_PROXY: url } };
}
