// Each agent reports a failed model call in its own way. The class decides whether the engine retries or pauses.
import { classifyFailure, type Failure } from "../../../model/failure.ts";
import { keepEnd, keepStart } from "../../../util/text.ts";

const AUTH_REQUIRED = -32000;

/** Claude's `errorKind` and Codex's `codexErrorInfo`. */
const KINDS = new Map<unknown, Failure["class"]>([
  ["authentication_failed", "auth"],
  ["oauth_org_not_allowed", "auth"],
  ["verification_required", "auth"],
  ["cloud_credential_error", "auth"],
  ["billing_error", "quota"],
  ["account_on_hold", "quota"],
  ["usageLimitExceeded", "quota"],
  ["rate_limit", "rate-limit"],
  ["overloaded", "rate-limit"],
  ["server_error", "network"],
  ["model_not_found", "model"],
]);

/** How providers word what `classifyFailure` does not know. */
const WORDINGS: [Failure["class"], RegExp][] = [
  ["auth", /(incorrect|invalid) api key|api key (is )?(not valid|invalid|missing)/i],
  ["model", /model_not_found|\bmodel\b.{0,100}(does not exist|not found|not supported)/i],
  [
    "network",
    /high demand|internal server error|server had an error|\bstatus:? 5\d\d\b|stream disconnected|connection (error|failed)|(cannot|unable to) connect/i,
  ],
];

/** For an error that the agent answered a request with. Gemini gives the HTTP status as its code. */
export function failureOfError({ code, message, data }: { code: number; message: string; data?: unknown }): Failure {
  const { errorKind, codexErrorInfo } = (data ?? {}) as Record<string, unknown>;
  const worded = failureOfText(data ? `${message} ${JSON.stringify(data)}` : message);
  const kind = KINDS.get(errorKind) ?? KINDS.get(codexErrorInfo);
  if (code === AUTH_REQUIRED || code === 401 || code === 403) return { ...worded, class: "auth" };
  if (kind) return { ...worded, class: kind };
  if (worded.class !== "crash") return worded;
  return { ...worded, class: code === 429 ? "rate-limit" : code === 404 ? "model" : code >= 500 ? "network" : "crash" };
}

/** For text that is known to be an error. */
export function failureOfText(text: string): Failure {
  const failure = classifyFailure(keepStart(text.trim(), 2000) || "the agent reported an error, and no cause");
  if (failure.class !== "crash") return failure;
  return { ...failure, class: WORDINGS.find(([, wording]) => wording.test(failure.detail))?.[0] ?? "crash" };
}

export function failureOfStop(reason: string, message: string): Failure {
  const detail = `the agent stopped early (${reason})${message.trim() && `: ${keepEnd(message.trim(), 1000)}`}`;
  return { class: reason.startsWith("max_") ? "timeout" : "crash", detail };
}

/** For an agent that died or never answered. Only the end of its log gives the cause. */
export function failureOfExit(what: string, stderr: string): Failure {
  const log = stderr.trim();
  const cause = classifyFailure(`${what}: ${log.split("\n").slice(-5).join("\n")}`);
  return { ...cause, detail: log ? `${what}: ${keepEnd(log, 2000)}` : what };
}
