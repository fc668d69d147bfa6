import { isShared, remoteBranches } from "../commands/wiring/sharing.ts";
import type { Subscriber } from "../engine/subscriber.ts";
import { PullRequests } from "../github/pull-requests.ts";
import { ROOT } from "../model/names.ts";
import { callsForPullRequest } from "../model/pull-requests.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { ENGINE_ID, hostTicket, isHosted, ownLease } from "../remote/lease.ts";
import { PublishingSubscriber } from "../remote/publishing-subscriber.ts";
import type { RunEnvironment } from "./environment.ts";

/** The state branch, pushes and pull requests. */
export async function publishingSubscribers(site: RunEnvironment, tree: Tree): Promise<Subscriber[]> {
  const { repository, settings } = site;
  const { state } = tree;
  const pushesAll = isShared(settings) && repository.remote !== null;
  // A person who asks for a pull request agrees to its branch being pushed. A planner cannot agree for them.
  const mayPush = (row: TaskState) => pushesAll || !!settings.pr || (row.parent === ROOT && state.planner === "caller");
  const sendsBranchOf = (row: TaskState) =>
    pushesAll || (repository.remote !== null && mayPush(row) && callsForPullRequest(state, row, settings));
  const pullRequests = new PullRequests({
    ...site,
    remote: repository.remote,
    mayPush,
    tipOf: async (branch) => (await remoteBranches(repository, branch)).get(branch),
  });
  const keepsState = isHosted(state) || tree.scope(ROOT).plan.syncStateToGit !== false;
  const publishing = new PublishingSubscriber({
    ...site,
    state: keepsState ? (pushesAll ? "pushed" : "local") : "none",
    isBackendRemote: site.backend.isRemote,
    sendsBranchOf,
    isPushing: () => pushesAll || !!settings.pr || pullRequests.due(tree).length > 0,
    leaseFor: (phase) => ownLease(state, phase),
    awaitsPush: () => pullRequests.due(tree).length > 0,
    afterPush: (run, isOnRemote) => pullRequests.open(run, isOnRemote),
  });
  if (!isHosted(state)) return [publishing];

  const { InboxListener } = await import("../remote/inbox-listener.ts");
  return [
    new InboxListener({ repository, engine: ENGINE_ID, publish: () => publishing.publish() }),
    { name: "the claim on the run", beforeTurn: () => publishing.publishOrHalt() },
    ...(hostTicket() ? [(await import("./hosting/spend.ts")).paidHost(site)] : []),
    publishing,
  ];
}
