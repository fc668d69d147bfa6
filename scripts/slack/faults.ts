// What a failed Slack call means, and what a person can do about it.
import { errorMessage } from "../util/errors.ts";

export interface Fault {
  /**
   * `later`: not done, try again. `unclear`: may have been done, so look first.
   * `setup`: fails until a person mends the app. `refused`: this call will never work.
   */
  kind: "later" | "unclear" | "setup" | "refused";
  code: string;
  cure?: string;
  retryAfterSec?: number;
}

/** Why Slack ends a Socket Mode connection when the app already has ten. */
export const CROWDED = "too_many_websockets";

const NEW_TOKEN = "Copy the token again from the app's settings; see docs/slack.md.";
const ASK_ADMIN = "Ask the workspace's admin to let the app post in this channel.";

const CURES = new Map([
  ...["invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type"].map(
    (code) => [code, NEW_TOKEN] as const,
  ),
  ["not_in_channel", "Invite the bot: type /invite in the channel and pick the app."],
  [
    "channel_not_found",
    "Give the channel's id, such as C0123456789, and if it is private invite the bot with /invite.",
  ],
  ["is_archived", "Choose a channel that is not archived."],
  [
    CROWDED,
    "Slack allows an app ten connections. Until one is free this run has no buttons, and replies and reactions still work.",
  ],
  ["ekm_access_denied", ASK_ADMIN],
]);

const LATER = /^(rate_?limited|service_unavailable|request_timeout|team_added_to_org|org_login_required)$/;

export const addScope = (scope: string): string => `Add ${scope} under OAuth & Permissions, then reinstall the app.`;

export function faultOf(error: unknown): Fault {
  const { retryAfter, data } = error as { retryAfter?: number; data?: { error?: string; needed?: string } };
  if (retryAfter !== undefined) return { kind: "later", code: "ratelimited", retryAfterSec: retryAfter };
  const code = data?.error;
  if (code === undefined) return { kind: "unclear", code: errorMessage(error) };
  // The client takes a body that is not JSON, such as a proxy's error page, for an error code.
  if (!/^\w+$/.test(code)) return { kind: "unclear", code: "an answer that is not Slack's" };
  if (code === "internal_error" || code === "fatal_error") return { kind: "unclear", code };
  if (LATER.test(code)) return { kind: "later", code };
  if (code === "missing_scope")
    return { kind: "setup", code, cure: addScope(data?.needed ?? "the scopes in docs/slack.md") };
  const cure = code.startsWith("restricted_action") ? ASK_ADMIN : CURES.get(code);
  return cure ? { kind: "setup", code, cure } : { kind: "refused", code };
}

export const isPassingFault = ({ kind }: Fault): boolean => kind === "later" || kind === "unclear";

/** Throws a passing fault on, so that the call is tried again. */
export function lastingFaultOf(error: unknown): Fault {
  const fault = faultOf(error);
  if (isPassingFault(fault)) throw error;
  return fault;
}

export const faultText = ({ code, cure }: Fault): string => (cure ? `${code}. ${cure}` : `${code}.`);
