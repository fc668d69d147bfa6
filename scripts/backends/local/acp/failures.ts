// The ways in which a turn fails over the protocol, each put as model/failure.ts needs it.
import { classifyFailure, type Failure } from "../../../model/failure.ts";
import { keepEnd, keepStart } from "../../../util/text.ts";

const AUTH_REQUIRED = -32000;

export const isAuthRequired = (error: unknown): boolean => (error as { code?: unknown } | null)?.code === AUTH_REQUIRED;

/** For an error that the agent answered a request with. Gemini gives the HTTP status as its code. */
export function failureOfError({ code, message, data }: { code: number; message: string; data?: unknown }): Failure {
  const { errorKind, codexErrorInfo, errorName } = (data ?? {}) as Record<string, unknown>;
  const kind = errorKind ?? codexErrorInfo ?? errorName ?? (code === 404 ? "model_not_found" : undefined);
  const status = code === AUTH_REQUIRED ? 401 : code >= 400 ? code : undefined;
  return classifyFailure(detailOf(data ? `${message} ${JSON.stringify(data)}` : message), { kind, status });
}

/** For text that is known to be an error. */
export const failureOfText = (text: string): Failure => classifyFailure(detailOf(text));

const detailOf = (text: string) => keepStart(text.trim(), 2000) || "the agent reported an error, and no cause";

export function failureOfStop(reason: string, message: string): Failure {
  const detail = `the agent stopped early (${reason})${message.trim() && `: ${keepEnd(message.trim(), 1000)}`}`;
  return { class: reason.startsWith("max_") ? "timeout" : "crash", detail };
}
