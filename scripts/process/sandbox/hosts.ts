// The rules of `allowHosts`. An entry is `host`, `*.domain` or either with `:port`.
import type { Env } from "../../util/secrets.ts";
import { withFlags } from "./caches.ts";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

function parse(entry: string): { host: string; port: number | null } {
  const [, host = "", port] = /^(.*?)(?::(\d+))?$/.exec(entry.toLowerCase()) ?? [];
  return { host: LOOPBACK.includes(host) ? "localhost" : host, port: port ? Number(port) : null };
}

/** `target` is `host:port`. */
export function isAllowedHost(allowed: readonly string[], target: string): boolean {
  const wanted = parse(target);
  return allowed.map(parse).some(({ host, port }) => {
    const isHost = host.startsWith("*.") ? wanted.host.endsWith(host.slice(1)) : host === wanted.host;
    return isHost && (port === null || port === wanted.port);
  });
}

export const localPortsIn = (allowed: readonly string[]): number[] => [
  ...new Set(allowed.map(parse).flatMap(({ host, port }) => (host === "localhost" && port ? [port] : []))),
];

/** As `host:port`. Null for what is no web address. */
export function hostOf(address: string | undefined): string | null {
  const url = address && URL.canParse(address) ? new URL(address) : null;
  if (!url || !/^https?:$/.test(url.protocol)) return null;
  return `${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`;
}

export function proxyVariables(env: Env, port: number): Env {
  const url = `http://127.0.0.1:${port}`;
  const proxies = { HTTP_PROXY: url, HTTPS_PROXY: url, ALL_PROXY: url, NO_PROXY: "localhost,127.0.0.1,::1" };
  const forJava = ["http", "https"].map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${port}`);
  return {
    ...proxies,
    ...Object.fromEntries(Object.entries(proxies).map(([name, value]) => [name.toLowerCase(), value])),
    NODE_USE_ENV_PROXY: "1",
    JAVA_TOOL_OPTIONS: withFlags(env.JAVA_TOOL_OPTIONS, forJava.join(" ")),
  };
}
