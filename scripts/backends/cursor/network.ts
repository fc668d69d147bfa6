// The SDK calls the global `fetch`, and has no option for a proxy or a deadline. So they are added here.
import { proxyFor, viaProxy } from "../../util/proxy.ts";
import type { Env } from "../../util/secrets.ts";

const KEY_EXCHANGE = "/auth/exchange_user_api_key";

const plainFetch = globalThis.fetch;

/** For the whole process. A request that brings its own signal, as a stream does, keeps it. */
export function routeRequests(env: Env, deadlineMs: number): void {
  // The SDK would report a malformed proxy as a fault of the network.
  proxyFor(env);
  globalThis.fetch = async (input, init) => {
    // With this token, the SDK asks for the account's privacy mode and sends analytics, over connections of its own
    // that know no proxy and never time out. Without it, it does neither, and takes the mode to be the private one.
    if (typeof input === "string" && input.endsWith(KEY_EXCHANGE)) return new Response(null, { status: 404 });
    return plainFetch(input, viaProxy(env, { ...init, signal: init?.signal ?? AbortSignal.timeout(deadlineMs) }));
  };
}
