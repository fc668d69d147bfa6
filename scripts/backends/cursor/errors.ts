// What a refusal from Cursor's service means. The SDK's error classes mislead, so this goes by code and status.
import { classifyFailure, type Failure } from "../../model/failure.ts";
import { errorCode, errorMessage } from "../../util/errors.ts";

export const KEY_CURE = "Set CURSOR_API_KEY to a personal key from Cursor's dashboard, under Integrations.";
const ACCESS_CURE = "Connect the repository to Cursor in its dashboard, under Integrations, with write access.";
const PLAN_CURE = "Cloud agents need a paid Cursor plan, and a role that may start them.";

const BY_CODE = new Map<unknown, Omit<Failure, "detail">>([
  ["usage_limit_exceeded", { class: "quota" }],
  ["invalid_model", { class: "model" }],
  ["plan_required", { class: "auth", cure: PLAN_CURE }],
  ["role_forbidden", { class: "auth", cure: PLAN_CURE }],
  ["feature_unavailable", { class: "auth", cure: PLAN_CURE }],
  ["repository_access", { class: "auth", cure: ACCESS_CURE }],
  ["integration_not_connected", { class: "auth", cure: ACCESS_CURE }],
]);

type SdkError = Partial<{ name: string; status: number; retryAfterMs: number; isRetryable: boolean }>;

/** A fault whose class is known where it is thrown. */
export class TurnError extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.detail);
    this.failure = failure;
  }
}

export const hasCode = (error: unknown, ...codes: string[]): boolean => codes.includes(String(errorCode(error)));

export function failureOf(error: unknown): Failure {
  if (error instanceof TurnError) return error.failure;
  const detail = errorMessage(error);
  const known = BY_CODE.get(errorCode(error));
  if (known) return { ...known, detail };

  if (hasCode(error, "validation_error")) {
    // The message may quote a branch, whose name holds words from the goal. So only phrases count.
    if (
      /\bagents\b/i.test(detail) &&
      /upgrade (to|for|your) |more cloud agents|(concurrent|simultaneous)(ly\b| )/i.test(detail)
    )
      return { class: "capacity", detail };
    // Either the branch was pushed a moment ago, or Cursor cannot see the repository at all.
    if (/branch/i.test(detail) && /(to verify|be verified)\b/i.test(detail))
      return { class: "network", detail, cure: ACCESS_CURE };
  }
  const { name, status = 0, retryAfterMs, isRetryable } = Object(error) as SdkError;
  const wait = retryAfterMs ? { retryAfterMs } : {};
  if (status === 401) return { class: "auth", detail, cure: KEY_CURE };
  if (status === 429) return { class: "rate-limit", detail, ...wait };
  // A 2xx that the SDK cannot read, as a proxy may give, says no more about the request than a lost reply does.
  const isGarbled = name === "UnknownAgentError" && !status;
  if (status >= 500 || status === 408 || isRetryable || isGarbled) return { class: "network", detail, ...wait };
  return status ? { class: "crash", detail } : classifyFailure(detail);
}

/** Whether waiting may cure it. */
export const isPassing = (error: unknown): boolean => ["network", "rate-limit"].includes(failureOf(error).class);

export const outOfReach = (error: unknown): string =>
  `Cursor cannot be reached (${failureOf(error).class}). Its agents work on, and the engine keeps trying.`;
