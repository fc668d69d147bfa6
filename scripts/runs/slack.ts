import { say } from "../commands/output.ts";
import type { Subscriber } from "../engine/subscriber.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { Tree } from "../model/tree.ts";
import type { SlackOptions } from "../slack/link.ts";
import { memo, recall } from "../slack/memos.ts";
import type { Session } from "../slack/session.ts";
import { shellWord } from "../util/text.ts";
import { mergeCommand } from "../views/summary.ts";
import type { Site } from "./environment.ts";

type SlackSite = Pick<Site, "repository" | "workspace" | "settings" | "keys" | "mask"> & { run: { plan: Plan } };

const channelOf = ({ settings, run: { plan } }: SlackSite) =>
  settings.slack?.channel || plan.slackChannel || plan.slackKickoffRef?.channel;

/** What to tell the user about Slack before the run starts. Makes no call. */
export function slackNotices(site: SlackSite): string[] {
  if (!site.keys.SLACK_BOT_TOKEN) return ["Slack: off (SLACK_BOT_TOKEN is not set)"];
  return channelOf(site) ? [] : ["Slack: off (no channel; give --slack-channel or set SLACK_CHANNEL_ID)"];
}

/** Null if Slack is off. */
export function slackOptions(site: SlackSite): SlackOptions | null {
  const { keys, mask, workspace, settings, repository } = site;
  const channel = channelOf(site);
  if (!keys.SLACK_BOT_TOKEN || !channel) return null;
  const isPushed = settings.push || settings.pr || settings.backend !== "local";
  return {
    keys,
    mask,
    workspace,
    channel,
    operators: settings.slack?.operators,
    email: new Map(repository.config).get("user.email"),
    userChecks: [...settings.checks, ...settings.requiredChecks],
    pullCommand(tree) {
      const { branch } = tree.state.result;
      const merge = mergeCommand(tree, { repositoryPath: null, resultRef: branch });
      const { remote } = repository;
      return merge && isPushed && remote ? `git pull --no-rebase ${shellWord(remote.name)} ${branch}` : merge;
    },
  };
}

/** `canAnswer` says whether a person can answer a question or approve a plan from the thread right now. */
export async function slackSubscriber(site: Site): Promise<(Subscriber & { canAnswer(): boolean }) | null> {
  const options = slackOptions(site);
  const firstName = site.settings.dispatcherName?.trim() || site.run.plan.dispatcher?.firstName;
  if (!options && !firstName) return null;
  const slack = options && (await import("../slack/session.ts"));
  let session: Session | undefined;
  return {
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
      const awaitsPerson = event.type === "run_stopped" && ["question", "review"].includes(event.stop.reason);
      if (awaitsPerson && session?.canAnswer) say("The planner asks for you in the Slack thread.");
    },
    stop: () => session?.stop(),
    canAnswer: () => session?.canAnswer ?? false,
  };
}

/** For what `kickoff` prints, once the root planner has started. */
export function slackFacts({ state }: Tree) {
  return {
    dispatcherFirstName: recall(state, "dispatcher")?.firstName ?? null,
    threadUrl: recall(state, "thread")?.url ?? null,
    warnings: state.attention.map(({ message }) => message).filter((message) => message.startsWith("Slack: ")),
  };
}
