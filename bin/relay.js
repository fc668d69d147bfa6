// Runs a command in a sandbox that has a loopback of its own, and leads ports there out to the engine's proxy.
// Plain JavaScript, since it starts before every such command and the loader of TypeScript is slow to start.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { connect, createServer } from "node:net";
import { constants } from "node:os";

const [gateway = "", command = "", ...args] = process.argv.slice(2);
/** @type {import("../scripts/process/sandbox/mechanism.ts").Gateway} */
const { port: proxyPort, socket: socketPath, localPorts } = JSON.parse(gateway);

/** @typedef {import("node:net").Socket} Socket */

/** @param {Socket} client @param {Socket} far */
function join(client, far) {
  far.on("error", () => client.destroy());
  client.on("close", () => far.end());
  client.pipe(far).pipe(client);
}

/** @param {number} port @param {(client: Socket) => void} serve */
function listen(port, serve) {
  const server = createServer({ allowHalfOpen: true }, (client) => serve(client.on("error", () => {})));
  return once(server.listen(port, "127.0.0.1"), "listening");
}

/** For clients that know no proxy, such as a database's. @param {number} port @param {Socket} client */
function tunnel(port, client) {
  request({ socketPath, method: "CONNECT", path: `localhost:${port}` })
    .on("error", () => client.destroy())
    .on("connect", (_response, far, head) => {
      client.write(head);
      join(client, far);
    })
    .end();
}

await Promise.all([
  listen(proxyPort, (client) => join(client, connect({ path: socketPath, allowHalfOpen: true }))),
  ...localPorts.map((port) => listen(port, (client) => tunnel(port, client))),
]);

// The command gets this signal too, and may need the network while it ends.
process.on("SIGTERM", () => {});
spawn(command, args, { stdio: "inherit" })
  .on("error", (error) => {
    console.error(error.message);
    process.exit(127);
  })
  .on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
