// Serves the live page, read-only, to this machine alone and only to whoever has its URL.
import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { errorCode, errorMessage, UserError } from "../../util/errors.ts";
import type { RunSource } from "../run-source.ts";
import { overview } from "./overview.ts";
import { MAX_FILE_CHARS, page } from "./page.ts";
import { taskPanel } from "./task-panel.ts";

type Answer = readonly [status: number, body: string];

/** Any other name was pointed here by a site that wants to read the page. The port may differ, through a tunnel. */
const OWN_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;

const HEADERS = {
  "Cache-Control": "no-store",
  "Content-Security-Policy": "frame-ancestors 'none'",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
};

/** `current` gives the run as it now stands. Port 0 is any free one. Resolves to the URL, and serves until the process ends. */
export async function servePage(current: () => Promise<RunSource>, port: number): Promise<string> {
  const token = randomBytes(16).toString("hex");
  const server = createServer((request, response) => {
    void answer(request, token, current).then(([status, body]) => {
      const type = `text/${status === 200 ? "html" : "plain"}; charset=utf-8`;
      response.writeHead(status, { ...HEADERS, "Content-Type": type }).end(body);
    });
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: unknown) => {
    const cause = errorCode(error) === "EADDRINUSE" ? "is in use" : `cannot be used (${errorMessage(error)})`;
    throw new UserError(`Port ${port} ${cause}.`, "Give another with --port, or none for any free one.");
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/${token}/`;
}

async function answer(
  { method, url = "", headers }: IncomingMessage,
  token: string,
  current: () => Promise<RunSource>,
): Promise<Answer> {
  if (!OWN_HOST.test(headers.host ?? "")) return [403, "This page is served as 127.0.0.1 or localhost only."];
  const [, given = "", route, task] = url.replace(/\?.*/, "").split("/");
  const [offered, expected] = [Buffer.from(given), Buffer.from(token)];
  if (offered.length !== expected.length || !timingSafeEqual(offered, expected) || route === undefined)
    return [403, "Open the whole URL that `orchestrate watch --web` printed."];
  if (method !== "GET" && method !== "HEAD") return [405, "This page only reads."];
  const source = await current().catch(() => null);
  if (!source) return [410, "This run has been removed, or cannot be read. The page shows it as it last saw it."];
  try {
    const view = source.report();
    if (route === "") return [200, page(view)];
    if (route === "overview") return [200, overview(view).text];
    const found = route === "task" && view.tasks.find(({ id }) => encodeURIComponent(id) === task);
    if (!found) return [404, "There is no such task or page."];
    return [200, taskPanel(found, await source.files(found.id, MAX_FILE_CHARS)).text];
  } catch (error) {
    return [500, source.mask(errorMessage(error))];
  }
}
