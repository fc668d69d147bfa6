// A subscription's limit in front of the scripted model, refusing calls as each vendor's service does.
import { createServer, request as forward } from "node:http";
import { buffer } from "node:stream/consumers";
import { listening } from "./logins.js";

/** The step after which the limit is reached. */
export const SPEND = { run: "echo spent-$((6 * 7))" };

const REFUSALS = {
  claude: (resetsAt) => ({
    headers: {
      "anthropic-ratelimit-unified-status": "rejected",
      "anthropic-ratelimit-unified-representative-claim": "five_hour",
      "anthropic-ratelimit-unified-reset": String(resetsAt),
    },
    body: { type: "error", error: { type: "rate_limit_error", message: "Over the account's rate limit." } },
  }),
  codex: (resetsAt) => ({ body: { error: { type: "usage_limit_reached", plan_type: "plus", resets_at: resetsAt } } }),
};

/** It lasts from `SPEND` until the first whole minute that is `lastsMs` later, since both programs tell no seconds. */
export async function withQuota(model, name, lastsMs) {
  const quota = { resetsAt: null };
  async function answer(request, response) {
    const sent = await buffer(request);
    if (sent.includes("spent-42")) quota.resetsAt ??= Math.ceil((Date.now() + lastsMs) / 60_000) * 60_000;
    if (Date.now() < quota.resetsAt) {
      const { headers, body } = REFUSALS[name](quota.resetsAt / 1000);
      return response.writeHead(429, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
    }
    forward(model.url + request.url, { method: request.method, headers: request.headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    )
      .on("error", () => response.destroy())
      .end(sent);
  }
  const server = createServer((request, response) => void answer(request, response).catch(() => response.destroy()));
  return Object.assign(quota, { url: await listening(server) });
}
