// What a refusal from Cursor's service means. The SDK's error classes mislead, so this goes by code and status.
import { classifyFailure, isPassingFault, type Failure } from "../../model/failure.ts";
import { errorCode, errorMessage } from "../../util/errors.ts";

export const KEY_CURE = "Set CURSOR_API_KEY to a personal key from Cursor's dashboard, under API Keys.";
const ACCESS_CURE = "Connect the repository to Cursor in its dashboard, under Integrations, with write access.";
const PLAN_CURE = "Cloud agents need a paid Cursor plan, and a role that may start them.";
const BRANCH_CURE =
  "Cursor must accept branches under orch/ of this remote. Check its address, or use --backend local.";

/** Faults of the account or the repository, which every task would meet alike. They pause the run, as `auth` does. */
const CURES = new Map<unknown, string>([
  ["plan_required", PLAN_CURE],
  ["role_forbidden", PLAN_CURE],
  ["feature_unavailable", PLAN_CURE],
  ["service_account_required", "Set CURSOR_API_KEY to the key of a service account of your team."],
  ["invalid_branch_name", BRANCH_CURE],
  ["repository_required", BRANCH_CURE],
  ["repository_access", ACCESS_CURE],
  ["integration_not_connected", ACCESS_CURE],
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
  const detail = withCause(error);
  const cure = CURES.get(errorCode(error));
  if (cure) return { class: "auth", detail, cure };

  if (hasCode(error, "validation_error")) {
    if (/does not match a known variant/i.test(detail)) return { class: "model", detail };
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
  // A refusal goes by its code and status alone, for the same reason. A failed run has only its words.
  const known = classifyFailure(status ? "" : detail, { kind: errorCode(error), status });
  // A 2xx that the SDK cannot read, as a proxy may give, says no more about the request than a lost reply does.
  const isLost = isRetryable || (name === "UnknownAgentError" && !status) || hasCode(error, "client_cancelled");
  const isExplained = status > 0 && known.class !== "crash";
  return { ...known, ...(isLost && !isExplained && { class: "network" }), detail, ...wait };
}

/** The SDK says only that a request failed. The last cause says why: a proxy's refusal, say, or a certificate. */
function withCause(error: unknown): string {
  let last = error;
  for (let cause; (cause = (Object(last) as Error).cause);) last = cause;
  return [...new Set([errorMessage(error), errorMessage(last)])].filter(Boolean).join(": ");
}

/** Whether waiting may cure it. */
export const isPassing = (error: unknown): boolean => isPassingFault(failureOf(error));

export const outOfReach = (error: unknown): string =>
  `Cursor cannot be reached (${failureOf(error).class}). Its agents work on, and the engine keeps trying.`;
