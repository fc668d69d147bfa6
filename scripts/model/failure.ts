// The one table that says why a turn failed, whichever agent or service it ran on.
import { stripVTControlCharacters } from "node:util";
import { keepEnd } from "../util/text.ts";
import { waitIn } from "./reset-time.ts";
import type { FailureMode } from "./schemas/state.ts";
import type { Failure } from "./schemas/turn.ts";

export type { Failure };

interface Signs {
  class: Failure["class"];
  /** Vendors' own names: Claude's `errorKind`, Codex's `codexErrorInfo`, OpenCode's `errorName` and Cursor's codes. */
  kinds?: string[];
  statuses?: number[];
  words: RegExp[];
}

/** The first row with any of its signs decides. A spent quota often comes as a 429, so it stands above rate limits. */
const TABLE: Signs[] = [
  { class: "oom", words: [/out of memory|oomkilled|exit code 137\b/i] },
  { class: "busy", words: [/database is locked|SQLITE_BUSY|failed to initialize sqlite/i] },
  { class: "rate-limit", words: [/not your usage limit|(quota|limit)\b.{0,200}per[ -]?minute/i] },
  {
    class: "quota",
    kinds: ["billing_error", "account_on_hold", "usageLimitExceeded", "usage_limit_exceeded"],
    statuses: [402],
    words: [
      /you['’]ve (hit|reached) your (?!.{0,20}\b(rate|context)\b).{0,40}\b(limit|budget)/i,
      /\b(session|hour|daily|weekly|monthly|spend(ing)?) limit (reached|exceeded)|usage[_ ]?limit/i,
      /insufficient[_ ](quota|credits|balance)|(?<!disk )quota (is )?exceeded|exceeded your (current )?quota/i,
      /exhausted your (\w+ )?(quota|capacity)|credit balance|billing_error/i,
      /out of (extra usage|usage|credits)|(include|requires) (extra )?usage|usage allocation/i,
      /(upgrade your plan|add a payment method) to continue/i,
    ],
  },
  {
    class: "auth",
    kinds: ["authentication_failed", "oauth_org_not_allowed", "verification_required", "cloud_credential_error"],
    statuses: [401, 403],
    words: [
      /(invalid|incorrect)[_ ](x-)?api[_ -]?key|api key (is )?(not valid|invalid|missing)/i,
      /authentication[_ ](error|failed|required)|401 unauthorized|\[unauthenticated\]|not logged in/i,
      /please run \/login|(sign in|check your settings) to continue|(log|sign) ?(out and sign )?in again/i,
    ],
  },
  {
    class: "model",
    kinds: ["model_not_found", "invalid_model"],
    words: [
      /model_not_found|\bmodels?\b.{0,100}(does not exist|not found|not supported)/i,
      /issue with the selected model|requested entity was not found|does not match a known variant/i,
    ],
  },
  {
    class: "overload",
    kinds: ["overloaded", "serverOverloaded"],
    statuses: [529],
    words: [/overloaded|high demand|is at capacity|no capacity available/i],
  },
  {
    class: "rate-limit",
    kinds: ["rate_limit", "rateLimitExceeded", "rate_limit_exceeded"],
    statuses: [429],
    words: [/rate[_ -]?limit|too many requests|resource[_ ]exhausted|\b(http|status|code|error)\W{1,3}429\b/i],
  },
  {
    class: "network",
    // OpenCode says no more than `APIError` of any call that its provider refused.
    kinds: ["server_error", "internalServerError", "APIError"],
    statuses: [408, 500],
    words: [
      /\bE(CONNRESET|CONNREFUSED|TIMEDOUT|NOTFOUND|AI_AGAIN)\b|socket hang up|fetch failed|network error/i,
      /service unavailable|bad gateway|internal server error|server had an error|request timed out/i,
      /stream disconnected|connection (error|failed)|(cannot|unable to) connect|\b(Retriable|Connect)Error\b/i,
    ],
  },
  { class: "tool", words: [/tool[_ -]?(use[_ -]?failed|error)/i] },
];

const STATUS_IN_TEXT = /\b(?:API Error|(?:last|unexpected) status)\W{1,3}([45]\d\d)\b/i;
/** By what the vendor calls its limit. Google's "quota" may lift in seconds, and OpenAI's "rate limit" in hours. */
const SHORTEST_QUOTA_MS = { quota: 60_000, "rate-limit": 5 * 60_000 };

/** For text that is known to be an error, with the vendor's name for it and its HTTP status where those are known. */
export function classifyFailure(detail: string, given: { kind?: unknown; status?: number | undefined } = {}): Failure {
  const exact = given.status ?? Number(STATUS_IN_TEXT.exec(detail)?.[1]);
  const status = exact >= 500 && exact !== 529 ? 500 : exact;
  const row = TABLE.find(
    ({ kinds, statuses, words }) =>
      kinds?.some((kind) => kind === given.kind) || statuses?.includes(status) || words.some((one) => one.test(detail)),
  );
  const waitMs = waitIn(detail);
  const named = row?.class ?? "crash";
  if (waitMs === null || (named !== "quota" && named !== "rate-limit")) return { class: named, detail };
  return waitMs < SHORTEST_QUOTA_MS[named]
    ? { class: "rate-limit", detail, retryAfterMs: waitMs }
    : { class: "quota", detail };
}

/** How the errors begin that agents give in place of an answer. */
const OPENINGS = [
  /^\W{0,3}API Error\b ?[:(]/,
  /^(You['’]ve (hit|reached) your .{0,40}(limit|budget)|You['’]re out of (extra )?usage|Your org is out of usage)/,
  /^(Claude (AI )?usage|Session|Weekly|\d+-hour) limit reached\s*([·∙|.]|$)/,
  /^(Credit balance is too low|Invalid API key|Not logged in|Request timed out|Quota exceeded)\s*([·∙.]|$)/i,
  /^(Selected model is at capacity|We['’]re currently experiencing high demand|There's an issue with the selected model)/,
  /^(exceeded retry limit, last status|unexpected status \d{3}|stream disconnected before completion)/,
];
/** Cursor adds its error to whatever its model had said, as a last paragraph. */
const LAST_PARAGRAPH =
  /(?:^|\n\n)(Error: (?:(?:Non)?Retriable|Connect)Error\b.*|(?:Upgrade your plan|Add a payment method|Please sign in|Check your settings) to continue\.?)$/;
const HANDOFF_OR_PLAN = /^[#*_ ]*(status|verification|verdict|reply)[*_ ]*(:|$)|^```/im;
const MAX_ERROR_CHARS = 2000;

/** For a turn that ended as if all were well. Null unless its reply is a vendor's error, and no answer. */
export function failureInReply(message: string): Failure | null {
  const reply = stripVTControlCharacters(message).trim();
  const isError = reply.length <= MAX_ERROR_CHARS && OPENINGS.some((opening) => opening.test(reply));
  const error = isError ? reply : LAST_PARAGRAPH.exec(reply.slice(-MAX_ERROR_CHARS))?.[1];
  return error && !HANDOFF_OR_PLAN.test(reply) ? { ...classifyFailure(error), mayBeQuoted: true } : null;
}

/** A line of a test's report, of a diff, or of a search or listing of source. */
const WORK =
  /^\s*(?:[+✓✔✕●]|\W?\s*\d+ +\||\S+\.\w+:\d+:|(?:not )?ok \d|(?:--- )?FAIL(?:ED)?\b|(?:Expected|Received)\b)|AssertionError|\b\d+ (?:failed|failing|passed|passing)\b/;
/** A program's own error may hold the vendor's in quotes, as JSON does. Other lines only speak of what they quote. */
const OWN_ERROR = /error|exception|^\s*["{]/i;
const QUOTATION = /"[^"]*"|“[^”]*”|`[^`]*`/g;

/** For an agent that died as `what` says. Only the last lines give the cause, and none before the last sign of its work. */
export function failureInLog(what: string, log: string): Failure {
  const end = keepEnd(log.trim(), MAX_ERROR_CHARS);
  const lines = stripVTControlCharacters(end).split("\n").slice(-5);
  const own = lines
    .slice(lines.findLastIndex((line) => WORK.test(line)) + 1)
    .map((line) => (OWN_ERROR.test(line) ? line : line.replace(QUOTATION, "")));
  const cause = classifyFailure(`${what}: ${own.join("\n")}`);
  return { ...cause, detail: `${what}: ${end || "(no output)"}`, mayBeQuoted: true };
}

/** Whether it stops every turn until a person acts or a quota renews. */
export const isAccountFault = (failure: Failure): boolean => ["quota", "auth", "model"].includes(failure.class);

/** Whether a short wait may cure it. */
export const isPassingFault = (failure: Failure): boolean =>
  ["rate-limit", "overload", "network", "busy"].includes(failure.class);

export function failureModeOf(failure: Failure): FailureMode {
  const modes: Partial<Record<Failure["class"], FailureMode>> = {
    oom: "oom",
    timeout: "cap-hit",
    tool: "tool-error",
    network: "network-drop",
  };
  return modes[failure.class] ?? "unknown";
}

export const ADVICE: Record<FailureMode, string> = {
  oom: "It ran out of memory. Give it a smaller part of the work, or fewer things to run at once.",
  "cap-hit": "It ran into a limit. Split the task, or raise its timeoutSec or budgetUsd.",
  "tool-error": "Its tools kept failing. Try another model.",
  "network-drop": "The network failed. Run it again as it is.",
  unknown: "Run it again once. If it fails the same way, change the task.",
};
