// What `doctor` says about Slack. It posts nothing.
import type { webApi } from "@slack/bolt";
import type { Settings } from "../model/settings.ts";
import type { Env } from "../util/secrets.ts";
import type { SlackApi } from "./api.ts";
import { addScope, faultOf, isPassingFault, lastingFaultOf } from "./faults.ts";

export interface Diagnosis {
  ok: boolean;
  text: string;
  cure?: string;
}

/** Each with what stops working without it. */
export const SCOPES = {
  "chat:write": "posting",
  "chat:write.customize": "posting under the dispatcher's and the tasks' names",
  "reactions:read": "seeing the Andon cord",
  "reactions:write": "showing the Andon cord",
  "channels:history": "hearing replies in a public channel",
  "groups:history": "hearing replies in a private channel",
  "files:write": "uploads",
  "users:read": "naming people",
  "users:read.email": "finding the dispatcher",
};

/** No message has this ts, so a call about it changes nothing, and fails on a missing scope first. */
const NO_MESSAGE = "1000000000.000001";

export async function diagnoseSlack(
  keys: Env,
  { channel, operators = [] }: Settings["slack"],
  email?: string | null,
): Promise<Diagnosis[]> {
  if (!keys.SLACK_BOT_TOKEN) return [{ ok: true, text: "Slack is off: SLACK_BOT_TOKEN is not set" }];
  const api = new (await import("./api.ts")).SlackApi(keys);
  try {
    const auth = await api.call("auth.test", (client) => client.auth.test());
    const findings = await Promise.all([
      checkScopes(api, auth.response_metadata?.scopes, channel),
      checkChannel(api, channel, auth.user ?? "the bot"),
      checkAppToken(api, keys.SLACK_APP_TOKEN?.trim()),
      checkOperators(api, operators, email),
    ]);
    return [{ ok: true, text: `Slack knows the bot as ${auth.user} in ${auth.team}` }, ...findings.flat()];
  } catch (error) {
    return [failure("SLACK_BOT_TOKEN could not be used", error)];
  } finally {
    api.close();
  }
}

const problem = (text: string, cure: string): Diagnosis => ({ ok: false, text, cure });

function failure(what: string, error: unknown): Diagnosis {
  const { code, cure = "Check the network and SLACK_API_URL, and try again." } = faultOf(error);
  return problem(`${what}: ${code}`, cure);
}

/** Slack lists a token's scopes in a header. Where a proxy has dropped it, the main ones are tried instead. */
async function checkScopes(api: SlackApi, granted: string[] | undefined, channel = "C0"): Promise<Diagnosis[]> {
  async function lacks(method: string, args: Record<string, string>): Promise<boolean> {
    const fault = await api.call(method, (client) => client.apiCall(method, args)).then(() => null, lastingFaultOf);
    return fault?.code === "missing_scope";
  }
  const probes: Record<string, () => Promise<boolean>> = {
    "chat:write": () => lacks("chat.update", { channel, ts: NO_MESSAGE, text: "-" }),
    "reactions:read": () => lacks("reactions.get", { channel, timestamp: NO_MESSAGE }),
    "reactions:write": () => lacks("reactions.remove", { channel, timestamp: NO_MESSAGE, name: "rotating_light" }),
    "files:write": () => lacks("files.getUploadURLExternal", {}),
    "users:read": () => lacks("users.info", { user: "U0" }),
    "users:read.email": () => lacks("users.lookupByEmail", { email: "nobody@example.com" }),
  };
  // Which history scope counts depends on the channel, so the channel's check names it.
  const needed = Object.entries(SCOPES).filter(([scope]) => !scope.endsWith(":history"));
  const isMissing = await Promise.all(
    needed.map(async ([scope]) => (granted ? !granted.includes(scope) : probes[scope]?.())),
  );
  const missing = needed
    .filter((_scope, index) => isMissing[index])
    .map(([scope, use]) => problem(`The Slack app lacks the scope ${scope}, for ${use}`, addScope(scope)));
  return missing.length > 0 ? missing : [{ ok: true, text: "No Slack scope was found missing" }];
}

async function checkChannel(api: SlackApi, channel: string | undefined, bot: string): Promise<Diagnosis> {
  if (!channel) {
    const cure = "Set SLACK_CHANNEL_ID, or slack.channel in orchestrate.json.";
    return problem("SLACK_BOT_TOKEN is set, but no Slack channel is", cure);
  }
  try {
    await api.call("conversations.history", (client) => client.conversations.history({ channel, limit: 1 }));
    // Slack's documentation disagrees with itself on whether a bot may read a channel's threads.
    const fault = await api
      .call("conversations.replies", (client) => client.conversations.replies({ channel, ts: NO_MESSAGE }))
      .then(() => null, lastingFaultOf);
    if (fault?.kind === "setup") {
      const cure = "Set SLACK_APP_TOKEN, so that replies arrive through Socket Mode.";
      return problem(`${bot} cannot read threads in the Slack channel ${channel}: ${fault.code}`, cure);
    }
    return { ok: true, text: `${bot} can read the Slack channel ${channel}` };
  } catch (error) {
    if (faultOf(error).code !== "not_in_channel")
      return failure(`${bot} cannot read the Slack channel ${channel}`, error);
    return problem(`${bot} has not been invited to the Slack channel ${channel}`, `Type /invite @${bot} there.`);
  }
}

async function checkAppToken(api: SlackApi, token: string | undefined): Promise<Diagnosis> {
  if (!token) return { ok: true, text: "Slack's buttons are off: SLACK_APP_TOKEN is not set" };
  try {
    await api.call("apps.connections.open", (client) => client.apps.connections.open({ token }));
    return { ok: true, text: "SLACK_APP_TOKEN works for Socket Mode" };
  } catch (error) {
    const cure = "Under Basic Information, make an app-level token with connections:write.";
    return { ...failure("SLACK_APP_TOKEN could not be used", error), ...(!isPassingFault(faultOf(error)) && { cure }) };
  }
}

async function checkOperators(api: SlackApi, listed: readonly string[], email?: string | null): Promise<Diagnosis[]> {
  /** Null if Slack has no such member, or does not say. */
  const nameFrom = (method: string, args: Record<string, string>) =>
    api
      .call(method, (client) => client.apiCall(method, args) as Promise<webApi.UsersInfoResponse>)
      .then(
        ({ user }) => (user && !user.deleted ? user.real_name || user.name || "" : null),
        (error: unknown) => (lastingFaultOf(error), null),
      );
  const [you, ...others] = await Promise.all([
    email ? nameFrom("users.lookupByEmail", { email }) : null,
    ...listed.map((user) => nameFrom("users.info", { user })),
  ]);
  const copyId = "A member id, such as U0123456789, is under Copy member ID in a profile's menu.";
  const unknown = listed
    .filter((_id, index) => others[index] === null)
    .map((id) => problem(`slack.operators lists ${id}, whom Slack does not know`, copyId));
  const names = [...new Set([you, ...others])].filter((name) => name !== null);
  const why = email ? `Slack finds nobody with git's user.email, ${email}` : "git has no user.email";
  if (names.length === 0) {
    const cure = `List yourself under slack.operators in orchestrate.json. ${copyId}`;
    return [...unknown, problem(`Nobody could steer a run from its thread: ${why}`, cure)];
  }
  const doubt = you === null ? `. You must be among them, as ${why}` : "";
  return [...unknown, { ok: true, text: `These may steer a run from its thread: ${names.join(", ")}${doubt}` }];
}
