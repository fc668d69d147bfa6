import type { Subscriber } from "../../engine/subscriber.ts";
import type { Tree } from "../../model/tree.ts";
import type { Site } from "./site.ts";

/** What to tell the user about Slack before the run starts. Makes no call. */
export function slackNotices(_site: Site): string[] {
  return [];
}

/** `canAnswer` says whether a person can answer a question or approve a plan from the thread right now. */
export async function slackSubscriber(_site: Site): Promise<(Subscriber & { canAnswer(): boolean }) | null> {
  return null;
}

/** For what `kickoff` prints, once the root planner has started. */
export function slackFacts(_tree: Tree): { dispatcherFirstName: string | null; threadUrl: string | null } {
  return { dispatcherFirstName: null, threadUrl: null };
}
