// Octokit, kept within GitHub's limits. It is slow to load, so it is imported only when a call is due.
import { throttling } from "@octokit/plugin-throttling";
import { Octokit } from "@octokit/rest";
import { proxyFor, viaProxy } from "../util/proxy.ts";
import type { Env } from "../util/secrets.ts";
import type { Project } from "./project.ts";

export interface GitHubRepo {
  client: Octokit;
  owner: string;
  repo: string;
}

type Answer = Awaited<ReturnType<Octokit["request"]>>;

const CALL_WITHIN_MS = 20_000;
/** A call waits out a limit this long, twice at most. A longer wait is for its caller to make. */
const MAX_WAIT_SEC = 120;
const MAX_KEPT_ANSWERS = 200;
export const PAGE_SIZE = 100;

export function connect({ apiUrl }: Project, token: string, keys: Env): Octokit {
  proxyFor(keys);
  const silent = () => {};
  const log = { debug: silent, info: silent, warn: silent, error: silent };
  const waits = (seconds: number, _call: object, _client: object, tries: number) =>
    seconds <= MAX_WAIT_SEC && tries < 2;
  const fetchInTime = async (url: string, init: RequestInit) => {
    const response = await fetch(url, viaProxy(keys, { ...init, signal: AbortSignal.timeout(CALL_WITHIN_MS) }));
    // Octokit takes an answer that breaks off for an empty one, such as a list with no failed check in it.
    if (response.headers.get("content-type")?.includes("json")) await response.clone().arrayBuffer();
    return response;
  };
  const client = new (Octokit.plugin(throttling))({
    auth: token,
    baseUrl: apiUrl,
    userAgent: "orchestrate",
    log,
    request: { fetch: fetchInTime, log },
    throttle: { onRateLimit: waits, onSecondaryRateLimit: waits },
  });
  askOnlyForChanges(client);
  return client;
}

/** An answer of "not modified" does not count against the hourly limit. */
function askOnlyForChanges(client: Octokit): void {
  const kept = new Map<string, Answer>();
  client.hook.wrap("request", async (request, options) => {
    if (options.method !== "GET") return request(options);
    const { url } = client.request.endpoint.parse(options);
    const known = kept.get(url);
    // Octokit's hooks share this object, and pass on no other.
    if (known?.headers.etag) options.headers = { ...options.headers, "if-none-match": known.headers.etag };
    const answer = await Promise.resolve(request(options)).catch((error: unknown) => {
      if (known && statusOf(error) === 304) return known;
      throw error;
    });
    kept.delete(url);
    // A full page stays the same when another comes to follow it.
    const isFull =
      Array.isArray(answer.data) && answer.data.length >= PAGE_SIZE && !/"next"/.test(answer.headers.link ?? "");
    if (!answer.headers.etag || isFull || !answer.headers["content-type"]?.includes("json")) return answer;
    kept.set(url, answer);
    if (kept.size > MAX_KEPT_ANSWERS) kept.delete(kept.keys().next().value ?? "");
    // Paging rewrites what it is given.
    return structuredClone(answer);
  });
}

/** Octokit gives 500 where no answer came. Zero for an error that is not Octokit's. */
export const statusOf = (error: unknown): number => Number((error as { status?: number } | null)?.status ?? 0);

export const isOutage = (error: unknown): boolean => statusOf(error) >= 500;

/** How long GitHub wants to be left alone, if `error` is one of its rate limits. */
export function limitWaitMs(error: unknown, now: number): number | null {
  if (statusOf(error) !== 403 && statusOf(error) !== 429) return null;
  const { response, message } = error as { response?: Answer; message: string };
  const headers = response?.headers ?? {};
  if (headers["retry-after"]) return Number(headers["retry-after"]) * 1000 || 60_000;
  if (headers["x-ratelimit-remaining"] === "0")
    return Math.max(Number(headers["x-ratelimit-reset"]) * 1000 - now || 0, 0) + 1000;
  return statusOf(error) === 429 || /rate limit/i.test(message) ? 60_000 : null;
}

/** For `catch`: GitHub's refusal gives `fallback`, and an outage or a rate limit is still thrown. */
export const ifRefused =
  <T>(fallback: T) =>
  (error: unknown): T => {
    const status = statusOf(error);
    if (status > 401 && status < 500 && limitWaitMs(error, 0) === null) return fallback;
    throw error;
  };
