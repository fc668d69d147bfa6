// Node's fetch ignores the proxy that the user's environment names, so every client of a service asks for it here.
import { createRequire } from "node:module";
import type * as Undici from "undici";
import { UserError } from "./errors.ts";
import type { Env } from "./secrets.ts";

/** A request's own deadline does not end a tunnel that is still being opened, which would keep the process alive. */
const TUNNEL_WITHIN_MS = 30_000;

const dispatchers = new WeakMap<Env, Undici.Dispatcher>();

/** Follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. Undefined if no proxy is named; throws a UserError if one is malformed. */
export function proxyFor(env: Env): Undici.Dispatcher | undefined {
  const [httpProxy, httpsProxy] = [addressIn(env, "HTTP_PROXY"), addressIn(env, "HTTPS_PROXY")];
  if (!httpProxy && !httpsProxy) return undefined;
  if (!dispatchers.has(env)) {
    // It is slow to load, and most users have no proxy.
    const { EnvHttpProxyAgent, Pool } = createRequire(import.meta.url)("undici") as typeof Undici;
    const clientFactory = (url: URL, options: object) =>
      new Pool(url, { ...options, headersTimeout: TUNNEL_WITHIN_MS });
    const noProxy = env.no_proxy || env.NO_PROXY || "";
    dispatchers.set(env, new EnvHttpProxyAgent({ httpProxy, httpsProxy, noProxy, clientFactory }));
  }
  return dispatchers.get(env);
}

/** `init`, for a `fetch` that goes through the proxy if there is one. */
export function viaProxy(env: Env, init?: RequestInit): RequestInit {
  const dispatcher = proxyFor(env);
  // Node's types describe an older release of the same library.
  return { ...init, ...(dispatcher && { dispatcher: dispatcher as never }) };
}

/** As curl and git read it: the lower-case name comes first, and `host:port` needs no scheme. */
function addressIn(env: Env, upper: string): string {
  const name = env[upper.toLowerCase()] ? upper.toLowerCase() : upper;
  const value = env[name]?.trim();
  if (!value) return "";
  const address = value.includes("://") ? value.replace(/^socks5h:/, "socks5:") : `http://${value}`;
  if (URL.canParse(address) && /^(https?|socks5):/i.test(address)) return address;
  // The value may hold a password, so it is not shown.
  throw new UserError(
    `${name} is not the address of a proxy.`,
    "Write it as http://host:port or http://user:password@host:port, with signs in the password percent-encoded.",
  );
}
