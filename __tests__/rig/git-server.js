// Serves a scratch folder's repositories over HTTP, with git's own CGI program, to clients that give `credentials`.
import { spawn } from "node:child_process";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { onCleanup } from "./scratch.js";

/** Returns the host and port. */
export async function gitServer(box, credentials) {
  const server = createServer((request, response) => {
    if (request.headers.authorization !== `Basic ${btoa(credentials)}`)
      return void response.writeHead(401, { "www-authenticate": "Basic" }).end();
    const [path, query = ""] = request.url.split("?");
    const env = {
      ...box.env,
      GIT_PROJECT_ROOT: box.root,
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "tester",
      PATH_INFO: path,
      QUERY_STRING: query,
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    };
    const child = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    request.pipe(child.stdin.on("error", () => {}));
    void buffer(child.stdout).then((output) => {
      const end = output.indexOf("\r\n\r\n");
      const lines = output.subarray(0, end).toString().split("\r\n");
      const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
      response.writeHead(parseInt(Status), headers).end(output.subarray(end + 4));
    });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onCleanup(() => {
    server.closeAllConnections();
    server.close();
  });
  return `127.0.0.1:${server.address().port}`;
}
