// Joins a run to its Slack thread.
import type { BackendParts } from "../backends/contract.ts";
import type { Subscriber } from "../engine/subscriber.ts";
import { personOf } from "../git/person.ts";
import type { Repository } from "../git/repository.ts";
import { ROOT } from "../model/names.ts";
import type { Plan } from "../model/schemas/plan.ts";
import { awaitsPerson, type Tree } from "../model/tree.ts";
import type { SlackOptions } from "../slack/link.ts";
import { memo, recall } from "../slack/memos.ts";
import type { Session } from "../slack/session.ts";
import { keysFor, maskOfRun } from "../store/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import { isUnattended, type Caller } from "./caller.ts";
import { isShared, requireSavedConsent } from "./settings.ts";

type SlackParts = Pick<BackendParts, "repository" | "workspace" | "settings" | "keys" | "mask"> & {
  run: { plan: Plan };
};

const channelOf = ({ settings, run: { plan } }: SlackParts) =>
  settings.slack.channel || plan.slackChannel || plan.slackKickoffRef?.channel;

/** What to tell the user about Slack before the run starts. Makes no call. */
export function slackNotices(parts: SlackParts): string[] {
  if (!parts.keys.SLACK_BOT_TOKEN) return ["Slack: off (SLACK_BOT_TOKEN is not set)"];
  return channelOf(parts) ? [] : ["Slack: off (no channel; give --slack-channel or set SLACK_CHANNEL_ID)"];
}

/** Null if Slack is off. */
function slackOptions(parts: SlackParts): SlackOptions | null {
  const { keys, mask, workspace, settings, repository } = parts;
  const channel = channelOf(parts);
  if (!keys.SLACK_BOT_TOKEN || !channel) return null;
  return {
    keys,
    mask,
    workspace,
    channel,
    operators: settings.slack.operators ?? [],
    email: personOf(repository).email,
    remote: ((isShared(settings) || settings.pr) && repository.remote?.name) || null,
  };
}

/** For a command that starts no engine. Null if there is no token here, or the user has not accepted the settings. */
export async function slackOptionsOfRun(caller: Caller, repository: Repository, workspace: Workspace, tree: Tree) {
  const { settings } = tree.state;
  const [keys, mask] = [keysFor(repository), maskOfRun(workspace, tree, caller.env)];
  const options = settings && slackOptions({ repository, workspace, settings, keys, mask, run: tree.scope(ROOT) });
  if (!options) return null;
  try {
    const begun = { saved: settings, run: tree.state, workspace };
    await requireSavedConsent(caller, repository, begun, ({ key }) => key.startsWith("slack."));
    return options;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    caller.onNotice(`The Slack thread was left as it is. ${error.message}`);
    return null;
  }
}

/** None if Slack is off, and there is no name to remember for it. */
export async function slackSubscribers({ env, onNotice }: Caller, parts: SlackParts): Promise<Subscriber[]> {
  const options = slackOptions(parts);
  const firstName = parts.settings.dispatcherName?.trim() || parts.run.plan.dispatcher?.firstName;
  if (!options && !firstName) return [];
  const slack = options && (await import("../slack/session.ts"));
  let session: Session | undefined;
  const subscriber: Subscriber = {
    name: "Slack",
    async start(run) {
      // `kickoff` prints the name even with Slack off.
      const known = recall(run.tree.state, "dispatcher");
      if (firstName && known?.firstName !== firstName)
        run.request(memo("dispatcher", { id: known?.id ?? null, firstName }));
      if (!slack) return;
      session = new slack.Session(options, run, "run");
      await session.start();
    },
    onEvent(event) {
      session?.onEvent(event);
      if (event.type === "run_stopped" && awaitsPerson(event.stop) && session?.canAnswer)
        onNotice("The planner asks for you in the Slack thread.");
    },
    stop: () => session?.stop(),
    get takesAnswers() {
      return !isUnattended(env) && !!session?.canAnswer;
    },
  };
  return [subscriber];
}

/** For what `kickoff` prints, once the root planner has started. */
export function slackFacts({ state }: Tree) {
  return {
    dispatcherFirstName: recall(state, "dispatcher")?.firstName ?? null,
    threadUrl: recall(state, "thread")?.url ?? null,
    warnings: state.attention.map(({ message }) => message).filter((message) => message.startsWith("Slack: ")),
  };
}
